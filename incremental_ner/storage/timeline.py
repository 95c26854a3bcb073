"""Looking back over a model's steps, and going back to one."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from incremental_ner.core import ModelError
from incremental_ner.core.files import write_errors, writing_to

from .folder import ModelFolder, check_not_set_aside, finish_setting_aside, list_steps, set_aside_in
from .history import SET_ASIDE, History
from .hub import locate
from .integrity import verify


def read_history(model: str | Path, *, revision: str | None = None, token: str | bool | None = None) -> dict[str, Any]:
    """A model's `method`, `backbone`, `labels` and `steps`, and the steps that are `set_aside`. No weights are read.

    >>> read_history("model")["labels"]
    """
    origin = locate(model, revision=revision, token=token)
    history = origin.history()
    others = set_aside_in(origin.path).values() if isinstance(origin, ModelFolder) else []
    aside = [other.steps[-1] for other in others if other.shared_steps(history) < len(other.steps)]
    return {
        "method": history.method,
        "backbone": history.backbone.name,
        "backbone_revision": history.backbone.revision,
        "labels": history.labels,
        "steps": [step.summary() for step in history.steps],
        "set_aside": [step.summary() for step in sorted(aside, key=lambda step: (step.step, step.date or ""))],
    }


def rollback(model: str | Path, step: int | str) -> dict[str, Any]:
    """Make `step` the folder's last, and set the later ones aside. Returns the new history.

    step: a step's number or id. The id of one that was set aside brings it back, with the steps that led to it.

    >>> rollback("model", 1)
    """
    folder = Path(model)
    History.read(folder)
    check_not_set_aside(folder)
    with writing_to(folder), write_errors(folder, OSError):
        finish_setting_aside(folder)
        current = History.read(folder)
        wanted = _history_ending_in(step, current, folder)
        kept, last = current.shared_steps(wanted), wanted.steps[-1]
        for needed in (last, *wanted.holders().values()):
            verify((folder if needed.step <= kept else folder / SET_ASIDE / needed.id) / needed.folder_name, needed)
        returning = {s: folder / SET_ASIDE / wanted.steps[s].id for s in range(kept, len(wanted.steps))}
        for number, place in returning.items():
            if wanted.steps[number].files and not (place / wanted.steps[number].folder_name).is_dir():
                raise ModelError(f"{place} is missing, and holds a step that leads to {last.id}. Restore it.")
        _set_aside(folder, current, after=kept)
        for number, place in returning.items():
            name = wanted.steps[number].folder_name
            shutil.rmtree(folder / name, ignore_errors=True)  # Left by a kill before it was listed.
            if wanted.steps[number].files:
                (place / name).rename(folder / name)
            list_steps(folder, wanted.until(number + 1))
        finish_setting_aside(folder)
    return read_history(folder)


def _set_aside(folder: Path, history: History, *, after: int) -> None:
    """A step's new place is made before the step is unlisted, so that a kill at any point loses nothing."""
    for step in history.steps[after:]:
        history.until(step.step).write(folder / SET_ASIDE / step.id)
    list_steps(folder, history.until(after))
    finish_setting_aside(folder)


def _history_ending_in(step: int | str, current: History, folder: Path) -> History:
    for known in current.steps:
        if str(step) in (str(known.step), known.id, known.folder_name):
            return current.until(known.step)
    aside = [other for other in set_aside_in(folder).values() if other.shared_steps(current) < len(other.steps)]
    if len(found := [other for other in aside if str(step) in (other.steps[-1].id, str(len(other.steps)))]) == 1:
        return replace(found[0], backbone=current.backbone)
    raise ModelError(
        f"{folder} ends at step {len(current.steps)}, and has no step {step!r}. "
        "To bring back a step that was set aside, give its id, which history shows."
    )
