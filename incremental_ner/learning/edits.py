"""Steps that need no data: renaming, dropping and merging types."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from incremental_ner.core import ModelError, SettingsError, option
from incremental_ner.formats.certainty import is_type_name
from incremental_ner.methods.base import Method
from incremental_ner.storage.folder import Origin, with_its_parts
from incremental_ner.storage.history import History
from incremental_ner.storage.weights import damage_errors, files_of_last_step


@dataclass(frozen=True)
class Edit:
    """The next step's model, and the fields of `Step` that say what was done."""

    method: Method
    record: dict[str, Any]


def rename(method: Any, old: str, new: str) -> Edit:
    if isinstance(new, str) and not is_type_name(new):
        raise SettingsError(f"{new!r} cannot be a type's name. Give one that is not a tag, and has no comma or =.")
    return Edit(method.renamed(old, new), {"renamed": {old: new}})


def drop(method: Any, labels: Sequence[str]) -> Edit:
    return Edit(method.without(labels), {"dropped": list(dict.fromkeys(labels))})


def merge(method: Any, history: History, other: Origin, labels: Sequence[str] | None, *, name: str | Path) -> Edit:
    """By default it takes the types that `other` has added or taught since the last step that the two share."""
    if isinstance(labels, str):
        raise SettingsError(f"labels must be a list of types, such as [{labels!r}].")
    theirs = other.history().at(None, name=name)
    if theirs.method != history.method:
        raise ModelError(f"{name} is a {theirs.method} model, whose types cannot be taken out. Learn them from data.")
    if different := [key for key, value in history.options.items() if theirs.options.get(key) != value]:
        raise ModelError(
            f"{name} was made with another {option(different[0])}, so its types would not find here what they find "
            "there. Learn them from their data instead."
        )
    if labels is None:
        own = theirs.changed_after(history.shared_steps(theirs))
        labels = [label for label in theirs.labels if label in own]
    origins = [other] * len(theirs.steps)
    files = files_of_last_step(origins, theirs)
    with with_its_parts(files, theirs, origins) as whole, damage_errors(files, but=(ModelError, SettingsError)):
        return Edit(method.merged(whole, labels), {"merged_from": theirs.steps[-1].id})
