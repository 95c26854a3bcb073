"""Writes that a kill cannot leave half done, and that two programs cannot make at once."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

from filelock import FileLock, Timeout

from .errors import IncrementalNERError, ModelError


@contextmanager
def whole_file(path: Path) -> Iterator[TextIO]:
    """Write under another name, which becomes `path` only when all is written. A device or a pipe is written as it is.

    Half a surrogate pair, which JSON can hold and UTF-8 cannot, is written as JSON's escape for it.
    """
    special = path.exists() and not path.is_file()
    final = path if special else path.resolve()
    pending = final if special else final.with_name(f".{final.name[:200]}.{os.getpid()}.pending")
    with write_errors(path, OSError):
        final.parent.mkdir(parents=True, exist_ok=True)
        try:
            with pending.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
                yield file
            if not special:
                flush_to_disk(pending)
                pending.replace(final)
        finally:
            if not special:
                pending.unlink(missing_ok=True)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """An empty folder under another name, which becomes `path` only when all is written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", suffix=".pending", dir=path.parent) as scratch:
        (pending := Path(scratch, path.name)).mkdir()
        yield pending
        pending.replace(path)


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as file:
        file.write(text)


def json_text(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def write_json(path: Path, value: Any) -> None:
    write_text(path, json_text(value))


def flush_to_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def write_errors(place: Path, kind: type[Exception] = Exception) -> Iterator[None]:
    """Report a failed write. torch, safetensors and tokenizers each have their own error for a full disk."""
    try:
        yield
    except (IncrementalNERError, BrokenPipeError):
        raise
    except kind as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise ModelError(
            f"{place} cannot be written: {cause}. Make room on the disk, or choose another place, and try again."
        ) from error


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Make the folder, and be its only writer."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise ModelError(f"Another program is writing to {folder}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise ModelError(f"{folder} cannot be written to: {error.strerror}. Choose another folder.") from None
    try:
        yield
    finally:
        lock.release()


def check_unlocked(folder: Path) -> None:
    """Refuse now what `writing_to` would refuse after a model has been loaded."""
    if folder.exists():
        with writing_to(folder):
            pass
