"""Spans as triplets of output indices, and back."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise

from incremental_ner.text import Span, Window
from incremental_ner.text.spans import without_overlaps

from ...targets import Target
from ..decoding.writing import Decoded
from ..grammar import allowed_along
from ..teaching import Answer, Starts
from .config import END, FIRST_POSITION, JOIN, PointerBartConfig
from .grammar import TripletGrammar


class PointerCodec:
    """For one window. A triplet points at its first word's first token and at its last word's last."""

    def __init__(self, config: PointerBartConfig, window: Window) -> None:
        self._config = config
        self._window = window
        self.input_ids = [config.bos_token_id, *window.token_ids, config.eos_token_id]

    @cached_property
    def _starts(self) -> list[int]:
        return [position + 1 for position in self._window.token_starts[:-1]]

    @cached_property
    def _ends(self) -> list[int]:
        return self._window.token_starts[1:]

    def grammar(self) -> TripletGrammar:
        return TripletGrammar(self._config, self._starts, self._ends)

    def encode(self, gold: Sequence[Span], pseudo: Sequence[Span] = ()) -> Target:
        """All entities from left to right; or the teacher's in its own order, then the gold ones. Then the end.

        Of entities with the same beginning the longest comes first, because the grammar allows no entity twice, not
        even as the beginning of another.
        """
        room = self.grammar().limit
        spans = [*gold, *pseudo]
        usable = set(map(id, without_overlaps(spans) if self._config.disjoint_entities else spans))
        ordered = sorted(gold, key=lambda s: (s.pieces[0], s.label, -len(s.pieces), s.pieces))
        written = _fitting([span for span in ordered if id(span) in usable], room)
        beginnings = {(span.pieces[0], span.label) for span in written}
        kept = _fitting(
            [span for span in pseudo if (span.pieces[0], span.label) not in beginnings and id(span) in usable],
            room - sum(len(span.pieces) for span in written),
        )
        symbols: list[int] = []
        places = []
        for span in self.in_order(written, kept):
            if span in kept:
                places.append((span, range(len(symbols), len(symbols) + 3 * len(span.pieces))))
            symbols += self._symbols(span)
        symbols.append(END)
        return Target(
            self._window,
            self.input_ids,
            symbols,
            allowed=allowed_along(self.grammar(), symbols),
            gold=written,
            pseudo=places,
            lost=[span for span in [*pseudo, *gold] if span not in kept and span not in written],
        )

    def in_order(self, gold: Sequence[Span], pseudo: Sequence[Span]) -> list[Span]:
        """As a target has them."""
        return sorted([*pseudo, *gold], key=lambda span: span.first if self._config.is_ordered else 0)

    @property
    def starts(self) -> Starts:
        symbols = [self._config.position_index(position) for position in self._starts]
        return Starts(symbols, END, lambda offered, _: [word for word, s in enumerate(symbols) if s in offered])

    def answer(self, decoded: Decoded) -> Answer:
        """The spans in the order of their generation. Each keeps the contest of its first symbol with the end."""
        symbols, spans = decoded.symbols, list[tuple[Span, range]]()
        if len(symbols) == 1:
            return Answer(decoded, spans)
        config, starts = self._config, self._window.token_starts
        start, end, kind = map(config.triplet_order.index, "SET")
        types, first_type = config.entity_types, config.first_type_index

        def words(first: int, last: int) -> tuple[int, int]:
            return bisect_left(starts, first - FIRST_POSITION - 1), bisect_left(starts, last - FIRST_POSITION) - 1

        for at, stop in pairwise(n for n in range(0, len(symbols), 3) if symbols[n] != JOIN):
            further = [words(*symbols[n + 1 : n + 3]) for n in range(at + 3, stop, 3)]
            pieces, positions = (words(symbols[at + start], symbols[at + end]), *further), range(at, stop)
            label = types[symbols[at + kind] - first_type]
            contest = {symbols[at]: decoded.chances[at], END: decoded.endings[at]}
            score, fragments = decoded.confidence(positions), pieces if further else ()
            spans.append((Span(pieces[0][0], pieces[-1][1], label, score, (contest,), fragments), positions))
        return Answer(decoded, spans)

    def _symbols(self, span: Span) -> list[int]:
        index = self._config.position_index
        (start, end), *further = [(index(self._starts[first]), index(self._ends[last])) for first, last in span.pieces]
        slots = {"S": start, "E": end, "T": self._config.type_index(span.label)}
        return [
            *(slots[slot] for slot in self._config.triplet_order),
            *(s for edges in further for s in (JOIN, *edges)),
        ]


def _fitting(spans: Sequence[Span], room: int) -> list[Span]:
    """The first spans, as far as their pieces number at most `room`."""
    totals = accumulate(len(span.pieces) for span in spans)
    return [span for span, total in zip(spans, totals, strict=True) if total <= room]
