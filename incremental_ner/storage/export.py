"""One step as a folder that needs no other, and no network."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from incremental_ner.core import ModelError, SettingsError, option
from incremental_ner.core.extras import require
from incremental_ner.core.files import whole_folder, write_errors
from incremental_ner.methods.backbone import Backbone
from incremental_ner.methods.capabilities import Exporting
from incremental_ner.methods.onnx.exporting import write_onnx
from incremental_ner.methods.registry import method_named

from .folder import Origin, copy_steps
from .history import OWN_BACKBONE, History
from .weights import load_last_step, readable, without_progress_bars

_CONFIGS_AND_VOCABULARIES = (".json", ".txt", ".model")


@without_progress_bars()
def export(
    origins: Sequence[Origin], history: History, exact: Callable[[], Any], output: Path, to: str | None, *, int8: bool
) -> None:
    """`output` appears whole or not at all. `exact` gives the last step as it was saved."""
    if not history.steps:
        raise ModelError("The model has no step to export. Call learn first.")
    check_form(history.method, to, int8=int8)
    check_new_folder(output)
    output = output.resolve()
    with write_errors(output), whole_folder(output) as pending:
        if to == "onnx":
            write_onnx(exact(), pending, version=history.version, int8=int8)
        elif to is None and issubclass(method_named(history.method), Exporting):
            exact().export(pending)
        else:
            _with_backbone(origins, history, pending)
        readable(pending)


def check_form(method: str | None, to: str | None, *, int8: bool) -> None:
    if to not in (None, "onnx", "incremental-ner"):
        raise SettingsError(f"{option('to')} is {to!r}. Choose onnx or incremental-ner, or leave it out.")
    if int8 and to != "onnx":
        raise SettingsError(f"{option('int8')} needs {option('to', 'onnx')}.")
    if to == "onnx" and method not in (None, "detector", "tagger"):
        raise ModelError(f"Only a detector or a tagger can be exported to ONNX, and this model's method is {method}.")
    if to == "onnx":
        require("onnx", "An export to ONNX", "onnx", "onnxruntime", "onnxscript")


def check_new_folder(output: Path) -> None:
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise ModelError(f"{output} exists already, and export replaces nothing. Choose a new folder.")


def _with_backbone(origins: Sequence[Origin], history: History, folder: Path) -> None:
    """A model folder with every step's record, the last one's weights, and the backbone if those need it."""
    copy_steps(origins, folder, history := history.without_earlier_files())
    if not history.steps[-1].needs_backbone:
        return
    load_last_step(origins, history)  # The backbone on disk may have changed since the model was opened.
    source, inside = history.backbone.folder(), folder / OWN_BACKBONE
    weights = [*source.glob("*.safetensors")] or [*source.glob("pytorch_model*.bin")]
    inside.mkdir()
    for file in [*weights, *(path for path in source.iterdir() if path.suffix in _CONFIGS_AND_VOCABULARIES)]:
        shutil.copyfile(file, inside / file.name)
    replace(history, backbone=Backbone(str(inside))).write(folder)
