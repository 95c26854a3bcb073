"""A `Method` as a step's files, and back."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from transformers.utils.logging import set_tqdm_hook

from incremental_ner.core import IncrementalNERError, ModelError, SettingsError
from incremental_ner.core.files import write_errors
from incremental_ner.methods.base import Method, options_for
from incremental_ner.methods.capabilities import Nesting, is_nested
from incremental_ner.methods.reader import WindowLimits
from incremental_ner.methods.registry import method_named

from .folder import Origin, pending_step, place_step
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
    readable(pending)
    limits = method.reader.limits
    content: dict[str, Any] = {
        "parent": history.steps[-1].id if history.steps else None,
        "labels": list(method.labels[len(history.labels) :]),
        "nested": is_nested(method),
        "files": {path.name: file_hash(path) for path in sorted(pending.iterdir()) if path.is_file()},
        "window_limits": limits and asdict(limits),
    }
    digest = hashlib.sha256(json.dumps([history.method, history.options, content], sort_keys=True).encode())
    date = datetime.now(UTC).isoformat(timespec="seconds")
    step = Step(len(history.steps) + 1, digest.hexdigest()[:16], **content, training=training, date=date)
    return history.followed_by(step)


def readable(folder: Path) -> None:
    """safetensors lets only the owner read its files. The folder follows the umask."""
    for file in folder.glob("*.safetensors"):
        file.chmod(folder.stat().st_mode & 0o666)


@without_progress_bars()
def load_last_step(origin: Origin | Path, history: History) -> Method:
    """The model after `history`'s last step; before any step, the backbone."""
    if not history.steps:
        method = method_named(history.method)
        return method.from_backbone(history.backbone, options_for(method, history.options))
    folder = origin if isinstance(origin, Path) else origin.fetch(history.steps[-1])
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
    loaded.reader.keep_to(WindowLimits(**step.window_limits) if step.window_limits else None)
    if step.nested and isinstance(loaded, Nesting):
        loaded.allow_nesting()
    return loaded
