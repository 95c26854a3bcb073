"""Rows of ids as a model's input."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

CPU_ENCODER_TOKENS = 1024
"""A CPU runs an encoder fastest on about so many tokens at a time."""
PADDING_SHARE = 0.04
"""Of those. More padding costs more than another pass, as when a server's few texts differ in length."""


def padded(rows: Sequence[Sequence[int]], value: int) -> np.ndarray:
    """On the right: (rows, longest)."""
    present = _present(rows)
    table = np.full(present.shape, value, dtype=np.int64)
    table[present] = np.fromiter(chain.from_iterable(rows), dtype=np.int64)
    return table


def padded_inputs(rows: Sequence[Sequence[int]], pad_id: int) -> dict[str, np.ndarray]:
    return {"input_ids": padded(rows, pad_id), "attention_mask": _present(rows).astype(np.int64)}


def runs_within(lengths: Sequence[int], tokens: int) -> Iterator[slice]:
    """Runs of rows, each of at most so many tokens once it is padded, and with little padding."""
    first = longest = total = 0
    for row, length in enumerate(lengths):
        longest, total = max(longest, length), total + length
        padded_size = longest * (row - first + 1)
        if row > first and (padded_size > tokens or padded_size - total > PADDING_SHARE * tokens):
            yield slice(first, row)
            first, longest, total = row, length, length
    if lengths:
        yield slice(first, len(lengths))


def _present(rows: Sequence[Sequence[int]]) -> np.ndarray:
    lengths = np.fromiter(map(len, rows), dtype=np.int64)
    return np.arange(lengths.max()) < lengths[:, None]
