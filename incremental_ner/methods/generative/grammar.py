"""The grammar of one output, along which a target is written. `decoding` has its counterpart for a batch."""

from collections.abc import Sequence
from typing import Protocol


class Grammar(Protocol):
    def allowed(self) -> list[int]:
        """The symbols that may come next; none once the output has ended."""

    def advance(self, symbol: int) -> None:
        """Take one of the allowed symbols."""


def allowed_along(grammar: Grammar, symbols: Sequence[int]) -> list[list[int]]:
    """Walk `grammar` through `symbols`, and return what it allowed in the place of each."""
    allowed = []
    for symbol in symbols:
        allowed.append(grammar.allowed())
        grammar.advance(symbol)
    return allowed
