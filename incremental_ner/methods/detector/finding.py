"""A type's entities in one batch. Each is worked out from that type's own parts, and from nothing else."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from incremental_ner.text import Span

from .catalogue import CHECKPOINT, Catalogue, EntityType
from .layout import Layout

SURE = 6.0
"""A correction starts from logits of at least minus this, so that a few examples can overturn them."""
LEAST_GUESS = -10.0
"""A logit. A true mention that was learned as a negative lies far below 0, but above most else."""

Tables = Callable[[Mapping[str, int]], Mapping[str, np.ndarray]]
"""For some parts, each with the most words of a span: the logits, (first words, lengths, rows)."""


class Finder:
    """Its spans count the words of the whole batch. An entity's logit is above `least`.

    longest: by part, the most words that its head has a bias for. inherited: the checkpoint's own types, in order.
    """

    def __init__(
        self, batch: Layout, tables: Tables, longest: Mapping[str, int], inherited: Sequence[str], least: float = 0.0
    ) -> None:
        self.batch, self._make, self._longest, self._inherited, self._least = batch, tables, longest, inherited, least
        self._tables: dict[str, np.ndarray] = {}

    def by_window(self, types: Catalogue) -> list[list[Span]]:
        self._fetch((each, self.longest(each)) for kind in types.values() for each in kind.lineage)
        starts = self.batch.starts
        found: list[list[Span]] = [[] for _ in starts]
        for label, kind in types.items():
            for span in self.spans(kind):
                start = starts[window := bisect_right(starts, span.first) - 1]
                found[window].append(Span(span.first - start, span.last - start, label, span.score))
        return found

    def spans(self, kind: EntityType) -> list[Span]:
        if kind.parent is not None:
            return self._among(self.spans(kind.parent), kind)
        if kind.sources == ((CHECKPOINT, kind.sources[0][1]),):
            return self._checkpoints(kind.sources[0][1])
        return spans_in(self.table(kind, self.longest(kind)), self.batch, self._least, nested=kind.nested)

    def longest(self, kind: EntityType) -> int:
        """The most words that an entity of this type can have here."""
        if kind.parent is not None:
            return self.longest(kind.parent)
        own = (self._longest[part] for part, _ in kind.sources if part != CHECKPOINT)
        found = (span for part, row in kind.sources if part == CHECKPOINT for span in self._checkpoints(row))
        return max([1, *own, *(span.last - span.first + 1 for span in found)])

    def table(self, kind: EntityType, longest: int) -> np.ndarray:
        """(first words, lengths): the type's logit for each span."""
        self._fetch([(kind, longest)])
        logits = self._table(*kind.sources[0], longest)
        for part, row in kind.sources[1:]:
            logits = logits.clip(min=-SURE) + self._table(part, row, longest)
        return logits

    def _fetch(self, needed: Iterable[tuple[EntityType, int]]) -> None:
        """All at once, so that an accelerator is waited for once."""
        lacking: dict[str, int] = {}
        for part, longest in ((part, n) for kind, n in needed for part, _ in kind.sources if part != CHECKPOINT):
            if part not in self._tables or self._tables[part].shape[1] < longest:
                lacking[part] = max(longest, lacking.get(part, 0))
        self._tables.update(self._make(lacking) if lacking else {})

    def _among(self, parents: Sequence[Span], kind: EntityType) -> list[Span]:
        """A finer type is no surer of an entity than its parent."""
        if not parents:
            return []
        logits = self.table(kind, self.longest(kind))[places(parents)]
        each = zip(parents, _scores(logits), logits > self._least, strict=True)
        return [replace(span, score=min(span.score, score)) for span, score, found in each if found]

    def _checkpoints(self, row: int) -> list[Span]:
        return [span for span in self.batch.finds if span.label == self._inherited[row]]

    def _table(self, part: str, row: int, longest: int) -> np.ndarray:
        if part != CHECKPOINT:
            return self._tables[part][:, :longest, row]
        # It has a score for its finds alone, and may be under a half sure of one.
        table, found = np.full((len(self.batch.rooms), longest), -SURE, dtype=np.float32), self._checkpoints(row)
        scores = np.array([span.score for span in found]).clip(1e-9, 1 - 1e-9)
        table[places(found)] = np.log(scores / (1 - scores)).clip(0.5, SURE)
        return table


def places(spans: Sequence[Span]) -> tuple[list[int], list[int]]:
    """Where they stand in a table."""
    return [span.first for span in spans], [span.last - span.first for span in spans]


def spans_in(logits: np.ndarray, batch: Layout, least: float, *, nested: bool) -> list[Span]:
    """Those of a table's spans whose logit is above `least`, and that clash with no surer one."""
    firsts, more = (logits > least).nonzero()
    fits = more < batch.rooms[firsts]
    firsts, more = firsts[fits], more[fits]
    each = zip(firsts.tolist(), (firsts + more).tolist(), _scores(logits[firsts, more]), strict=True)
    return _surest((Span(first, last, "", score) for first, last, score in each), nested=nested)


def _scores(logits: np.ndarray) -> list[float]:
    """In float32, all sure spans would tie at 1."""
    return np.exp(-np.logaddexp(0.0, -logits.astype(float))).tolist()


def _surest(spans: Iterable[Span], *, nested: bool) -> list[Span]:
    kept: list[Span] = []
    covering: dict[int, list[Span]] = {}
    for span in sorted(spans, key=lambda span: -span.score):
        words = range(span.first, span.last + 1)
        if not any(span.clashes_with(other, nested=nested) for word in words for other in covering.get(word, ())):
            kept.append(span)
            for word in words:
                covering.setdefault(word, []).append(span)
    return kept
