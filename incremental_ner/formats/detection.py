"""Which files a path stands for, and which reader each needs."""

import re
from collections.abc import Iterator
from pathlib import Path

from incremental_ner.core import DataError, option

from .brat import partner
from .conll import looks_like_conll
from .source import STANDARD_INPUT, Reading, Source
from .table import looks_like_table

READER_OF_FORMAT = {
    **dict.fromkeys(["conll", "conllu"], "conll"),
    **dict.fromkeys(["jsonl", "doccano", "prodigy", "label-studio"], "json"),
    **{name: name for name in ("csv", "brat", "text")},
}
_READER_OF_SUFFIX = {
    **dict.fromkeys([".conll", ".conllu", ".conllup", ".iob", ".iob2", ".bio", ".bmes", ".bioes"], "conll"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    ".csv": "csv",
    ".ann": "brat",
}
_DATA_SUFFIXES = {*_READER_OF_SUFFIX, ".txt", ".tsv"}
_ARCHIVES = {".zip", ".gz", ".bz2", ".xz", ".xlsx", ".xls", ".parquet", ".docx", ".pdf", ".spacy"}


def sources_in(path: Path, reading: Reading) -> Iterator[Source]:
    """The file, or a folder's data files at any depth, by name. Of a brat pair it gives the .ann."""
    if not path.is_dir():
        yield Source(path, reading)
        return
    visible = (f for f in sorted(path.rglob("*")) if not any(p[0] == "." for p in f.relative_to(path).parts))
    files = [file for file in visible if file.is_file() and not re.match(r"(?i)readme|licen[cs]e", file.name)]
    models = {file.parent for file in files if file.name == "incremental_ner.json"}
    files = [file for file in files if models.isdisjoint(file.parents)]
    brat = reading.format in (None, "brat") and any(file.suffix.lower() == ".ann" for file in files)
    for file in files:
        suffix = file.suffix.lower()
        if brat and suffix == ".txt":
            if partner(file, ".ann") is None:
                reading.skipped["texts without an .ann file"] += 1
        elif suffix in _DATA_SUFFIXES and (brat or suffix != ".ann"):
            yield Source(file, reading)
        else:
            reading.skipped["files of another kind"] += 1


def reader_for(source: Source, *, plain_txt: bool = False) -> str:
    """With `plain_txt`, a .txt file or standard input is a text a line, whatever it looks like."""
    if (format := source.reading.format) is not None:
        if format not in READER_OF_FORMAT:
            raise DataError(f"There is no format called {format!r}. Choose from {', '.join(READER_OF_FORMAT)}.")
        if source.path == STANDARD_INPUT and READER_OF_FORMAT[format] in ("csv", "brat"):
            raise DataError(f"{format} cannot be read from standard input. Give the file's name.")
        return READER_OF_FORMAT[format]
    suffix = source.path.suffix.lower()
    if suffix in _ARCHIVES:
        raise DataError(f"{source.name} is not a text file. Unpack it, or save it as CSV or JSON Lines.")
    if source.path == STANDARD_INPUT or (plain_txt and suffix == ".txt") or source.path.is_fifo():
        if not plain_txt:
            raise DataError(f"{source.name} can be read only once. Name its format with {option('format')}.")
        return "text"
    if suffix in _READER_OF_SUFFIX:
        return _READER_OF_SUFFIX[suffix]
    if suffix == ".txt" and partner(source.path, ".ann"):
        return "brat"
    start = source.start()
    if re.match(r'\s*(\[\s*)?\{\s*"[^"\n]+"\s*:', start):
        return "json"
    if looks_like_table(source):
        return "csv"
    return "conll" if looks_like_conll(start) else "csv" if suffix == ".tsv" else "text"
