"""Windows: the pieces of a text that a model reads at once, and entities as spans of their words."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from ..documents import Entity

Distribution = Mapping[int, float]


@dataclass(frozen=True)
class Span:
    """An entity inside a window, from word `first` to word `last`, both included.

    A prediction also has its confidence, and may keep the distributions that its symbols were drawn from.
    """

    first: int
    last: int
    label: str
    score: float = 1.0
    distributions: tuple[Distribution, ...] = ()

    def overlaps(self, other: "Span") -> bool:
        return self.first <= other.last and other.first <= self.last

    def nests_with(self, other: "Span") -> bool:
        """Whether one of the two lies inside the other, and is shorter."""
        starts, ends = self.first - other.first, self.last - other.last
        return starts * ends <= 0 and (starts, ends) != (0, 0)


@dataclass(frozen=True)
class Window:
    """Consecutive words of text number `document`, with the offsets and the token ids of each.

    Windows overlap. Each answers for the entities that start at one of its `owned` words.
    """

    document: int
    offsets: tuple[tuple[int, int], ...]
    tokens: tuple[tuple[int, ...], ...]
    owned: range

    @cached_property
    def token_ids(self) -> list[int]:
        return [token for word in self.tokens for token in word]

    @cached_property
    def token_starts(self) -> list[int]:
        """Where each word starts in `token_ids`, and then where the last one ends."""
        return [0, *accumulate(len(word) for word in self.tokens)]

    def span_of(self, entity: Entity) -> Span | None:
        """The entity as a span, if it is one piece that starts and ends with words of this window."""
        first = bisect_left(self.offsets, entity.start, key=lambda word: word[0])
        last = bisect_left(self.offsets, entity.end, key=lambda word: word[1])
        if entity.fragments or not first <= last < len(self.offsets):
            return None
        fits = (self.offsets[first][0], self.offsets[last][1]) == (entity.start, entity.end)
        return Span(first, last, entity.label) if fits else None

    def entity_of(self, span: Span, text: str) -> Entity:
        start, end = self.offsets[span.first][0], self.offsets[span.last][1]
        return Entity(start, end, span.label, text[start:end], span.score)


def cut_windows(
    document: int, offsets: Sequence[tuple[int, int]], tokens: Sequence[tuple[int, ...]], *, budget: int
) -> list[Window]:
    """Cut words into windows of at most `budget` tokens that overlap by a quarter, and share the words out."""
    starts = [0, *accumulate(len(word) for word in tokens)]
    windows = []
    first = owned_from = 0
    while owned_from < len(offsets):
        stop = max(bisect_right(starts, starts[first] + budget) - 1, first + 1)
        following = max(bisect_left(starts, starts[stop] - budget // 4), first + 1)
        owned_to = stop if stop == len(offsets) else max((following + stop) // 2, owned_from)
        owned = range(owned_from - first, owned_to - first)
        windows.append(Window(document, tuple(offsets[first:stop]), tuple(tokens[first:stop]), owned))
        first, owned_from = following, owned_to
    return windows


def drop_clashes(entities: Iterable[Entity], *, nested: bool) -> list[Entity]:
    """Of entities that cannot both stand, keep the surer. Only with `nested` may one lie inside another."""
    kept: list[Entity] = []
    covering: dict[int, list[Entity]] = {}
    for entity in sorted(entities, key=lambda e: -(e.score or 0.0)):
        place = Span(entity.start, entity.end, entity.label)
        others = {other for offset in range(entity.start, entity.end) for other in covering.get(offset, ())}
        if all(nested and place.nests_with(Span(other.start, other.end, other.label)) for other in others):
            kept.append(entity)
            for offset in range(entity.start, entity.end):
                covering.setdefault(offset, []).append(entity)
    return sorted(kept, key=lambda e: (e.start, e.end, e.label))
