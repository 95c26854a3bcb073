"""incremental_ner.json: what a model is, and the steps that made it."""

import json
import os
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from incremental_ner.core import ModelError
from incremental_ner.core.files import write_json
from incremental_ner.methods.backbone import Backbone

FORMAT_VERSION = 2
MANIFEST = "incremental_ner.json"
SET_ASIDE = "set-aside"
UNFINISHED = ".unfinished"
OWN_BACKBONE = "./backbone"
CONFIG = {"model_type": "incremental-ner"}
PLAIN_NAME = re.compile(r"\w[\w.-]*")


@dataclass(frozen=True)
class Step:
    """docs/format.md says what each field holds. Those with a default are absent in format 1."""

    step: int
    id: str
    parent: str | None
    labels: list[str]
    nested: bool
    weights: dict[str, str]
    training: dict[str, Any] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    reach: dict[str, Any] | None = None
    taught: list[str] | None = None
    scores: dict[str, Any] | None = None
    retention: dict[str, float | None] = field(default_factory=dict)
    request: str | None = None
    date: str | None = None
    check: dict[str, Any] | None = None

    @property
    def folder_name(self) -> str:
        return f"step-{self.step:d}"

    def summary(self) -> dict[str, Any]:
        """What `learn` returned."""
        facts = {name: getattr(self, name) for name in ("id", "date", "scores", "retention", "check", "training")}
        return {"step": self.step, "labels": self.labels if self.taught is None else self.taught, **facts}


@dataclass(frozen=True)
class History:
    method: str
    backbone: Backbone
    options: dict[str, Any]
    steps: tuple[Step, ...] = ()

    @property
    def labels(self) -> list[str]:
        return [label for step in self.steps for label in step.labels]

    def until(self, step: int | None) -> "History":
        return replace(self, steps=self.steps[:step])

    def at(self, step: int | None, *, name: object) -> "History":
        """As `until`, for a step that a user asks of the model `name`."""
        if not self.steps:
            raise ModelError(f"{name} has no finished step in its {MANIFEST}. Run learn again.")
        if step is not None and not (isinstance(step, int) and 1 <= step <= len(self.steps)):
            raise ModelError(f"{name} has the steps 1 to {len(self.steps)}, and no step {step!r}.")
        return self.until(step)

    def shared_steps(self, other: "History") -> int:
        """How many steps the two have in common. An id depends on its parent's, so they are the first ones."""
        return sum(mine.id == theirs.id for mine, theirs in zip(self.steps, other.steps, strict=False))

    def step_for(self, request: str) -> Step | None:
        return next((step for step in self.steps if step.request == request), None)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "method": self.method,
            "backbone": self.backbone.name,
            "backbone_revision": self.backbone.revision,
            "options": self.options,
            "steps": [asdict(step) for step in self.steps],
        }

    def write(self, folder: Path) -> None:
        """A backbone inside the folder is named so that the folder can move."""
        inside = self.backbone.name == _own_backbone(folder)
        write_json(folder / MANIFEST, self.to_dict() | ({"backbone": OWN_BACKBONE} if inside else {}))

    @classmethod
    def read(cls, folder: Path) -> "History":
        path = folder / MANIFEST
        try:
            manifest = json.loads(path.read_bytes())
            if manifest["format_version"] > FORMAT_VERSION:
                raise ModelError(
                    f"{path} has format version {manifest['format_version']}, but this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade incremental-ner."
                )
            steps = tuple(Step(**step) for step in manifest["steps"])
            backbone = Backbone(manifest["backbone"], manifest["backbone_revision"])
            if backbone.name == OWN_BACKBONE:
                backbone = Backbone(_own_backbone(folder))
            history = cls(manifest["method"], backbone, manifest["options"], steps)
            parents = [None, *(step.id for step in steps)]
            if any((step.step, step.parent) != (n + 1, parents[n]) for n, step in enumerate(steps)):
                raise ModelError(f"{path} lists steps that do not follow from one another. Restore it from a copy.")
            _check_fields(history, path)
        except OSError as error:
            if os.path.isdir(folder / UNFINISHED):  # noqa: PTH112
                raise ModelError(f"{path} is missing, because step 1 is unfinished. Run learn again.") from None
            raise ModelError(
                f"{path} cannot be read: {error.strerror}. Give a folder that learn or save_pretrained wrote, not one "
                "of its steps. A pretrained model is a backbone: --backbone, or from_backbone."
            ) from None
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            raise ModelError(f"{path} is damaged ({error!r}). Restore it from a copy.") from None
        return history


def set_aside_from(folder: Path) -> Path | None:
    """If `folder` holds a step that was set aside, the model that has its earlier steps."""
    above = folder.resolve().parent
    return above.parent if above.name == SET_ASIDE and (above.parent / MANIFEST).is_file() else None


def _own_backbone(folder: Path) -> str:
    return str((set_aside_from(folder) or folder.resolve()) / OWN_BACKBONE)


def _check_fields(history: History, path: Path) -> None:
    steps, backbone = history.steps, history.backbone
    kinds: list[tuple[Any, Any]] = [(history.method, str), (history.options, dict), (backbone.revision, str | None)]
    for step in steps:
        kinds += [(step.step, int), (step.labels, list), (step.taught, list | None), (step.date, str | None)]
        kinds += [(step.weights, dict), (step.training, dict), (step.retention, dict), (step.scores, dict | None)]
        kinds += [(step.check, dict | None)]
        kinds += [(label, str) for label in (*step.labels, *(step.taught or ()))]
        if step.reach is not None and not (
            step.reach.keys() == {"passage", "window", "multiline"} and min(step.reach.values()) >= 0
        ):
            raise ValueError(f"reach is {step.reach}")
    if wrong := [value for value, kind in kinds if not isinstance(value, kind)]:
        raise TypeError(f"{wrong[0]!r} is out of place")
    outside = [n for step in steps for n in (step.id, *step.weights, *step.files) if not PLAIN_NAME.fullmatch(n)]
    if ".." in Path(backbone.name).parts and not backbone.is_local:
        outside.append(backbone.name)
    if outside:
        raise ModelError(f"{path} names {outside[0]!r}, which is outside its folder. Do not use this model.")
