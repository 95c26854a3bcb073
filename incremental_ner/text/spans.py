"""Entities as spans of a window's words, and which of them can stand together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise

from incremental_ner.core import Entity

Distribution = Mapping[int, float]


@dataclass(frozen=True)
class Span:
    """An entity inside a window, from word `first` to word `last`, both included.

    A prediction also has its confidence, and may keep the distributions that its symbols were drawn from.
    `fragments` are the (first, last) of each piece, and empty unless the entity is discontinuous.
    """

    first: int
    last: int
    label: str
    score: float = 1.0
    distributions: tuple[Distribution, ...] = ()
    fragments: tuple[tuple[int, int], ...] = ()

    @property
    def pieces(self) -> tuple[tuple[int, int], ...]:
        return self.fragments or ((self.first, self.last),)

    def overlaps(self, other: "Span") -> bool:
        """Whether the two have a word in common."""
        return any(a <= d and c <= b for a, b in self.pieces for c, d in other.pieces)

    def covers(self, other: "Span") -> bool:
        """Whether `other` lies within this one's first and last word."""
        return self.first <= other.first and other.last <= self.last

    def nests_with(self, other: "Span") -> bool:
        """Whether one of the two lies inside the other, and is shorter."""
        starts, ends = self.first - other.first, self.last - other.last
        return starts * ends <= 0 and (starts, ends) != (0, 0)

    def clashes_with(self, other: "Span", *, nested: bool) -> bool:
        """Whether one model cannot mean both. A discontinuous entity may share words, as in "red and green peppers"."""
        if self.fragments or other.fragments:
            return self.pieces == other.pieces
        return self.overlaps(other) and not (nested and self.nests_with(other))


def without_overlaps(spans: Iterable[Span]) -> list[Span]:
    """Of spans that overlap, keep the one that comes first in `spans`."""
    kept: list[Span] = []
    for span in spans:
        if not any(span.overlaps(other) for other in kept):
            kept.append(span)
    return kept


def drop_clashes(entities: Iterable[Entity], *, nested: bool) -> list[Entity]:
    """Of entities that cannot both stand, keep the surer. Only with `nested` may one lie inside another."""
    entities = list(entities)
    if all(one.end <= following.start for one, following in pairwise(entities)):
        return entities
    kept: list[Entity] = []
    covering: dict[int, list[Span]] = {}
    for entity in sorted(entities, key=lambda e: -(e.score or 0.0)):
        place = Span(entity.start, entity.end, entity.label, fragments=entity.fragments)
        others = {id(other): other for offset in range(entity.start, entity.end) for other in covering.get(offset, ())}
        if not any(place.clashes_with(other, nested=nested) for other in others.values()):
            kept.append(entity)
            for offset in range(entity.start, entity.end):
                covering.setdefault(offset, []).append(place)
    return sorted(kept, key=lambda e: (e.start, e.end, e.label))
