"""incremental_ner.json: what a model is, and the steps that made it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..errors import ModelError
from ..methods.backbone import Backbone
from .files import write_json

FORMAT_VERSION = 1
MANIFEST = "incremental_ner.json"


@dataclass(frozen=True)
class Step:
    """labels: the types that this step added. weights: each weight file's SHA-256; empty if they were discarded.

    id: a hash of the weights, the labels and the parent's id, so that steps of different runs cannot be mixed.
    """

    step: int
    id: str
    parent: str | None
    labels: list[str]
    nested: bool
    weights: dict[str, str]
    training: dict[str, Any] = field(default_factory=dict)

    @property
    def folder_name(self) -> str:
        return f"step-{self.step:d}"


@dataclass(frozen=True)
class History:
    method: str
    backbone: Backbone
    options: dict[str, Any]
    steps: tuple[Step, ...] = ()

    @property
    def labels(self) -> list[str]:
        return [label for step in self.steps for label in step.labels]

    def write(self, folder: Path) -> None:
        manifest = {
            "format_version": FORMAT_VERSION,
            "method": self.method,
            "backbone": self.backbone.name,
            "backbone_revision": self.backbone.revision,
            "options": self.options,
            "steps": [asdict(step) for step in self.steps],
        }
        write_json(folder / MANIFEST, manifest)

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
            history = cls(manifest["method"], backbone, manifest["options"], steps)
        except OSError as error:
            raise ModelError(
                f"{path} cannot be read: {error.strerror}. Give a folder that save_pretrained wrote, with step= for "
                "an earlier step; to start from a pretrained model, use from_backbone."
            ) from None
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{path} is damaged ({error!r}). Restore it from a copy.") from None
        parents = [None, *(step.id for step in steps)]
        if any((step.step, step.parent) != (n + 1, parents[n]) for n, step in enumerate(steps)):
            raise ModelError(f"{path} lists steps that do not follow from one another. Restore it from a copy.")
        return history
