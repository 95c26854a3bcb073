"""The loss terms, as pure functions of tensors.

Each takes log_probs: (batch, positions, classes), and weights: (batch, positions), zero where a position does not
count. Each returns the batch's mean of its rows' weighted sums, so accumulating batches equals joining them.
"""

import torch
from torch import Tensor


def log_probabilities(logits: Tensor, *, allowed: Tensor | None = None) -> Tensor:
    """The log-softmax in float32, over the classes where `allowed`, which has the logits' shape, is true."""
    logits = logits.float()
    if allowed is not None:
        logits = logits.masked_fill(~allowed, -1e9)
    return logits.clamp(min=-1e9).log_softmax(-1)


def position_weights(mask: Tensor, *, length: float | None) -> Tensor:
    """1 / `length` where `mask` is true; or with no length, 1 / the row's own count (GenCNER's 1/L and 1/G)."""
    return mask / (mask.sum(-1, keepdim=True).clamp(min=1) if length is None else length)


def cross_entropy(log_probs: Tensor, *, labels: Tensor, weights: Tensor) -> Tensor:
    """DPI's eq. 10, GenCNER's eq. 11. labels: (batch, positions)."""
    return _reduce(-log_probs.gather(-1, labels.clamp(min=0)[..., None])[..., 0], weights)


def distillation(
    log_probs: Tensor, *, classes: Tensor, probabilities: Tensor, weights: Tensor, temperature: float = 1.0
) -> Tensor:
    """KL(teacher || student) (GenCNER, eq. 10).

    classes, probabilities: (batch, positions, k), the teacher's. Any class not listed has probability 0.
    temperature: softens both. The loss is multiplied by its square, which keeps the gradients' size.
    """
    if temperature != 1:
        log_probs = (log_probs / temperature).log_softmax(-1)
        probabilities = torch.nn.functional.normalize(probabilities ** (1 / temperature), p=1, dim=-1)
    divergence = torch.xlogy(probabilities, probabilities) - probabilities * log_probs.gather(-1, classes)
    return temperature**2 * _reduce(divergence.sum(-1), weights)


def self_entropy(log_probs: Tensor, *, weights: Tensor) -> Tensor:
    """The entropy of the predicted distributions (DPI, eq. 9)."""
    return _reduce(-(log_probs.exp() * log_probs).sum(-1), weights)


def _reduce(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum(-1).mean()
