"""The likeliest tags of a whole window, among those in which every entity has a beginning.

Word by word, a model that doubts between two types reads `World Cup` as one word of each, and both are wrong.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import inf, log

from .tags import OUTSIDE


def best_path(probabilities: Sequence[Sequence[float]], beginnings: Mapping[int, int]) -> list[int]:
    """A row for each word (Viterbi). A row that is in `beginnings` may follow only itself or its beginning."""
    rows = [word.index(max(word)) for word in probabilities]
    if all(row not in beginnings or before in (row, beginnings[row]) for before, row in pairwise([OUTSIDE, *rows])):
        return rows
    every = range(len(probabilities[0]))
    totals = [0.0 if row == OUTSIDE else -inf for row in every]
    trail = []
    for word in probabilities:
        sources = [max(every, key=totals.__getitem__)] * len(every)
        for row, beginning in beginnings.items():
            sources[row] = max(beginning, row, key=totals.__getitem__)
        totals = [totals[source] + log(max(p, 1e-30)) for source, p in zip(sources, word, strict=True)]
        trail.append(sources)
    rows = [max(every, key=totals.__getitem__)]
    for sources in trail[:0:-1]:
        rows.append(sources[rows[-1]])
    return rows[::-1]
