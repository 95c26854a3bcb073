"""The unlabelled texts from which a fine-tuned method learns that its new types are absent."""

from collections.abc import Sequence
from typing import Any

import torch

from incremental_ner.inference import predict_windows
from incremental_ner.methods.base import Method
from incremental_ner.methods.capabilities import Generating
from incremental_ner.methods.rarity import LABELLED, SURE_FROM, spared_among

from .examples import Example

SURE_FROM_WHEN_GENERATED = 0.8
"""A generator's logits level off, so its false finds come nearer to its true ones than another method's do."""


def negatives_among(examples: Sequence[Example], method: Method, labels: Sequence[str], **batching: Any) -> list[int]:
    """The numbers of the background examples in which the model now finds these types, and probably wrongly."""
    own = [number for number, example in enumerate(examples) if not example.rehearsed][:LABELLED]
    numbers = [*own, *(number for number, example in enumerate(examples) if example.background)]
    predicted = predict_windows(method, [examples[number].target.window for number in numbers], **batching)
    false, true = set[int](), set[int]()
    sure_from = SURE_FROM_WHEN_GENERATED if isinstance(method, Generating) else SURE_FROM
    for label in labels:
        each = ((number, span) for number, spans in zip(numbers, predicted, strict=True) for span in spans)
        finds = sorted(((_logit(span.score), number) for number, span in each if span.label == label), reverse=True)
        found = [find for find in finds if examples[find[1]].background]
        labelled = [logit for logit, number in finds if not examples[number].background]
        spared = spared_among([logit for logit, _ in found], labelled, sure_from=sure_from)
        true.update(number for _, number in found[:spared])
        false.update(number for _, number in found[spared:])
    return sorted(false - true)


def _logit(score: float) -> float:
    return torch.tensor(score, dtype=torch.float64).logit(1e-7).item()
