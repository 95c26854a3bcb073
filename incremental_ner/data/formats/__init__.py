"""Files as documents. One reader a format."""

from pathlib import Path

from ...documents import Document
from ...errors import DataError
from .conll import read_conll
from .jsonl import read_jsonl

_READERS = {"conll": read_conll, "jsonl": read_jsonl}


def read_documents(path: str | Path, *, format: str | None = None, encoding: str = "utf-8-sig") -> list[Document]:
    """Read CoNLL columns or JSON Lines. Without a `format`, a file named .jsonl, .ndjson or .json is JSON Lines."""
    path = Path(path)
    format = format or ("jsonl" if path.suffix.lower() in (".jsonl", ".ndjson", ".json") else "conll")
    if format not in _READERS:
        raise DataError(f"There is no format called {format!r}. Choose from {', '.join(_READERS)}.")
    try:
        text = path.read_text(encoding=encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"{path}, line {line}: the file is not {error.encoding}. Save it as UTF-8, or name its encoding, "
            'as in encoding="cp1252".'
        ) from None
    except (OSError, LookupError) as error:
        raise DataError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from None
    try:
        documents = _READERS[format](text.removeprefix("\ufeff").split("\n"))
    except DataError as error:
        raise DataError(f"{path}, {error}") from None
    if not documents:
        raise DataError(f"{path} holds no documents.")
    return documents
