"""Averaging a step's weights with those that it started from.

A type that the step's text never mentions gets no pseudo labels, and fades. Going part of the way back restores it.
"""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn


def trainable_weights(model: nn.Module) -> dict[str, Tensor]:
    return {name: w.detach().to("cpu", copy=True) for name, w in model.named_parameters() if w.requires_grad}


def average_with(
    model: nn.Module, start: Mapping[str, Tensor], *, shares: Sequence[float], score: Callable[[], float]
) -> float:
    """Give `start` the share of the weights that scores best, the first of equals, and return that share."""
    end = trainable_weights(model)

    def try_share(share: float) -> float:
        _mix(model, start, end, share)
        return score()

    best = max(shares, key=try_share)
    _mix(model, start, end, best)
    return best


@torch.no_grad()
def _mix(model: nn.Module, start: Mapping[str, Tensor], end: Mapping[str, Tensor], share: float) -> None:
    for name, weight in end.items():
        model.get_parameter(name).copy_(weight.lerp(start[name], share))
