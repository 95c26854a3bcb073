"""Whether a step's files are those that were saved, and safe to hand to transformers."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from incremental_ner.core import ModelError

from .history import PLAIN_NAME, Step

# Beside a whole model's own files, these would change what transformers loads.
_INTRUDERS = re.compile(r"(adapter_config|special_tokens_map|added_tokens)\.json")


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def verify(folder: Path, step: Step) -> None:
    if not step.files:
        raise ModelError(f"The weights of {folder} were not kept. Load the last step.")
    for name, digest in step.files.items():
        try:
            whole = digest in (None, file_hash(path := folder / name))
            named = list(_file_names(json.loads(path.read_bytes()))) if path.suffix == ".json" else []
        except FileNotFoundError:
            raise ModelError(f"{path} is missing. Restore it from a copy.") from None
        except OSError as error:
            raise ModelError(f"{path} cannot be read: {error.strerror}.") from None
        except (AttributeError, RecursionError, ValueError):
            whole, named = False, []
        if outside := [other for other in named if not (isinstance(other, str) and PLAIN_NAME.fullmatch(other))]:
            raise ModelError(f"{path} names {outside[0]!r}, which is outside its folder. Do not use this model.")
        if not whole:
            raise ModelError(f"{path} is cut off, changed, or from another run. Restore it from a copy.")
    for path in () if step.is_adapter else folder.iterdir():
        if _INTRUDERS.fullmatch(path.name) and path.name not in step.files:
            raise ModelError(f"{path} is not of this step, and would change what transformers loads. Remove it.")


def _file_names(settings: dict[str, Any]) -> Iterator[Any]:
    """The values that transformers opens as files."""
    for key, value in settings.items():
        if value and (key.endswith(("_file", "_files")) or key in ("transformers_weights", "weight_map")):
            yield from value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
        elif key in ("vocab", "merges") and isinstance(value, str):
            yield value
