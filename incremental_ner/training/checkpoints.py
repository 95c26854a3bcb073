"""Checkpoints that survive a kill, and that resume an adapter exactly."""

import json
import shutil
from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import nn

_TRAINABLE = "trainable.safetensors"


def discard_unfinished_checkpoints(folder: Path) -> None:
    """Delete what a kill left half written. `Trainer` writes a checkpoint's trainer_state.json last."""
    for checkpoint in folder.glob("checkpoint-*"):
        try:
            json.loads((checkpoint / "trainer_state.json").read_bytes())
        except (FileNotFoundError, ValueError):
            shutil.rmtree(checkpoint)


def save_trainable(model: nn.Module, checkpoint: Path) -> None:
    """A saved adapter may fold away what trains it, as a prefix's network is. Resuming needs those weights."""
    weights = {name: weight.detach().cpu() for name, weight in model.named_parameters() if weight.requires_grad}
    checkpoint.mkdir(parents=True, exist_ok=True)
    save_file(weights, checkpoint / _TRAINABLE)


def load_trainable(model: nn.Module, checkpoint: Path) -> None:
    if (checkpoint / _TRAINABLE).exists():
        model.load_state_dict(load_file(checkpoint / _TRAINABLE), strict=False)
