"""Rows of ids as a model's input."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

import numpy as np

CPU_ENCODER_TOKENS = 1024
"""A CPU runs an encoder fastest on about so many tokens at a time."""


def padded(rows: Sequence[Sequence[int]], value: int) -> np.ndarray:
    """On the right: (rows, longest)."""
    present = _present(rows)
    table = np.full(present.shape, value, dtype=np.int64)
    table[present] = np.fromiter(chain.from_iterable(rows), dtype=np.int64)
    return table


def padded_inputs(rows: Sequence[Sequence[int]], pad_id: int) -> dict[str, np.ndarray]:
    return {"input_ids": padded(rows, pad_id), "attention_mask": _present(rows).astype(np.int64)}


def runs_within(lengths: Sequence[int], tokens: int) -> Iterator[slice]:
    """Runs of rows, each as long as it can be with at most so many tokens once it is padded."""
    first = 0
    while first < len(lengths):
        longest = accumulate(lengths[first : first + tokens], max)
        stop = first + max(sum(count * length <= tokens for count, length in enumerate(longest, start=1)), 1)
        yield slice(first, stop)
        first = stop


def _present(rows: Sequence[Sequence[int]]) -> np.ndarray:
    lengths = np.fromiter(map(len, rows), dtype=np.int64)
    return np.arange(lengths.max()) < lengths[:, None]
