"""An offset for each type's logits, chosen on dev data.

A step's text is as a rule richer in its own types than the text that the model meets in use, and poorer in the old
ones. The model learns those proportions, and finds the new types too often and the old ones too seldom.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from incremental_ner.core import Document
from incremental_ner.inference import map_batches
from incremental_ner.methods.base import Method
from incremental_ner.methods.capabilities import Calibrating, Candidates
from incremental_ner.text import Window

from .selection import Reference

STRIDE = 0.5
MIN_MENTIONS = 10


def calibrate(
    method: Method, dev: Sequence[Document], references: Sequence[Reference], most: float, **batching: Any
) -> dict[str, float]:
    """Give the method its best offsets, and return them. It reads dev once."""
    assert isinstance(method, Calibrating)
    method.model.eval()
    if not (windows := method.reader.windows([document.text for document in dev])):
        return {}
    read = list(zip(windows, map_batches(method.candidates, windows, **batching), strict=True))
    method.add_offsets(offsets := Calibration(dev, read, references, method.labels, most).best_offsets())
    return offsets


def peak(trials: np.ndarray, scores: np.ndarray) -> float:
    """The trial that scores best together with its two neighbours; of equals, the nearest to 0."""
    pairs = zip(trials[1:-1], (scores[:-2] + scores[1:-1] + scores[2:]).round(9), strict=True)
    return float(max(pairs, key=lambda pair: (pair[1], -abs(pair[0])))[0])


class Calibration:
    """The candidates of all windows in one table. Each goes to its likeliest type, as if decoded word by word."""

    def __init__(
        self,
        dev: Sequence[Document],
        read: Sequence[tuple[Window, Candidates]],
        references: Sequence[Reference],
        labels: Sequence[str],
        most: float,
    ) -> None:
        shifts, kinds = [0, *accumulate(len(document.text) for document in dev)], {x: n for n, x in enumerate(labels)}
        places = [
            (w.document, shifts[w.document] + w.offsets[s.first][0], shifts[w.document] + w.offsets[s.last][1], owned)
            for w, candidates in read
            for s, owned in ((span, span.first in w.owned) for span in candidates.spans)
        ]
        margins = np.concatenate([candidates.margins for _, candidates in read])
        kept = np.flatnonzero(margins.max(1) >= -most - STRIDE)  # No offset makes an entity of the others.
        adjacent = np.diff(kept, prepend=-2) == 1
        self.margins, self._sizes = margins[kept], (shifts[-1] + 1, shifts[-1] + 1, len(labels))
        self._continues = np.concatenate([candidates.continues for _, candidates in read])[kept] & adjacent[:, None]
        self._document, self._start, self._end, self._owned = np.array(places, int).reshape(-1, 4)[kept].T
        self._references, self._labels, self._most = [], labels, most
        self._mentions = Counter(e.label for each in references for entities in each.entities for e in entities)
        for reference in references:
            pairs = zip(shifts, reference.entities, strict=False)
            true = [(shift + e.start, shift + e.end, kinds[e.label]) for shift, entities in pairs for e in entities]
            judged = np.array([[label in known for label in labels] for known in reference.annotated])
            self._references.append((np.ravel_multi_index(np.array(true, int).reshape(-1, 3).T, self._sizes), judged))

    def best_offsets(self) -> dict[str, float]:
        """Those with the best mean F1 against the references, for one type after another from the newest.

        A type with few mentions is left alone: silencing it altogether could score best.
        """
        offsets, strides = {}, int(self._most / STRIDE)
        trials = STRIDE * np.arange(-strides - 1, strides + 2)
        for kind, label in reversed(list(enumerate(self._labels))):
            if self._mentions[label] >= MIN_MENTIONS:
                offsets[label] = peak(trials, self.scores(kind, trials))
                self.margins[:, kind] += offsets[label]
        return offsets

    def scores(self, kind: int, trials: np.ndarray) -> np.ndarray:
        """The sum of the F1 against each reference, for each trial offset of one type."""
        others = np.where(np.arange(self.margins.shape[1]) == kind, -np.inf, self.margins)
        rival, best = np.where(others.max(1) >= 0, others.argmax(1), -1), others.max(1).clip(min=0)
        chosen = np.where(self.margins[:, kind] + trials[:, None] >= best, kind, rival)
        found = chosen >= 0
        goes_on = found & (chosen == np.roll(chosen, 1, 1)) & self._continues[np.arange(len(rival)), chosen]
        (trial, first), (_, last) = np.nonzero(found & ~goes_on), np.nonzero(found & ~np.roll(goes_on, -1, 1))
        kinds, scores = chosen[trial, first], np.zeros(len(trials))
        entities = np.ravel_multi_index((self._start[first], self._end[last], kinds), self._sizes)
        for true, judged in self._references:
            counts = self._owned[first] * judged[self._document[first], kinds]
            correct = np.bincount(trial, counts * np.isin(entities, true), len(trials))
            scores += 2 * correct / (np.bincount(trial, counts, len(trials)) + len(true)).clip(min=1)
        return scores
