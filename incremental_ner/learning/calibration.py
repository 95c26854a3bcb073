"""An offset for each type's logits, chosen on dev data.

A step's text is as a rule richer in its own types than the text that the model meets in use, and poorer in the old
ones. The model learns those proportions, and finds the new types too often and the old ones too seldom.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from statistics import fmean
from typing import Any

from incremental_ner.core import Document
from incremental_ner.inference import entities_by_text, map_batches
from incremental_ner.methods.capabilities import is_nested

from .validation import Validation

STRIDE = 0.5
MIN_MENTIONS = 10


def calibrate(
    method: Any, dev: Sequence[Document], validation: Validation, *, most: float, **batching: Any
) -> dict[str, float]:
    """Add the offsets with the best `overall_f1` to the model, and return them. The model reads `dev` once.

    A type with few mentions is left alone: silencing it altogether could score best.
    """
    texts = [document.text for document in dev]
    windows = method.reader.windows(texts)
    method.model.eval()
    rescorers = map_batches(method.rescorers, windows, length=lambda window: len(window.token_ids), **batching)

    def score(offsets: Mapping[str, float]) -> float:
        found = entities_by_text(texts, windows, [rescore(offsets) for rescore in rescorers], nested=is_nested(method))
        return validation.metrics(dev, found, method.labels)["overall_f1"]

    gold = Counter(entity.label for document in dev for entity in document.entities)
    mentions = gold | Counter(entity.label for entity in chain(*validation.old_entities))
    offsets = best_offsets([label for label in method.labels[::-1] if mentions[label] >= MIN_MENTIONS], score, most)
    method.add_offsets(offsets)
    return offsets


def best_offsets(labels: Sequence[str], score: Callable[[Mapping[str, float]], float], most: float) -> dict[str, float]:
    """One type after another. An offset's score is averaged with its neighbours', and of equals the smallest wins."""
    reach = int(most / STRIDE)
    offsets: dict[str, float] = {}
    for label in labels:
        scores = [score({**offsets, label: STRIDE * n}) for n in range(-reach - 1, reach + 2)]
        smooth = {n: fmean(scores[n + reach :][:3]) for n in sorted(range(-reach, reach + 1), key=abs)}
        offsets[label] = STRIDE * max(smooth, key=smooth.__getitem__)
    return offsets
