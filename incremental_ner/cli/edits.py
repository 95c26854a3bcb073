"""`rename`, `drop` and `merge`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import incremental_ner
from incremental_ner.core.files import check_unlocked
from incremental_ner.storage.history import History, described

from . import options as o
from .display import show, show_json


def rename(
    model: o.Folder,
    old: Annotated[str, Argument(metavar="OLD")],
    new: Annotated[str, Argument(metavar="NEW")],
    backbone: o.MovedBackbone = None,
    json: o.Json = False,
) -> None:
    """Give a detector's type another name, as a new step."""
    ner = _open(model, backbone)
    _show(ner.rename(old, new, save_to=model), ner, json=json)


def drop(
    model: o.Folder,
    labels: Annotated[list[str], Argument(metavar="TYPE...")],
    backbone: o.MovedBackbone = None,
    json: o.Json = False,
) -> None:
    """Take types out of a detector, as a new step."""
    ner = _open(model, backbone)
    _show(ner.drop(*labels, save_to=model), ner, json=json)


def merge(
    model: o.Folder,
    other: Annotated[str, Argument(metavar="OTHER", help="A detector on the same encoder: a folder or a Hub id.")],
    labels: Annotated[
        str | None, Option(metavar="A,B", help="The types to take. By default those of the steps that MODEL lacks.")
    ] = None,
    revision: o.Revision = None,
    backbone: o.MovedBackbone = None,
    json: o.Json = False,
) -> None:
    """Take types from another detector, with no data and no training, as a new step."""
    ner = _open(model, backbone)
    _show(ner.merge(other, labels=o.names(labels), revision=revision, save_to=model), ner, json=json)


def _open(model: Path, backbone: str | None) -> "incremental_ner.IncrementalNER":
    History.read(model)
    check_unlocked(model)
    return incremental_ner.IncrementalNER.from_pretrained(model, backbone=backbone, device="cpu")


def _show(step: Mapping[str, Any], ner: "incremental_ner.IncrementalNER", *, json: bool) -> None:
    if json:
        show_json(step)
        return
    show(f"Step {step['step']} ({step['id']}) {described(step)}. The types are now {', '.join(ner.labels)}.")
