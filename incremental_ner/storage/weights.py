"""A `Method` as a step's files, and back."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from transformers.utils.logging import set_tqdm_hook

from incremental_ner.core import ModelError, SettingsError
from incremental_ner.core.errors import IncrementalNERError
from incremental_ner.core.files import write_errors
from incremental_ner.methods.base import Method, options_for
from incremental_ner.methods.capabilities import Nesting, is_nested
from incremental_ner.methods.reader import WindowLimits
from incremental_ner.methods.registry import method_named

from .folder import pending_step, place_step
from .history import MANIFEST, History, Step
from .integrity import verify, weight_hashes


@contextmanager
def without_progress_bars() -> Iterator[None]:
    """Those of transformers, for reading and writing weights. A download's are the Hub client's, and stay."""
    callers = set_tqdm_hook(lambda bar, arguments, keywords: bar(*arguments, **{**keywords, "disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(callers)


def add_step(folder: Path, history: History, method: Method, training: dict[str, Any]) -> History:
    """Save `method` as the step after `history`'s last."""
    with pending_step(folder) as pending:
        history = write_step(pending, history, method, training)
        place_step(folder, pending, history)
    return history


@without_progress_bars()
def write_step(pending: Path, history: History, method: Method, training: dict[str, Any]) -> History:
    """Write `method`'s files, and return the history that ends with them."""
    with write_errors(pending.parent):
        method.save(pending)
    for file in pending.glob("*.safetensors"):  # safetensors lets only the owner read; the folder follows the umask.
        file.chmod(pending.stat().st_mode & 0o666)
    weights = weight_hashes(pending)
    parent = history.steps[-1].id if history.steps else None
    labels = list(method.labels[len(history.labels) :])
    step = Step(
        step=len(history.steps) + 1,
        id=hashlib.sha256(json.dumps([parent, labels, weights]).encode()).hexdigest()[:16],
        parent=parent,
        labels=labels,
        nested=is_nested(method),
        weights=weights,
        training=training,
        files=sorted(path.name for path in pending.iterdir() if path.is_file()),
        reach=method.reader.limits and asdict(method.reader.limits),  # type: ignore[arg-type]
        date=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    return replace(history, steps=(*history.steps, step))


@without_progress_bars()
def load_last_step(folder: Path, history: History) -> Method:
    """The model after `history`'s last step; before any step, the backbone."""
    if not history.steps:
        method = method_named(history.method)
        return method.from_backbone(history.backbone, options_for(method, history.options))
    verify(files := folder / history.steps[-1].folder_name, history.steps[-1])
    return load_files(files, history)


@without_progress_bars()
def load_files(files: Path, history: History) -> Method:
    step = history.steps[-1]
    try:
        method = method_named(history.method)
        options = options_for(method, history.options)
    except SettingsError as error:
        raise SettingsError(f"{files.parent / MANIFEST}: {error}") from None
    try:
        loaded = method.load(files, history.backbone, history.labels, options)
    except Exception as error:  # Given a wrong config, the libraries raise errors of every kind.
        if isinstance(error, IncrementalNERError) and not isinstance(error, ValueError):
            raise
        raise ModelError(f"{files} is damaged: {error}. Restore it from a copy.") from error
    loaded.reader.keep_to(None if step.reach is None else WindowLimits(**step.reach))
    if step.nested and isinstance(loaded, Nesting):
        loaded.allow_nesting()
    return loaded
