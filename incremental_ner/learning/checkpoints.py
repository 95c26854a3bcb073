"""Checkpoints that survive a kill, and that restore a model or an adapter exactly."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import nn
from transformers import PreTrainedModel, TrainerCallback

_TRAINABLE = "trainable.safetensors"


class TimedCheckpoints(TrainerCallback):
    """Saves as often as costs a fiftieth of the time, and first after `least` seconds."""

    least = 20.0

    def on_train_begin(self, *arguments: Any, **keywords: Any) -> None:
        self._stepped = time.monotonic()
        self._due = self._stepped + self.least

    def on_step_end(self, args: Any, state: Any, control: Any, **keywords: Any) -> None:
        self._stepped = time.monotonic()
        control.should_save = control.should_save or (
            self._stepped >= self._due and state.global_step < state.max_steps
        )

    def on_save(self, *arguments: Any, **keywords: Any) -> None:
        now = time.monotonic()
        self._due = now + max(self.least, min(50 * (now - self._stepped), 600))


def discard_unfinished_checkpoints(folder: Path) -> None:
    """Delete what a kill left half written. `Trainer` writes a checkpoint's trainer_state.json last."""
    for checkpoint in folder.glob("checkpoint-*"):
        try:
            json.loads((checkpoint / "trainer_state.json").read_bytes())
        except (FileNotFoundError, ValueError):
            shutil.rmtree(checkpoint)


@contextmanager
def under_own_names(model: Any) -> Iterator[None]:
    """Have `Trainer` save the weights under the names that they have in memory, the only ones that it loads.

    By default a model goes back to the names in its backbone's file, such as BERT's `LayerNorm.gamma`.
    """
    if isinstance(model, PreTrainedModel):
        model.save_pretrained = partial(model.save_pretrained, save_original_format=False)
    try:
        yield
    finally:
        vars(model).pop("save_pretrained", None)


def save_trainable(model: nn.Module, checkpoint: Path) -> None:
    """A saved adapter may fold away what trains it, as a prefix's network is. Resuming needs those weights."""
    weights = {name: weight.detach().cpu() for name, weight in model.named_parameters() if weight.requires_grad}
    checkpoint.mkdir(parents=True, exist_ok=True)
    save_file(weights, checkpoint / _TRAINABLE)


def load_trainable(model: nn.Module, checkpoint: Path) -> None:
    if (checkpoint / _TRAINABLE).exists():
        model.load_state_dict(load_file(checkpoint / _TRAINABLE), strict=False)
