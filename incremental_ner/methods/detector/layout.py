"""A batch's windows as one run of words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from incremental_ner.text import Span

ROUND_TO = 64
"""In bfloat16 a CPU compiles its kernels anew for each shape, so batches come in few sizes."""


@dataclass(frozen=True)
class Layout:
    """Each window is followed by an empty word, across which nothing is passed.

    rooms: for each word, how many its window has from there on. starts: where each window begins.
    finds: the checkpoint's own entities, with its own names for them.
    """

    rooms: np.ndarray
    starts: Sequence[int]
    finds: Sequence[Span]


def laid_out(lengths: Sequence[int], finds: Sequence[Sequence[Span]]) -> Layout:
    *starts, words = accumulate((length + 1 for length in lengths), initial=0)
    rooms = np.zeros(words - words % -ROUND_TO, dtype=np.int64)
    rooms[:words] = np.repeat(np.add(starts, lengths), np.add(lengths, 1)) - np.arange(words)
    return Layout(rooms, starts, [moved(s, start) for start, own in zip(starts, finds, strict=True) for s in own])


def moved(span: Span, words: int) -> Span:
    return replace(span, first=span.first + words, last=span.last + words)
