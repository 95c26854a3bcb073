"""Which bracketed outputs are well-formed."""

from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from incremental_ner.text import Span, Window

from ...tokens import Tokens

Brackets = Mapping[Tokens, Mapping[str, Tokens]]
"""What can stand before a mention, and for each such opening, what stands after the mention for each type."""


class _Reading(NamedTuple):
    """One way to read the output so far. A mention may stand at several places, and may itself hold a bracket."""

    cursor: int  # The word after the last outer entity: the first at which a further one may start.
    previous: tuple[int, int] | None = None  # The last entity's words, if inner entities are allowed.
    opening: Tokens = ()
    inner: bool = False
    owed: Tokens = ()  # The rest of the opening, or of the closing.
    first: int = -1  # The open mention's first word.
    token: int = -1  # The source token that would continue the open mention.
    closing: Span | None = None


class BracketGrammar:
    """Allows bracketed entities whose mentions copy whole words, each after the one before, and then the end.

    An entity in `inner` brackets lies inside the last outer one. It starts after the entity before it, or starts
    with it and is shorter.

    With `late_end`, the end comes after an outer opening, in the place of a mention. The words that can start
    one are then allowed in the order of the text.
    """

    def __init__(self, window: Window, outer: Brackets, inner: Brackets, end: int, late_end: bool) -> None:
        self._words, self._source, self._starts = window.tokens, window.token_ids, window.token_starts
        self._word_ending_at = {position: word for word, position in enumerate(self._starts[1:])}
        self._brackets = {False: outer, True: inner}
        self._end, self._late_end = end, late_end
        self._readings = [_Reading(0)]
        self._moves = self._all_moves()

    def allowed(self) -> list[int]:
        return list(self._moves)

    def advance(self, symbol: int) -> None:
        self._readings = self._moves[symbol]
        self._moves = {} if symbol == self._end else self._all_moves()

    def _all_moves(self) -> dict[int, list[_Reading]]:
        moves: dict[int, list[_Reading]] = {}
        seen = set()
        earliest: dict[Hashable, int] = {}
        for reading in self._readings:
            if not reading.opening:
                if reading.cursor >= earliest.get(room := self._room_inside(reading), len(self._starts)):
                    continue  # An earlier reading can do whatever this one can.
                earliest[room] = reading.cursor
            for symbol, following in self._moves_from(reading):
                state = (symbol, following.opening, following.owed, following.token, following.closing)
                place = (following.cursor, following.previous) if following.first < 0 or following.inner else None
                first = following.first if self._brackets[True] else None  # It bounds the inner entities to come.
                if (key := (*state, following.inner, place, first)) not in seen:
                    seen.add(key)
                    moves.setdefault(symbol, []).append(following)
        return moves

    def _room_inside(self, reading: _Reading) -> Hashable:
        if reading.previous is None:
            return None
        first, last = reading.previous
        return self._words[first : reading.cursor], last - first

    def _first_words(self, reading: _Reading, *, inner: bool) -> range:
        if not inner:
            return range(reading.cursor, len(self._words))
        first, last = reading.previous or (reading.cursor, reading.cursor)
        return range(first + (first == last), reading.cursor)

    def _token_limit(self, reading: _Reading) -> int:
        """The source position at which the open mention must have ended."""
        if not reading.inner or reading.previous is None:
            return len(self._source)
        first, last = reading.previous
        return self._starts[last if reading.first == first else reading.cursor]

    def _moves_from(self, reading: _Reading) -> Iterator[tuple[int, _Reading]]:
        if reading.owed:
            yield self._pay(reading)
        elif not reading.opening:
            if not self._late_end:
                yield self._end, reading
            for inner, brackets in self._brackets.items():
                can_open = self._first_words(reading, inner=inner) or (self._late_end and not inner)
                for opening in brackets if can_open else ():
                    yield self._pay(reading._replace(opening=opening, inner=inner, owed=opening))
        elif reading.first < 0:
            if self._late_end and not reading.inner:
                yield self._end, reading
            for word in self._first_words(reading, inner=reading.inner):
                yield self._source[self._starts[word]], reading._replace(first=word, token=self._starts[word] + 1)
        else:
            if (last := self._word_ending_at.get(reading.token)) is not None:
                for label, closing in self._brackets[reading.inner][reading.opening].items():
                    yield self._pay(reading._replace(owed=closing, closing=Span(reading.first, last, label)))
            if reading.token < self._token_limit(reading):
                yield self._source[reading.token], reading._replace(token=reading.token + 1)

    def _pay(self, reading: _Reading) -> tuple[int, _Reading]:
        symbol, owed, span = reading.owed[0], reading.owed[1:], reading.closing
        if span is None or owed:
            return symbol, reading._replace(owed=owed)
        return symbol, _Reading(
            reading.cursor if reading.inner else span.last + 1,
            (span.first, span.last) if self._brackets[True] else None,
        )
