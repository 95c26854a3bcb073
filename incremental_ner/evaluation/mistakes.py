"""Each way in which found entities differ from the gold ones."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from incremental_ner.core import Document, Entity

from .retention import Predictions, excerpt
from .scoring import Scores, annotated_for, comparable_entities

FALSE_FIND, MISS, WRONG_EDGES, WRONG_TYPE = KINDS = ("false find", "miss", "wrong edges", "wrong type")


@dataclass(frozen=True)
class Mistake:
    """The entities' offsets count in the document. `context` is the part of its text that begins at `offset`.

    again: an earlier mistake has the same marked entity, which was found in several parts.
    """

    document: str
    gold: Entity | None
    found: Entity | None
    context: str
    offset: int
    again: bool = False

    @property
    def kind(self) -> str:
        if self.gold is None or self.found is None:
            return MISS if self.gold else FALSE_FIND
        return WRONG_EDGES if self.gold.label == self.found.label else WRONG_TYPE

    def in_context(self) -> list[tuple[str, Entity]]:
        return [(side, e.shifted(-self.offset)) for side, e in (("Marked", self.gold), ("Found", self.found)) if e]

    def to_dict(self) -> dict[str, Any]:
        sides = {"gold": self.gold and self.gold.to_dict(), "found": self.found and self.found.to_dict()}
        return {"id": self.document, "kind": self.kind, **sides, "context": self.context, "context_start": self.offset}


def mistakes_in(
    documents: Sequence[Document], predictions: Predictions, labels: Sequence[str], parents: Mapping[str, str]
) -> Iterator[Mistake]:
    """Every entity that `score_documents` counts against the model is in one, or in one for each that it overlaps."""
    every = zip(documents, annotated_for(documents), predictions, strict=True)
    for number, (document, annotated, own) in enumerate(every):
        gold, found = comparable_entities(document, annotated, own, parents)
        right = {entity.key for entity in gold} & {entity.key for entity in found}
        wrong = ({e.key: e for e in side if e.key not in right and e.label in labels} for side in (gold, found))
        pairs = [(pair, [e for e in pair if e]) for pair in _paired(*(list(side.values()) for side in wrong))]
        seen = set[Entity | None]()
        for pair, both in sorted(pairs, key=lambda each: each[1][0].start):
            start, end = excerpt(document.text, min(e.start for e in both), max(e.end for e in both))
            yield Mistake(document.id or str(number), *pair, document.text[start:end], start, pair[0] in seen)
            seen.update(filter(None, pair[:1]))


def _paired(gold: Sequence[Entity], found: Sequence[Entity]) -> Iterator[tuple[Entity | None, Entity | None]]:
    """Those with the same edges first, then those of one type, then those that overlap most. Then any left over."""
    covering: dict[int, list[Entity]] = {}
    for entity in gold:
        for offset in range(entity.start, entity.end):
            covering.setdefault(offset, []).append(entity)
    shared = Counter((g, f) for f in found for at in range(f.start, f.end) for g in covering.get(at, ()))
    free_gold, free_found = dict.fromkeys(gold), dict.fromkeys(found)
    ranked = sorted(shared, key=lambda p: (p[0].pieces != p[1].pieces, p[0].label != p[1].label, -shared[p]))
    for enough, (g, f) in product((all, any), ranked):
        if enough([g in free_gold, f in free_found]):
            free_gold.pop(g, None)
            free_found.pop(f, None)
            yield g, f
    yield from ((entity, None) for entity in free_gold)
    yield from ((None, entity) for entity in free_found)


class Confusions(NamedTuple):
    """A row for each marked type and for none, with a count for each of the `columns`."""

    columns: list[str]
    rows: list[tuple[str, list[int]]]


def confusions(mistakes: Sequence[Mistake], scores: Scores) -> Confusions:
    counts = Counter[tuple[str | None, object]]({(label, label): c.correct for label, c in scores.per_label.items()})
    for mistake in (mistake for mistake in mistakes if not mistake.again):
        gold, found = (entity.label if entity else None for entity in (mistake.gold, mistake.found))
        counts[gold, ... if gold == found else found] += 1
    labels = list(scores.per_label)
    rows = [(gold or "(nothing)", [counts[gold, found] for found in (*labels, None, ...)]) for gold in (*labels, None)]
    return Confusions([*labels, "(nothing)", "(wrong edges)"], rows)
