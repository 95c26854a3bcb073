"""The likeliest tags of a whole window, among those in which every entity has a beginning.

Word by word, a model that doubts between two types reads `World Cup` as one word of each, and both are wrong.
"""

from collections.abc import Mapping

import numpy as np

from .tags import OUTSIDE


def best_path(probabilities: np.ndarray, beginnings: Mapping[int, int]) -> np.ndarray:
    """A row for each word (Viterbi). A row that is in `beginnings` may follow only itself or its beginning."""
    rows = probabilities.argmax(1)
    if not beginnings or not rows.any():
        return rows
    every = np.arange(probabilities.shape[1])
    begins = every.copy()
    begins[list(beginnings)] = list(beginnings.values())
    bound, before = begins != every, np.concatenate([[OUTSIDE], rows[:-1]])
    if (~bound[rows] | (before == rows) | (before == begins[rows])).all():
        return rows
    totals, trail = np.where(every == OUTSIDE, 0.0, -np.inf), np.empty(probabilities.shape, dtype=int)
    for word, logs in enumerate(np.log(probabilities.clip(min=1e-30), dtype=float)):
        trail[word] = np.where(bound, np.where(totals[begins] >= totals, begins, every), totals.argmax())
        totals = totals[trail[word]] + logs
    rows[-1] = totals.argmax()
    for word in range(len(rows) - 1, 0, -1):
        rows[word - 1] = trail[word, rows[word]]
    return rows
