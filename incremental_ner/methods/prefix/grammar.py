"""Which bracketed outputs are well-formed, and which words of the source they name."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...data.windows import Span, Window

Tokens = tuple[int, ...]
Brackets = Mapping[Tokens, Mapping[str, Tokens]]
"""What can stand before a mention, and for each such opening, what stands after the mention for each type."""


class _Reading(NamedTuple):
    """One way to read the output so far. A mention may stand at several places, and may itself hold a bracket."""

    found: tuple[tuple[Span, range], ...]  # The finished entities, and their positions in the output.
    cursor: int  # The first word at which a further mention may start.
    began: int = 0  # The position at which the open entity began.
    opening: Tokens = ()
    owed: Tokens = ()  # The rest of the opening, or of the closing.
    first: int = -1  # The open mention's first word.
    token: int = -1  # The source token that would continue the open mention.
    closing: Span | None = None


class BracketGrammar:
    """Allows bracketed entities whose mentions copy whole words, each after the one before, and then the end.

    Where a mention stands more than once in the rest of the source, it means the first.
    """

    def __init__(self, window: Window, brackets: Brackets, *, end: int, cursor: int = 0) -> None:
        self._source = window.token_ids
        self._starts = window.token_starts
        self._word_ending_at = {position: word for word, position in enumerate(self._starts[1:])}
        self._brackets = brackets
        self._end = end
        self._length = 0
        self._readings = [_Reading((), cursor)]
        self._moves = self._all_moves()

    def allowed(self) -> list[int]:
        return list(self._moves)

    def advance(self, symbol: int) -> None:
        self._readings = self._moves[symbol]
        self._length += 1
        self._moves = {} if symbol == self._end else self._all_moves()

    @property
    def found(self) -> tuple[tuple[Span, range], ...]:
        """The finished entities, and their positions in the output."""
        return self._readings[0].found

    def _all_moves(self) -> dict[int, list[_Reading]]:
        moves: dict[int, list[_Reading]] = {}
        seen = set()
        earliest = len(self._starts)
        for reading in self._readings:
            if not reading.opening:
                if reading.cursor >= earliest:
                    continue  # An earlier reading can do whatever this one can.
                earliest = reading.cursor
            for symbol, following in self._moves_from(reading):
                state = (symbol, following.opening, following.owed, following.token, following.closing)
                if (key := (*state, following.cursor if following.first < 0 else None)) not in seen:
                    seen.add(key)
                    moves.setdefault(symbol, []).append(following)
        return moves

    def _moves_from(self, reading: _Reading) -> Iterator[tuple[int, _Reading]]:
        words = len(self._starts) - 1
        if reading.owed:
            yield self._pay(reading)
        elif not reading.opening:
            yield self._end, reading
            for opening in self._brackets if reading.cursor < words else ():
                yield self._pay(reading._replace(began=self._length, opening=opening, owed=opening))
        elif reading.first < 0:
            for word in range(reading.cursor, words):
                yield self._source[self._starts[word]], reading._replace(first=word, token=self._starts[word] + 1)
        else:
            if (last := self._word_ending_at.get(reading.token)) is not None:
                for label, closing in self._brackets[reading.opening].items():
                    yield self._pay(reading._replace(owed=closing, closing=Span(reading.first, last, label)))
            if reading.token < len(self._source):
                yield self._source[reading.token], reading._replace(token=reading.token + 1)

    def _pay(self, reading: _Reading) -> tuple[int, _Reading]:
        symbol, owed, span = reading.owed[0], reading.owed[1:], reading.closing
        if span is not None and not owed:
            return symbol, _Reading((*reading.found, (span, range(reading.began, self._length + 1))), span.last + 1)
        return symbol, reading._replace(owed=owed)
