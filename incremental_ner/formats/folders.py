"""Which files a path stands for."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from incremental_ner.core import DataError

from .detection import DATA_SUFFIXES
from .reading import Reading
from .source import Source
from .standoff.brat import partner
from .tables.conll import looks_like_conll


def sources_in(path: Path, reading: Reading) -> Iterator[Source]:
    """The file, or a folder's data files at any depth, by name. Of a brat pair it gives the .ann."""
    if not path.is_dir():
        yield Source(path, reading)
        return
    files = sorted(_files(path, set()))
    brat = reading.format in (None, "brat") and any(file.suffix.lower() == ".ann" for file in files)
    for source in (Source(file, reading) for file in files):
        if re.fullmatch(r"(?i)(readme|licen[cs]e|copying)(\.txt|\.md)?", source.path.name):
            continue
        if brat and source.suffix == ".txt":
            reading.skip("texts without an .ann file", partner(source.path, ".ann") is None)
        elif (source.suffix in DATA_SUFFIXES and (brat or source.suffix != ".ann")) or _is_conll(source):
            yield source
        else:
            reading.skip("files of another kind")


def _is_conll(source: Source) -> bool:
    """As eng.train is, under a suffix that says nothing."""
    return source.suffix != ".ann" and b"\0" not in source.head and looks_like_conll(source.start())


def _files(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Links are followed, and what two of them lead to counts once. Hidden files and models are left out."""
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
        names = {path.name for path in paths}
        if "dataset_dict.json" in names:
            splits = [path for path in paths if path.is_dir()] or [folder / "train"]
            raise DataError(f"{folder} holds the splits {[s.name for s in splits]}. Give one, such as {splits[-1]}.")
        if {"state.json", "dataset_info.json"} <= names:  # `save_to_disk` wrote it, and caches may lie beside its data.
            listed = {part["filename"] for part in json.loads((folder / "state.json").read_bytes())["_data_files"]}
            if missing := listed - names:
                raise DataError(f"{folder / min(missing)} is missing. Save the dataset again.")
            paths = [path for path in paths if path.name in listed]
        seen.add(folder.resolve())
        for path in [] if "incremental_ner.json" in names else paths:
            if (real := Path(os.path.realpath(path, strict=True))) not in seen:
                seen.add(real)
                yield from _files(path, seen) if path.is_dir() else [path] if path.is_file() else []
    except OSError as error:
        raise DataError(f"{error.filename} cannot be read: {error.strerror}.") from None
    except (KeyError, TypeError, json.JSONDecodeError):
        raise DataError(f"{folder / 'state.json'} is damaged. Save the dataset again.") from None
