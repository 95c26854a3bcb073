"""Which triplet sequences are well-formed."""

from collections.abc import Mapping, Sequence

from .config import END


class TripletGrammar:
    """Allows whole triplets, each with its end at or after its start, none of them twice, and then the end symbol.

    starts, ends, types: the output indices that can fill each slot. limit: the most triplets.
    """

    def __init__(
        self, *, starts: Sequence[int], ends: Sequence[int], types: Sequence[int], order: str, limit: int
    ) -> None:
        self._choices = {"S": starts, "E": ends, "T": types}
        self._order = order
        self.limit = limit
        self._open: dict[str, int] = {}
        self._ended = False
        self.triplets: list[dict[str, int]] = []

    def allowed(self) -> list[int]:
        if self._ended:
            return []
        if not self._open and (len(self.triplets) >= self.limit or not self._completions({})):
            return [END]
        slot = self._order[len(self._open)]
        taken = [triplet[slot] for triplet in self.triplets if self._open.items() <= triplet.items()]
        symbols = [
            symbol
            for symbol in self._options(slot, self._open)
            if symbol not in taken or taken.count(symbol) < self._completions({**self._open, slot: symbol})
        ]
        return symbols if self._open else [END, *symbols]

    def advance(self, symbol: int) -> None:
        if symbol == END:
            self._ended = True
            return
        self._open[self._order[len(self._open)]] = symbol
        if len(self._open) == 3:
            self.triplets.append(self._open)
            self._open = {}

    def _options(self, slot: str, chosen: Mapping[str, int]) -> Sequence[int]:
        if slot in chosen:
            return [chosen[slot]]
        if slot == "E":
            return [end for end in self._choices["E"] if end >= chosen["S"]]
        return self._choices[slot]

    def _completions(self, chosen: Mapping[str, int]) -> int:
        """How many triplets agree with `chosen`, counted only as far as the limit."""
        count = 0
        for start in self._options("S", chosen):
            count += len(self._options("E", {**chosen, "S": start})) * len(self._options("T", chosen))
            if count > self.limit:
                break
        return count


def triplet_limit(*, words: int, max_length: int) -> int:
    """The most triplets for a text: two a word, within the decoder's positions."""
    return min(2 * words, (max_length - 2) // 3)
