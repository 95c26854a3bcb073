"""A type's entities in one batch. Each is worked out from that type's own parts, and from nothing else."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from incremental_ner.text import Span

from .catalogue import CHECKPOINT, Catalogue, EntityType
from .head import Head
from .states import Packed, moved

SURE = 6.0
"""A correction starts from logits of at least minus this, so that a few examples can overturn them."""


class Finder:
    """Its spans count the words of the whole batch. `inherited` has the checkpoint's name for each of its rows.

    An entity's logit is above `least`.
    """

    def __init__(self, heads: Mapping[str, Head], inherited: Sequence[str], batch: Packed, least: float = 0.0) -> None:
        self.batch, self._heads, self._inherited, self._least = batch, heads, inherited, least
        self._words: dict[str, Tensor] = {}
        self._tables: dict[tuple[str, int], Tensor] = {}

    def by_window(self, types: Catalogue) -> list[list[Span]]:
        starts = self.batch.starts
        found: list[list[Span]] = [[] for _ in starts]
        for label, kind in types.items():
            for span in self.spans(kind):
                window = bisect_right(starts, span.first) - 1
                found[window].append(replace(moved(span, -starts[window]), label=label))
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
        own = (self._heads[part].shape.longest for part, _ in kind.sources if part != CHECKPOINT)
        found = (span for part, row in kind.sources if part == CHECKPOINT for span in self._checkpoints(row))
        return max([1, *own, *(span.last - span.first + 1 for span in found)])

    def table(self, kind: EntityType, longest: int) -> Tensor:
        """(first words, lengths): the type's logit for each span."""
        logits = self._table(*kind.sources[0], longest)
        for part, row in kind.sources[1:]:
            logits = logits.clamp(min=-SURE) + self._table(part, row, longest)
        return logits

    def _among(self, parents: Sequence[Span], kind: EntityType) -> list[Span]:
        """A finer type is no surer of an entity than its parent."""
        if not parents:
            return []
        table = self.table(kind, self.longest(kind))
        logits = table[places(parents)]
        each = zip(parents, _scores(logits), (logits > self._least).tolist(), strict=True)
        return [replace(span, score=min(span.score, score)) for span, score, found in each if found]

    def _checkpoints(self, row: int) -> list[Span]:
        return [span for span in self.batch.finds if span.label == self._inherited[row]]

    @torch.no_grad()
    def _table(self, part: str, row: int, longest: int) -> Tensor:
        if part == CHECKPOINT:  # It has a score for its finds alone, and may be under a half sure of one.
            table = torch.full((len(self.batch.room), longest), -SURE)
            for span in self._checkpoints(row):
                table[span.first, span.last - span.first] = torch.tensor(span.score).logit().clamp(0.5, SURE)
            return table.to(self.batch.room.device)
        if part not in self._words:
            self._words[part] = self._heads[part](self.batch)
        if (part, longest) not in self._tables:
            self._tables[part, longest] = self._heads[part].logits(self._words[part], longest)
        return self._tables[part, longest][..., row]


def places(spans: Sequence[Span]) -> tuple[list[int], list[int]]:
    """Where they stand in a table."""
    return [span.first for span in spans], [span.last - span.first for span in spans]


def spans_in(logits: Tensor, batch: Packed, least: float, *, nested: bool) -> list[Span]:
    """Those of a table's spans whose logit is above `least`, and that clash with no surer one."""
    found = (logits > least) & batch.fits(logits.shape[1])
    each = zip(found.nonzero().tolist(), _scores(logits[found]), strict=True)
    return _surest((Span(first, first + more, "", score) for (first, more), score in each), nested=nested)


def _scores(logits: Tensor) -> list[float]:
    """In float32, all sure spans would tie at 1."""
    return logits.cpu().double().sigmoid().tolist()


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
