"""A `Method` as a step's files, and back."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from transformers.utils.logging import set_tqdm_hook

from incremental_ner.core import ModelError, SettingsError
from incremental_ner.core.files import write_errors
from incremental_ner.methods.base import Method, options_for
from incremental_ner.methods.capabilities import PART, Nesting, is_nested
from incremental_ner.methods.reader import WindowLimits
from incremental_ner.methods.registry import method_named

from .folder import ModelFolder, Origin, pending_step, place_step, with_its_parts
from .history import MANIFEST, History, Step
from .integrity import file_hash, verify


@contextmanager
def without_progress_bars() -> Iterator[None]:
    """Those of transformers, for reading and writing weights. A download's are the Hub client's, and stay."""
    callers = set_tqdm_hook(lambda bar, arguments, keywords: bar(*arguments, **{**keywords, "disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(callers)


def add_step(folder: Path, history: History, method: Method, training: dict[str, Any], **edits: Any) -> History:
    """Save `method` as the step after `history`'s last."""
    with pending_step(folder) as pending:
        history = write_step(pending, history, method, training, **edits)
        place_step(folder, pending, history)
    return history


@without_progress_bars()
def write_step(pending: Path, history: History, method: Method, training: dict[str, Any], **edits: Any) -> History:
    """Write `method`'s files, and return the history that ends with them. `edits` are further fields of `Step`.

    A part that the previous step has too is not stored again.
    """
    with write_errors(pending.parent):
        method.save(pending)
    readable(pending)
    files = {path.name: file_hash(path) for path in sorted(pending.iterdir()) if path.is_file()}
    earlier = {name: digest for step in history.steps[-1:] for name, digest in (step.uses | step.files).items()}
    uses = {name: digest for name, digest in files.items() if name.startswith(PART) and earlier.get(name) == digest}
    for name in uses:
        (pending / name).unlink()
    limits, known = method.reader.limits, {*history.labels, *edits.get("renamed", {}).values()}
    content: dict[str, Any] = {
        "parent": history.steps[-1].id if history.steps else None,
        "labels": [label for label in method.labels if label not in known],
        "nested": is_nested(method),
        "files": {name: digest for name, digest in files.items() if name not in uses},
        "window_limits": limits and asdict(limits),
        **{name: value for name, value in {"uses": uses, **edits}.items() if value},
    }
    digest = hashlib.sha256(json.dumps([history.method, history.options, content], sort_keys=True).encode())
    date = datetime.now(UTC).isoformat(timespec="seconds")
    step = Step(len(history.steps) + 1, digest.hexdigest()[:16], **content, training=training, date=date)
    return history.followed_by(step)


def readable(folder: Path) -> None:
    """safetensors and onnx let only the owner read their weights. The folder follows the umask."""
    for file in [*folder.glob("*.safetensors"), *folder.glob("*.onnx.data")]:
        file.chmod(folder.stat().st_mode & 0o666)


@without_progress_bars()
def load_last_step(origins: Sequence[Origin] | Path, history: History) -> Method:
    """The model after `history`'s last step; before any step, the backbone. `origins` has a place for each step."""
    if not history.steps:
        method = method_named(history.method)
        return method.from_backbone(history.backbone, options_for(method, history.options))
    origins = [ModelFolder(origins)] * len(history.steps) if isinstance(origins, Path) else origins
    return load_files(files_of_last_step(origins, history), history, origins)


def files_of_last_step(origins: Sequence[Origin], history: History) -> Path:
    step = history.steps[-1]
    verify(files := origins[step.step - 1].fetch(step) / step.folder_name, step)
    return files


@without_progress_bars()
def load_files(files: Path, history: History, origins: Sequence[Origin]) -> Method:
    step = history.steps[-1]
    try:
        method = method_named(history.method)
        options = options_for(method, history.options)
    except SettingsError as error:
        raise SettingsError(f"{files.parent / MANIFEST}: {error}") from None
    with with_its_parts(files, history, origins) as whole, damage_errors(files):
        loaded = method.load(whole, history.backbone, history.labels, options)
    loaded.reader.keep_to(WindowLimits(**step.window_limits) if step.window_limits else None)
    if step.nested and isinstance(loaded, Nesting):
        loaded.allow_nesting()
    return loaded


@contextmanager
def damage_errors(files: Path, *, but: tuple[type[Exception], ...] = (ModelError,)) -> Iterator[None]:
    """Given a wrong config, the libraries raise errors of every kind."""
    try:
        yield
    except Exception as error:
        if isinstance(error, but):
            raise
        raise ModelError(f"{files} is damaged: {error}. Restore it from a copy.") from error
