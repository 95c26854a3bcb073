"""incremental_ner.json: what a model is, and the steps that made it."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from incremental_ner.core import ModelError
from incremental_ner.core.files import write_json
from incremental_ner.methods.backbone import FINGERPRINT, Backbone
from incremental_ner.methods.onnx.manifest import is_onnx, only_predicts

from .migrations import migrated

FORMAT_VERSION = 3
MANIFEST = "incremental_ner.json"
SET_ASIDE = "set-aside"
UNFINISHED = ".unfinished"
OWN_BACKBONE = "./backbone"
CONFIG = {"model_type": "incremental-ner"}
PLAIN_NAME = re.compile(r"\w[\w.-]*")


@dataclass(frozen=True)
class Step:
    """docs/format.md says what each field holds."""

    step: int
    id: str
    parent: str | None
    labels: list[str]
    nested: bool
    files: dict[str, str | None]
    training: dict[str, Any] = field(default_factory=dict)
    window_limits: dict[str, Any] | None = None
    taught: list[str] | None = None
    scores: dict[str, Any] | None = None
    retention: dict[str, float | None] = field(default_factory=dict)
    request: str | None = None
    date: str | None = None
    check: dict[str, Any] | None = None
    uses: dict[str, str] = field(default_factory=dict)
    refines: dict[str, str] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)
    merged_from: str | None = None
    finds: dict[str, Any] | None = None
    corrections: dict[str, int] | None = None

    @property
    def folder_name(self) -> str:
        return f"step-{self.step:d}"

    @property
    def weights(self) -> dict[str, str | None]:
        return {name: digest for name, digest in self.files.items() if name.endswith(".safetensors")}

    @property
    def is_adapter(self) -> bool:
        return "adapter_model.safetensors" in self.files

    @property
    def needs_backbone(self) -> bool:
        return self.is_adapter or FINGERPRINT in self.files

    @property
    def is_edit(self) -> bool:
        return bool(self.renamed or self.dropped or self.merged_from)

    @property
    def changed(self) -> list[str]:
        """The types that it added or taught again."""
        return self.labels if self.taught is None else self.taught

    def as_result(self) -> dict[str, Any]:
        """What `learn` returns for a step that was finished earlier. Its quotations were never stored."""
        return {**self.summary(), "examples": [], "found": [], "failed": []}

    def summary(self) -> dict[str, Any]:
        """What `learn`, `rename`, `drop` or `merge` returned."""
        names = ("id", "date", "scores", "finds", "corrections", "retention", "check", "training")
        facts = {name: getattr(self, name) for name in names}
        edits = {name: getattr(self, name) for name in ("refines", "renamed", "dropped", "merged_from")}
        return {"step": self.step, "labels": self.changed, **facts, **{k: v for k, v in edits.items() if v}}


def described(step: Mapping[str, Any]) -> str:
    """What a step did, from its summary."""
    finer = step.get("refines", {})
    labels = ", ".join(f"{label} (within {finer[label]})" if label in finer else label for label in step["labels"])
    if "renamed" in step:
        return ", ".join(f"renamed {old} to {new}" for old, new in step["renamed"].items())
    if "dropped" in step:
        return f"dropped {', '.join(step['dropped'])}"
    return f"merged {labels}" if "merged_from" in step else labels


@dataclass(frozen=True)
class History:
    method: str
    backbone: Backbone
    options: dict[str, Any]
    steps: tuple[Step, ...] = ()

    @property
    def labels(self) -> list[str]:
        labels: list[str] = []
        for step in self.steps:
            labels = [*(step.renamed.get(label, label) for label in labels if label not in step.dropped), *step.labels]
        return labels

    @property
    def version(self) -> str:
        """Models of one version predict alike."""
        return f"step-{len(self.steps)}-{self.steps[-1].id}" if self.steps else "backbone"

    def names_after(self, step: int) -> dict[str, str]:
        """For each type that the model had after `step` and still has, its name then and its name now."""
        names = {label: label for label in self.until(step).labels}
        for later in self.steps[step:]:
            names = {then: later.renamed.get(now, now) for then, now in names.items() if now not in later.dropped}
        return names

    def changed_after(self, step: int) -> set[str]:
        """The types, by today's names, that were added or taught after `step`."""
        later = ((other.changed, self.names_after(other.step)) for other in self.steps[step:])
        return {names[label] for labels, names in later for label in labels if label in names}

    def holders(self) -> dict[str, Step]:
        """For each part that the last step uses and does not store, the step that does."""
        last, found = self.steps[-1], dict[str, Step]()
        for step in self.steps[:-1]:
            found |= {name: step for name, digest in last.uses.items() if step.files.get(name) == digest}
        if found.keys() != last.uses.keys():
            raise ModelError(f"Step {last.step} needs earlier weights that were not kept. Load the last step.")
        return found

    def until(self, step: int | None) -> "History":
        return replace(self, steps=self.steps[:step])

    def followed_by(self, step: Step) -> "History":
        return replace(self, steps=(*self.steps, step))

    def without_earlier_files(self) -> "History":
        """Only the last step keeps its files, and those that store a part of it."""
        kept = {len(self.steps), *(step.step for step in self.holders().values())}
        return replace(self, steps=tuple(s if s.step in kept else replace(s, files={}) for s in self.steps))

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

    def has_options_of(self, other: "History") -> bool:
        """An older release may have saved fewer."""
        return self.method == other.method and other.options.items() <= self.options.items()

    def leads_to(self, other: "History") -> bool:
        if self.steps:
            return self.shared_steps(other) == len(self.steps)
        return self.backbone == other.backbone and self.has_options_of(other)

    def step_for(self, request: str) -> Step | None:
        """The step that a call of `learn` made, unless one of its types has been dropped since."""
        made = (step for step in self.steps if step.request == request)
        return next((step for step in made if set(step.changed) <= self.names_after(step.step).keys()), None)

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
        if not (folder / "config.json").exists():
            write_json(folder / "config.json", CONFIG)

    @classmethod
    def read(cls, folder: Path) -> "History":
        path = folder / MANIFEST
        try:
            manifest = migrated(json.loads(path.read_bytes()), folder)
            if manifest["format_version"] > FORMAT_VERSION:
                raise ModelError(
                    f"{path} has format version {manifest['format_version']}, but this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade incremental-ner."
                )
            name = _own_backbone(folder) if manifest["backbone"] == OWN_BACKBONE else manifest["backbone"]
            steps = tuple(Step(**step) for step in manifest["steps"])
            history = cls(manifest["method"], Backbone(name, manifest["backbone_revision"]), manifest["options"], steps)
            _check(history, path)
        except OSError as error:
            if is_onnx(folder):
                raise only_predicts(folder) from None
            if not os.path.lexists(folder):
                raise ModelError(
                    f"{folder} does not exist. Give a folder that learn or save_pretrained wrote."
                ) from None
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


def _check(history: History, path: Path) -> None:
    steps, backbone = history.steps, history.backbone
    parents = [None, *(step.id for step in steps)]
    if any((step.step, step.parent) != (n + 1, parents[n]) for n, step in enumerate(steps)):
        raise ModelError(f"{path} lists steps that do not follow from one another. Restore it from a copy.")
    values = [(getattr(r, f.name), f.type) for r in list[Any]([history, backbone, *steps]) for f in fields(r)]
    names = (
        name for s in steps for name in (*s.labels, *s.changed, *s.dropped, *s.renamed.values(), *s.refines.values())
    )
    for value, hint in [*values, *((name, str) for name in names)]:
        kinds: Any = get_args(hint) if isinstance(hint, UnionType) else [hint]
        if not isinstance(value, tuple(get_origin(kind) or kind for kind in kinds)):
            raise TypeError(f"{value!r} is out of place")
    for limits in filter(None, (step.window_limits for step in steps)):
        if limits.keys() != {"passage", "window", "multiline"} or min(limits.values()) < 0:
            raise ValueError(f"window_limits is {limits}")
    outside = [name for step in steps for name in (step.id, *step.files) if not PLAIN_NAME.fullmatch(name)]
    if ".." in Path(backbone.name).parts and not backbone.is_local:
        outside.append(backbone.name)
    if outside:
        raise ModelError(f"{path} names {outside[0]!r}, which is outside its folder. Do not use this model.")
