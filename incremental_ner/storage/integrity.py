"""Whether a step's files are those that were saved, and safe to hand to transformers."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from incremental_ner.core import ModelError

from .history import PLAIN_NAME, Step

_READ_BY_TRANSFORMERS = re.compile(
    r"(\w*config|tokenizer[\w.]*|special_tokens_map|added_tokens|vocab|\w.*\.index)\.json"
)


def weight_hashes(folder: Path) -> dict[str, str]:
    hashes = {}
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as file:
            hashes[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


def verify(folder: Path, step: Step) -> None:
    if not step.weights:
        raise ModelError(f"The weights of {folder} were not kept. Load the last step.")
    try:
        found = weight_hashes(folder)
    except OSError as error:
        raise ModelError(f"{error.filename} cannot be read: {error.strerror}.") from None
    for name in [*step.weights, *step.files]:
        if not (folder / name).is_file():
            raise ModelError(f"{folder / name} is missing. Restore it from a copy.")
        if found.get(name) != step.weights.get(name):
            raise ModelError(f"{folder / name} is cut off, changed, or from another run. Restore it from a copy.")
    if "adapter_model.safetensors" not in step.weights and (stray := folder / "adapter_config.json").exists():
        raise ModelError(f"{stray} is not of this step, and would make transformers load another model. Remove it.")
    for path in sorted(folder.glob("*.json")):
        if path.name not in step.files and not _READ_BY_TRANSFORMERS.fullmatch(path.name):
            continue
        try:
            settings = dict(json.loads(path.read_bytes()).items())
        except (AttributeError, OSError, RecursionError, ValueError):
            raise ModelError(f"{path} is cut off or damaged. Restore it from a copy.") from None
        for name in _file_names(settings):
            if not (isinstance(name, str) and PLAIN_NAME.fullmatch(name)):
                raise ModelError(f"{path} names {name!r}, which is outside its folder. Do not use this model.")


def _file_names(settings: dict[str, Any]) -> Iterator[Any]:
    """The values that transformers opens as files."""
    for key, value in settings.items():
        if value and (key.endswith(("_file", "_files")) or key in ("transformers_weights", "weight_map")):
            yield from value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
        elif key in ("vocab", "merges") and isinstance(value, str):
            yield value
