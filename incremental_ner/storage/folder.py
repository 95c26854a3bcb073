"""A model's folder. A step is written beside it, renamed into place, and only then listed."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import ModelError
from ..methods import Method, method_named
from .files import write_json, writing_to
from .history import MANIFEST, History, Step


def add_step(folder: Path, history: History, method: Method, training: dict[str, Any]) -> History:
    """Save `method` as the step after `history`'s last."""
    pending = _fresh_pending(folder)
    method.save(pending)
    for file in pending.glob("*.safetensors"):  # safetensors lets only the owner read; the folder follows the umask.
        file.chmod(pending.stat().st_mode & 0o666)
    weights = _weight_hashes(pending)
    parent = history.steps[-1].id if history.steps else None
    labels = list(method.labels[len(history.labels) :])
    step_id = hashlib.sha256(json.dumps([parent, labels, weights]).encode()).hexdigest()[:16]
    step = Step(len(history.steps) + 1, step_id, parent, labels, method.nested, weights, training)
    _put_in_place(pending, folder / step.folder_name)
    history = replace(history, steps=(*history.steps, step))
    _list_steps(folder, history)
    return history


def load_last_step(folder: Path, history: History) -> Method:
    """The model after `history`'s last step; before any step, the backbone."""
    method = method_named(history.method)
    options = method.make_options(history.options)
    if not history.steps:
        return method.from_backbone(history.backbone, options)
    step = history.steps[-1]
    _verify(folder / step.folder_name, step)
    try:
        loaded = method.load(folder / step.folder_name, history.backbone, history.labels, options)
    except (OSError, ValueError) as error:
        raise ModelError(f"{folder / step.folder_name} is damaged: {error}. Restore it from a copy.") from error
    loaded.nested = step.nested
    return loaded


def copy_steps(sources: Sequence[Path], target: Path, history: History) -> None:
    """Add to `target` the steps that it lacks, each from its own source folder. No step is ever replaced."""
    with writing_to(target):
        there = History.read(target) if (target / MANIFEST).exists() else None
        if there is None and (foreign := [*target.glob("config.json"), *target.glob("step-*")]):
            raise ModelError(f"{foreign[0]} belongs to something else, and would be replaced. Choose another folder.")
        steps = there.steps if there else ()
        if [step.id for step in steps] != [step.id for step in history.steps[: len(steps)]]:
            raise ModelError(f"{target} holds steps that this model lacks, which would be lost. Choose another folder.")
        _list_steps(target, replace(history, steps=steps))
        for source, step in list(zip(sources, history.steps, strict=True))[len(steps) :]:
            if step.weights:
                _verify(source / step.folder_name, step)
                pending = shutil.copytree(source / step.folder_name, _fresh_pending(target), dirs_exist_ok=True)
                _put_in_place(pending, target / step.folder_name)
            steps = (*steps, step)
            _list_steps(target, replace(history, steps=steps))


def discard_earlier_weights(folder: Path, history: History) -> History:
    """Keep every step's record, but only the last one's weights."""
    earlier = [replace(step, weights={}) for step in history.steps[:-1]]
    history = replace(history, steps=(*earlier, *history.steps[-1:]))
    history.write(folder)
    for step in earlier:
        shutil.rmtree(folder / step.folder_name, ignore_errors=True)
    return history


def _list_steps(folder: Path, history: History) -> None:
    history.write(folder)
    write_json(folder / "config.json", {"model_type": "incremental-ner"})


def _fresh_pending(folder: Path) -> Path:
    pending = folder / ".pending"
    shutil.rmtree(pending, ignore_errors=True)
    pending.mkdir(parents=True)
    return pending


def _put_in_place(pending: Path, place: Path) -> None:
    shutil.rmtree(place, ignore_errors=True)  # Left by a kill before the step was listed.
    pending.rename(place)


def _weight_hashes(folder: Path) -> dict[str, str]:
    hashes = {}
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as file:
            hashes[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


def _verify(folder: Path, step: Step) -> None:
    if not step.weights:
        raise ModelError(f"The weights of {folder} were not kept. Load the last step.")
    found = _weight_hashes(folder)
    for name, digest in step.weights.items():
        if found.get(name) != digest:
            cause = "is cut off, changed, or from another run" if name in found else "is missing"
            raise ModelError(f"{folder / name} {cause}. Restore it from a copy.")
