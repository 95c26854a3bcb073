"""A grammar's allowed symbols, and distributions over them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Protocol

import torch
from torch import Tensor

from incremental_ner.text import Distribution


class Grammar(Protocol):
    """The well-formed continuations of one output."""

    def allowed(self) -> list[int]:
        """The symbols that may come next; none once the output has ended."""

    def advance(self, symbol: int) -> None:
        """Take one of the allowed symbols."""


@dataclass
class Decoded:
    """One output, and for each symbol the distribution over the symbols that were allowed in its place."""

    symbols: list[int] = field(default_factory=list)
    distributions: list[Distribution] = field(default_factory=list)

    def confidence(self, positions: range) -> float:
        """The probability of the least likely symbol at `positions` (GenCNER, eq. 8)."""
        return min(self.distributions[position][self.symbols[position]] for position in positions)


def likeliest(distribution: Distribution) -> int:
    return max(distribution, key=distribution.__getitem__)


def allowed_along(grammar: Grammar, symbols: Sequence[int]) -> list[list[int]]:
    """Walk `grammar` through `symbols`, and return what it allowed in the place of each."""
    allowed = []
    for symbol in symbols:
        allowed.append(grammar.allowed())
        grammar.advance(symbol)
    return allowed


def as_pairs(allowed: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """The row of each allowed symbol, and the symbol: both (pairs,)."""
    rows = torch.repeat_interleave(torch.tensor([len(symbols) for symbols in allowed], device=device))
    return rows, torch.tensor(list(chain(*allowed)), device=device)


def distributions_over(scores: Tensor, allowed: Sequence[Sequence[int]]) -> list[dict[int, float]]:
    """Each row's softmax over its allowed symbols. scores: (pairs,), in the order of `as_pairs`."""
    counts = [len(symbols) for symbols in allowed]
    used = torch.arange(max(counts)) < torch.tensor(counts)[:, None]
    probabilities = torch.full(used.shape, -torch.inf).masked_scatter(used, scores.float().cpu()).softmax(-1)
    values = iter(probabilities[used].tolist())
    return [{symbol: next(values) for symbol in symbols} for symbols in allowed]
