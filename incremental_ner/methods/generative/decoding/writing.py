"""A batch's outputs as they are written. All of it stays on the model's device until the batch is done."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from incremental_ner.text import Distribution

NOT_OFFERED = -1.0


class Dropping(NamedTuple):
    """Takes rows that have ended out of a batch, by moving its last rows into their places."""

    sources: Tensor
    targets: Tensor
    left: int

    @classmethod
    def of(cls, ended: Sequence[bool], device: torch.device) -> "Dropping":
        left = len(ended) - sum(ended)
        movers, holes = [n for n in range(left, len(ended)) if not ended[n]], [n for n in range(left) if ended[n]]
        sources, targets = torch.tensor([movers, holes], dtype=torch.long, device=device)
        return cls(sources, targets, left)

    def __call__(self, rows: Tensor) -> Tensor:
        """It changes `rows`."""
        rows[self.targets] = rows[self.sources]
        return rows[: self.left]


class Masks(Protocol):
    """A grammar for a whole batch, in tensors. A row chooses among columns, each of which stands for a symbol.

    symbols: (rows, columns). end: the column of the end symbol.
    """

    symbols: Tensor
    end: int

    def offered(self) -> Tensor:
        """(rows, columns): what may come next, with no symbol twice. It means nothing in a row that has ended."""

    def choose(self, probabilities: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's column, and the probability of what says against it that there is no entity: both (rows, 1)."""

    def advance(self, columns: Tensor) -> None: ...

    def drop(self, dropping: Dropping) -> None: ...


@dataclass(frozen=True)
class Decoded:
    """One output. For each symbol:

    chances: its probability. endings: that of no entity in its place, or `NOT_OFFERED` where there had to be one.
    distributions: over all the symbols that were allowed there. Only a teacher asks for them.
    """

    symbols: Sequence[int]
    chances: Sequence[float]
    endings: Sequence[float]
    distributions: Sequence[Distribution] = ()

    def confidence(self, positions: range) -> float:
        """The probability of the least likely symbol at `positions` (GenCNER, eq. 8)."""
        return min(self.chances[positions.start : positions.stop])


class Writing:
    """`ended` is (rows, 1), for the rows that have not been dropped."""

    def __init__(self, masks: Masks, *, distributions: bool = False) -> None:
        self._masks, self._distributions, (self._count, width) = masks, distributions, masks.symbols.shape
        self._rows = torch.arange(self._count, device=masks.symbols.device)[:, None]
        self._only_end = torch.arange(width, device=masks.symbols.device) == masks.end
        self.ended = torch.zeros_like(self._rows, dtype=torch.bool)
        self._records: list[Tensor] = []

    def write(self, scores: Tensor) -> Tensor:
        """Take each row's next column, (rows, 1), by its logits, (rows, columns). A row that has ended ends again."""
        masks = self._masks
        offered = torch.where(self.ended, self._only_end, masks.offered())
        probabilities = scores.float().masked_fill(~offered, -torch.inf).softmax(1)
        columns, ending = masks.choose(probabilities)
        record = [
            self._rows.masked_fill(self.ended, self._count),
            masks.symbols.gather(1, columns),
            probabilities.gather(1, columns),
            ending.where(offered[:, masks.end, None], NOT_OFFERED),
        ]
        if self._distributions:
            record += [masks.symbols, probabilities.where(offered, NOT_OFFERED)]
        self._records.append(torch.cat(record, dim=1))  # float32 holds whole numbers up to 16 million.
        self.ended = columns == masks.end
        masks.advance(columns)
        return columns

    def drop(self, dropping: Dropping) -> None:
        self._rows, self.ended = dropping(self._rows), dropping(self.ended)
        self._masks.drop(dropping)

    def outputs(self) -> list[Decoded]:
        """In the rows' first order. This is the one copy of a batch's results to the host."""
        records = torch.cat(self._records).cpu().numpy()
        records = records[np.argsort(records[:, 0], kind="stable")]
        edges = np.searchsorted(records[:, 0], np.arange(self._count + 1)).tolist()
        records = records[: edges[-1]]
        symbols, chances, endings = records[:, 1].astype(int).tolist(), records[:, 2].tolist(), records[:, 3].tolist()
        spread = _distributions(*np.split(records[:, 4:], 2, axis=1)) if self._distributions else []
        return [Decoded(symbols[a:b], chances[a:b], endings[a:b], spread[a:b]) for a, b in pairwise(edges)]


def _distributions(symbols: np.ndarray, probabilities: np.ndarray) -> list[dict[int, float]]:
    offered = probabilities != NOT_OFFERED
    pairs = list(zip(symbols[offered].astype(int).tolist(), probabilities[offered].tolist(), strict=True))
    return [dict(pairs[a:b]) for a, b in pairwise([0, *offered.sum(1).cumsum().tolist()])]
