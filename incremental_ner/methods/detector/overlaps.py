"""Which entity stands where those of several types overlap."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from incremental_ner.core import Entity
from incremental_ner.text import Span
from incremental_ner.text.spans import drop_clashes

from .catalogue import CHECKPOINT, Catalogue, parents_in

DOUBTFUL, SURE = 0.8, 0.99
"""Scores. A checkpoint often has a weak guess at a word that it does not know, such as the name of a drug.

Above `SURE`, scores no longer tell which of two entities is the likelier.
"""


class Overlaps:
    def __init__(self, types: Catalogue) -> None:
        self._types, self._parents = types, parents_in(types)
        # A finer type whose parent was dropped takes over the parent's standing.
        self._roots = {label: [*kind.lineage][-1] for label, kind in types.items()}
        steps = [root.sources[0][0] for root in self._roots.values()]
        # A checkpoint's types never overlap until one gets more examples, which makes it the younger.
        self._age = {
            label: (steps.index(step), step == CHECKPOINT and len(root.sources) > 1)
            for (label, root), step in zip(self._roots.items(), steps, strict=True)
        }

    def settled(self, entities: Iterable[Entity], *, keep_overlaps: bool) -> list[Entity]:
        own = self.own(entities)
        return own if keep_overlaps else self.flat(own)

    def own(self, entities: Iterable[Entity]) -> list[Entity]:
        """Each type's entities, less those that clash with a surer one of the same type."""
        by_type = groupby(sorted(entities, key=lambda entity: entity.label), key=lambda entity: entity.label)
        return _sorted(e for label, own in by_type for e in drop_clashes(own, nested=self._roots[label].nested))

    def flat(self, entities: Sequence[Entity]) -> list[Entity]:
        """Older types choose first. An entity replaces those in its place if each of them gives way to it."""
        covering: dict[int, set[Entity]] = {}
        coarse = (entity for entity in entities if entity.label not in self._parents)
        for entity in sorted(coarse, key=lambda e: (self._age[e.label], -(e.score or 0.0))):
            near = {other for offset in range(entity.start, entity.end) for other in covering.get(offset, ())}
            rivals = [other for other in near if self._clash(entity, other)]
            if all(self._gives_way(rival, entity) for rival in rivals):
                for offset in range(entity.start, entity.end):
                    covering[offset] = covering.get(offset, set()).difference(rivals) | {entity}
        finer = sorted((e for e in entities if e.label in self._parents), key=lambda e: e.score or 0.0)
        surest = {(e.start, e.end, self._parents[e.label]): e for e in finer}
        return _sorted(_refined(entity, surest) for entity in set[Entity]().union(*covering.values()))

    def _clash(self, one: Entity, other: Entity) -> bool:
        nested = self._roots[one.label].nested or self._roots[other.label].nested
        return not (nested and Span(one.start, one.end, "").nests_with(Span(other.start, other.end, "")))

    def _gives_way(self, old: Entity, new: Entity) -> bool:
        """Only to a surer entity, unless that one's type is `understated`."""
        old_score, new_score = old.score or 0.0, new.score or 0.0
        if new_score <= min(old_score, SURE) and not self._types[new.label].understated:
            return False
        outweighed = old_score < DOUBTFUL and new_score > SURE and _covers(new, old)
        return outweighed or (self._takes(new, old) and not self._takes(old, new))

    def _takes(self, new: Entity, old: Entity) -> bool:
        takes = {**self._roots[new.label].takes, **self._types[new.label].takes}
        return _covers(new, old) and (old.score or 0.0) <= takes.get(self._roots[old.label].id, -1.0)


def _covers(new: Entity, old: Entity) -> bool:
    return new.start <= old.start and old.end <= new.end


def _refined(entity: Entity, finer: Mapping[tuple[int, int, str], Entity]) -> Entity:
    while (place := (entity.start, entity.end, entity.label)) in finer:
        entity = finer[place]
    return entity


def _sorted(entities: Iterable[Entity]) -> list[Entity]:
    return sorted(entities, key=lambda entity: (entity.start, entity.end, entity.label))
