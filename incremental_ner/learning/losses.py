"""A batch of examples as tensors, and its loss (DPI, eq. 11; GenCNER, eq. 12).

A term takes log_probs: (batch, positions, classes), and weights: (batch, positions), zero where a position does not
count. It returns the batch's mean of its rows' weighted sums, so accumulating batches equals joining them.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from incremental_ner.methods.targets import IGNORE
from incremental_ner.methods.tensors import pad

from .arguments import IncrementalTrainingArguments
from .examples import Example


def supervision(examples: Sequence[Example]) -> dict[str, Tensor]:
    """What the loss needs beside the logits. Each tensor starts with (batch, positions)."""
    labels = pad([example.target.labels for example in examples], IGNORE)
    width = max((len(soft) for example in examples for soft in example.soft_labels.values()), default=1)
    pseudo, classes = torch.zeros_like(labels, dtype=torch.bool), labels.new_zeros(*labels.shape, width)
    probabilities = torch.zeros(classes.shape)
    for row, example in enumerate(examples):
        pseudo[row, [position for _, positions in example.target.pseudo for position in positions]] = True
        soft = example.soft_labels
        if cells := [(n, slot, *pair) for n in soft for slot, pair in enumerate(soft[n].items())]:
            positions, slots, symbols, shares = map(torch.tensor, zip(*cells, strict=True))
            classes[row, positions, slots], probabilities[row, positions, slots] = symbols, shares.float()
    batch = {"labels": labels, "pseudo": pseudo, "teacher_classes": classes, "teacher_probabilities": probabilities}
    if any(example.background for example in examples):
        batch["background"] = torch.tensor([[example.background] for example in examples]).expand_as(labels)
    if examples[0].target.outputs is not None:
        batch["outputs"] = pad([example.target.outputs or [] for example in examples], 0)
    if all(example.target.allowed is not None for example in examples):
        rows = [example.target.allowed or [] for example in examples]
        width = max(len(symbols) for row in rows for symbols in row)
        batch["allowed"] = labels.new_zeros(*labels.shape, width)
        for row, allowed in enumerate(rows):  # Padded with repeats, which allow nothing more.
            batch["allowed"][row, : len(allowed)] = torch.tensor([s + s[:1] * (width - len(s)) for s in allowed])
    return batch


def loss_terms(
    logits: Tensor,
    batch: Mapping[str, Any],
    arguments: IncrementalTrainingArguments,
    *,
    has_teacher: bool,
    mean_length: float,
) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss, and each of its terms before weighting. `mean_length` is that of the step's targets."""
    allowed = None
    if "outputs" in batch:  # Its positions differ only in the classes that they allow, so those always count.
        logits = logits.take_along_dim(batch["outputs"][..., None], dim=1)
    if "allowed" in batch and (arguments.constrained_loss or "outputs" in batch):
        logits, batch = _without_unused_classes(logits, batch)
        allowed = torch.zeros_like(logits, dtype=torch.bool).scatter_(-1, batch["allowed"], True)
    log_probs = log_probabilities(logits, allowed=allowed)

    labels = batch["labels"]
    trust = trust_in(log_probs, labels=labels).where(batch["background"], 1.0) if "background" in batch else 1.0

    def weights(mask: Tensor) -> Tensor:
        return trust * position_weights(mask, length=mean_length if arguments.loss_average == "token" else None)

    real = labels != IGNORE
    distilled = batch["teacher_probabilities"].sum(-1) > 0 if has_teacher else torch.zeros_like(real)
    pseudo = batch["pseudo"] & ~distilled if has_teacher else torch.zeros_like(real)
    terms = {"gold_loss": cross_entropy(log_probs, labels=labels, weights=weights(real & ~pseudo & ~distilled))}
    loss = terms["gold_loss"] * (arguments.gold_weight if has_teacher else 1.0)
    if has_teacher and arguments.distillation:
        terms["distillation_loss"] = distillation(
            log_probs,
            classes=batch["teacher_classes"],
            probabilities=batch["teacher_probabilities"],
            weights=weights(distilled),
            temperature=arguments.distillation_temperature,
        )
        loss = loss + arguments.distillation_weight * terms["distillation_loss"]
    elif has_teacher:
        terms["pseudo_loss"] = cross_entropy(log_probs, labels=labels, weights=weights(pseudo))
        loss = loss + arguments.distillation_weight * terms["pseudo_loss"]
    if arguments.self_entropy:
        terms["self_entropy_loss"] = self_entropy(log_probs, weights=weights(real))
        loss = loss + arguments.self_entropy_weight * terms["self_entropy_loss"]
    return loss, terms


def _without_unused_classes(logits: Tensor, batch: Mapping[str, Any]) -> tuple[Tensor, dict[str, Any]]:
    """Keep the classes that the batch names, numbered anew: a few hundred of a vocabulary's 32,000."""
    numbered = {name: batch[name] for name in ("allowed", "labels", "teacher_classes") if name in batch}
    used = torch.cat([classes.flatten() for classes in numbered.values()]).clamp(min=0).unique()
    renumbered = {name: torch.searchsorted(used, old).where(old != IGNORE, IGNORE) for name, old in numbered.items()}
    return logits[..., used], {**batch, **renumbered}


def log_probabilities(logits: Tensor, *, allowed: Tensor | None = None) -> Tensor:
    """The log-softmax in float32, over the classes where `allowed`, which has the logits' shape, is true."""
    logits = logits.float()
    if allowed is not None:
        logits = logits.masked_fill(~allowed, -1e9)
    return logits.clamp(min=-1e9).log_softmax(-1)


def position_weights(mask: Tensor, *, length: float | None) -> Tensor:
    """1 / `length` where `mask` is true; or with no length, 1 / the row's own count (GenCNER's 1/L and 1/G)."""
    return mask / (mask.sum(-1, keepdim=True).clamp(min=1) if length is None else length)


def trust_in(log_probs: Tensor, *, labels: Tensor) -> Tensor:
    """The weight of a label that is only assumed: the model's own probability of it.

    That bounds the loss, so a true mention in unlabelled text, of which the labelled data makes it sure, escapes.
    """
    return log_probs.detach().gather(-1, labels.clamp(min=0)[..., None])[..., 0].exp()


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
