"""Writes that a kill cannot leave half done, and that two programs cannot make at once."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..errors import ModelError


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pending = path.with_name(f".{path.name}.pending")
    pending.write_text(text, encoding="utf-8")
    pending.replace(path)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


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
