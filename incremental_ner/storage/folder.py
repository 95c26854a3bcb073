"""A model's folder. A step is written beside it, renamed into place, and only then listed."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from filecmp import cmpfiles
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from incremental_ner.core import ModelError
from incremental_ner.core.files import flush_to_disk, write_errors, write_text
from incremental_ner.methods.onnx.manifest import is_onnx

from .card import CARD, card_text
from .history import MANIFEST, SET_ASIDE, History, Step, set_aside_from
from .integrity import verify


class Origin(Protocol):
    """Where a model's files are."""

    def history(self) -> History: ...

    def fetch(self, step: Step) -> Path:
        """A folder on this machine that has the step's folder in it."""

    def card(self) -> str: ...


@dataclass(frozen=True)
class ModelFolder:
    path: Path

    def history(self) -> History:
        return History.read(self.path)

    def fetch(self, step: Step) -> Path:
        """It may have been set aside since the model was opened. A set-aside step's parents may be in its model."""
        model = set_aside_from(self.path) or self.path
        return next((p for p in (model / SET_ASIDE / step.id, self.path) if (p / step.folder_name).is_dir()), model)

    def card(self) -> str:
        path = self.path / CARD
        return path.read_text(encoding="utf-8", errors="backslashreplace") if path.is_file() else ""


@contextmanager
def with_its_parts(files: Path, history: History, origins: Sequence[Origin]) -> Iterator[Path]:
    """A folder with the `files` of `history`'s last step, and the parts of it that earlier steps store."""
    if not (holders := history.holders()):
        yield files
        return
    sources = dict.fromkeys(history.steps[-1].files, files)
    for name, step in holders.items():
        sources[name] = origins[step.step - 1].fetch(step) / step.folder_name
        verify(sources[name], step)
    with TemporaryDirectory(prefix="incremental-ner-") as whole:
        with write_errors(Path(whole), OSError):
            for name, source in sources.items():
                shutil.copyfile(source / name, Path(whole, name))
        yield Path(whole)


def history_in(folder: Path) -> History | None:
    """What a folder that is to be written to holds. One that holds something else is refused."""
    check_not_set_aside(folder)
    if (folder / MANIFEST).exists() or is_onnx(folder):
        return History.read(folder)
    if foreign := [*folder.glob("config.json"), *folder.glob("step-*")]:
        raise ModelError(
            f"{foreign[0]} belongs to something else, and would be replaced: there is no {MANIFEST} beside it. "
            "Choose another folder. To continue a token classifier, give it as the backbone."
        )
    return None


def check_not_set_aside(folder: Path) -> None:
    """Such a folder is named after its last step, so its steps must not change."""
    if model := set_aside_from(folder):
        raise ModelError(
            f"{folder} is set aside, and cannot be changed. Bring it back, and go on in its model's folder: "
            f"rollback {model} {folder.resolve().name}"
        )


def copy_steps(origins: Sequence[Origin], target: Path, history: History) -> None:
    """Add to `target`, which the caller has locked, the steps that it lacks. No step is ever replaced."""

    def differs(origin: Origin, step: Step) -> bool:
        """The id of a step of format 1 or 2 leaves out its configs."""
        names, folder = [name for name, digest in step.files.items() if digest is None], step.folder_name
        return bool(names and cmpfiles(origin.fetch(step) / folder, target / folder, names, shallow=False)[1])

    there = history_in(target) or history.until(0)
    if there.shared_steps(history) < len(there.steps) or any(map(differs, origins, history.steps[: len(there.steps)])):
        raise ModelError(f"{target} holds steps that this model lacks, which would be lost. Choose another folder.")
    if origins and not (target / CARD).exists():
        write_text(target / CARD, card_text(history, name=target.resolve().name, around=origins[-1].card()))
    list_steps(target, history.until(len(there.steps)))
    for origin, step in list(zip(origins, history.steps, strict=True))[len(there.steps) :]:
        with pending_step(target) as pending:
            if step.files:
                copy_files(origin.fetch(step) / step.folder_name, step, pending)
            place_step(target, pending, history.until(step.step))


@contextmanager
def pending_step(folder: Path) -> Iterator[Path]:
    """An empty folder for a step's files. Whatever has not been placed is removed at the end."""
    pending = folder / ".pending"
    shutil.rmtree(pending, ignore_errors=True)
    with write_errors(folder, OSError):
        pending.mkdir(parents=True)
    try:
        yield pending
    finally:
        shutil.rmtree(pending, ignore_errors=True)


def place_step(folder: Path, pending: Path, history: History) -> None:
    """Make `pending` the last step of `history`."""
    step = history.steps[-1]
    if not (folder / MANIFEST).exists():  # Or a kill would leave a step in a folder that looks foreign.
        history.until(0).write(folder)
    with write_errors(folder, OSError):
        finish_setting_aside(folder)
        for file in pending.iterdir():
            if file.is_file():
                flush_to_disk(file)
        shutil.rmtree(folder / step.folder_name, ignore_errors=True)  # Left by a kill before the step was listed.
        if step.files:
            pending.rename(folder / step.folder_name)
    list_steps(folder, history)


def list_steps(folder: Path, history: History) -> None:
    """The manifest makes the change. It comes last, so that a write that fails has changed no step."""
    if not (folder / MANIFEST).exists():
        history.until(0).write(folder)
    write_text(folder / CARD, card_text(history, name=folder.resolve().name, around=ModelFolder(folder).card()))
    history.write(folder)


def set_aside_in(folder: Path) -> dict[Path, History]:
    """Each step that is set aside has a folder of its own, which is a model whose last step it is."""
    return {path.parent: History.read(path.parent) for path in sorted(folder.glob(f"{SET_ASIDE}/*/{MANIFEST}"))}


def refuse_step(folder: Path, pending: Path, history: History) -> Path:
    """Set `pending`, the last step of `history`, aside without ever listing it. Returns its place."""
    place = folder / SET_ASIDE / history.steps[-1].id
    with write_errors(folder, OSError):
        for file in pending.iterdir():
            flush_to_disk(file)
        if not (there := place / history.steps[-1].folder_name).exists():
            place.mkdir(parents=True, exist_ok=True)
            pending.rename(there)
    history.write(place)
    return place


def refused_before(folder: Path, history: History, request: str) -> tuple[Path, Step] | None:
    """The place of the step that `request` added to `history`, and that a gate refused."""
    for place, other in set_aside_in(folder).items():
        step = other.steps[-1]
        follows = other.shared_steps(history) == len(history.steps) == step.step - 1
        if follows and step.request == request and (step.check or {}).get("refused"):
            return place, step
    return None


def copy_files(source: Path, step: Step, target: Path) -> None:
    verify(source, step)
    with write_errors(target.parent, OSError):
        for name in step.files:
            shutil.copyfile(source / name, target / name)


def finish_setting_aside(folder: Path) -> None:
    """Move each step that is no longer listed to the place that was made for it, and drop unused places."""
    listed = {step.id for step in History.read(folder).steps}
    for place, history in set_aside_in(folder).items():
        step = history.steps[-1]
        here, there = folder / step.folder_name, place / step.folder_name
        if step.id in listed:
            if not there.exists():
                shutil.rmtree(place)
        elif here.exists() and not there.exists() and step.step > len(listed):
            here.rename(there)


def discard_earlier_weights(folder: Path, history: History) -> None:
    """Keep every step's record, but only the files that the last one needs."""
    (history := history.without_earlier_files()).write(folder)
    for step in (step for step in history.steps if not step.files):
        shutil.rmtree(folder / step.folder_name, ignore_errors=True)
