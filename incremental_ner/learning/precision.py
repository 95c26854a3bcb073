"""Mixed precision over a frozen backbone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from peft import PeftModel
from torch import nn


@contextmanager
def backbone_in_bfloat16(model: Any) -> Iterator[None]:
    """Round an adapter's frozen matrices once, and put the exact ones back afterwards.

    Autocast rounds them in the same way, but keeps only trainable ones, and so does it again at every call. A model
    without an adapter is left alone, because its checkpoints would hold the rounded weights.
    """
    exact = {weight: weight.data.cpu() for weight in _frozen_matrices(model)}
    try:
        for weight in exact:
            weight.data = weight.data.bfloat16()
        yield
    finally:
        for weight, data in exact.items():
            weight.data = data.to(weight.device)


def _frozen_matrices(model: Any) -> list[torch.Tensor]:
    if not isinstance(model, PeftModel) or not hasattr(model.base_model, "prefix"):
        return []
    head = model.get_output_embeddings()  # It may share its weight with the embeddings, which autocast never rounds.
    return [
        module.weight
        for name, module in model.named_modules()
        if type(module) is nn.Linear and module is not head and model.base_model.prefix not in name
        if module.weight.dtype == torch.float32 and not module.weight.requires_grad
    ]
