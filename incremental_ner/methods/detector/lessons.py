"""What a step's heads are taught: one head learns its new types, and another what builds on known ones."""

from collections.abc import Callable, Collection, Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from incremental_ner.text import Span

from ..targets import Sample
from .catalogue import Catalogue, EntityType, lineage
from .finding import SURE, Finder, places
from .head import Head, Shape
from .layout import moved
from .negatives import SPARED, negatives_among
from .states import Example, Packed

WIDTH, WIDTH_FOR_MANY_TYPES, MANY_TYPES = 128, 256, 4
PAIRING = 32
NEW_SPAN_LOGIT = -4.0
STILL_WRONG_WEIGHT = 10.0
COST_IN_LABELLED, COST_IN_UNLABELLED, COST_OF_ANY_FALL = 0.015, 0.1, 0.003
DROPOUT_BESIDE_NEGATIVES = 0.5
"""With less, the head tells the labelled mentions from the unlabelled ones by heart."""
BLUR = 0.6
"""Among the negatives are true mentions. The labelled words are blurred, so that they reach beyond those."""


class Lesson:
    """Its head is made when the first states show how many features there are."""

    head: Head

    def __init__(self, labels: Sequence[str], samples: Sequence[Sample], nested: Collection[str]) -> None:
        self.labels, self._nested = list(labels), set(nested) & set(labels)
        lengths = [span.last - span.first + 1 for sample in samples for span in sample.gold if span.label in labels]
        self._longest = (most := max(lengths, default=1)) + max(most // 4, 4)

    def begin(self, mean: Tensor, deviation: Tensor) -> None:
        width = WIDTH if len(self.labels) < MANY_TYPES else WIDTH_FOR_MANY_TYPES
        rows, pairing = len(self.labels), PAIRING if self._nested else 0
        self.head = self._new_head(Shape(len(mean), width, rows, rows, self._longest, pairing)).to(mean.device)
        self.head.start_training(mean, deviation)

    def loss(self, samples: Sequence[Sample], batch: Packed, earlier: Finder) -> Tensor:
        """The sum over one batch. Its "background" samples come from `negatives`, and the "rehearsal" ones as given."""
        raise NotImplementedError

    def negatives(self, labelled: Sequence[Example], unlabelled: Sequence[Example]) -> list[Example]:
        """What the rest of the training is to learn of the unlabelled examples, as the head stands now."""
        return []

    def _new_head(self, shape: Shape) -> Head:
        raise NotImplementedError


class NewTypes(Lesson):
    """Similar types share what marks out an entity, so that is learned apart from which type it is."""

    _blur = 0.0

    def _new_head(self, shape: Shape) -> Head:
        return Head(shape._replace(groups=1), NEW_SPAN_LOGIT)

    def negatives(self, labelled: Sequence[Example], unlabelled: Sequence[Example]) -> list[Example]:
        sources = [[e for e in unlabelled if e[0].origin == origin] for origin in ("background", "built-in")]
        if not any(sources):
            return []
        self.head.input_dropout, self._blur = DROPOUT_BESIDE_NEGATIVES, BLUR
        return negatives_among(self.head, self.labels, self._nested, labelled, sources)

    def loss(self, samples: Sequence[Sample], batch: Packed, earlier: Finder) -> Tensor:
        longest = self._longest
        gold = [span for span in _gold(samples, batch.starts) if span.label in self.labels]
        blur = self._blur * _words_of(samples, batch, lambda sample: not sample.rehearsed) if self._blur else None
        words, counted = self.head(batch, blur), _answered_for(samples, batch, longest)
        edges, kinds = self.head.spans(words, longest)
        logits = (edges + kinds if len(self.labels) == 1 else edges)[..., 0]
        targets = torch.zeros_like(logits)
        targets[places(gold)] = 1
        rows = torch.tensor([self.labels.index(span.label) for span in gold], dtype=torch.long, device=words.device)
        of_kinds = functional.cross_entropy(kinds[places(gold)], rows, reduction="sum")
        counted &= _words_of(samples, batch, lambda sample: sample.origin != "rehearsal")
        counted &= ~_touching([span for span in _gold(samples, batch.starts) if span.label == SPARED], logits)
        # Where a text is not complete for these types, an absence weighs as much as the head believes it.
        unsaid = _words_of(samples, batch, lambda s: not {*self.labels} <= {*s.annotated}) & ~_touching(gold, logits)
        weights = counted * torch.where(unsaid, (-logits.detach()).sigmoid(), 1)
        loss = functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum") + of_kinds
        if rejected := [span for span in _rejected(samples, batch.starts, longest) if span.label in self.labels]:
            rows = torch.tensor([self.labels.index(span.label) for span in rejected], device=words.device)
            loss = loss + functional.softplus(self.head.logits(words, longest)[(*places(rejected), rows)]).sum()
        return loss


class OnKnownTypes(Lesson):
    """Corrections to known types, and finer types. Where the data does not say, a type is to stay as it was.

    known: the model's types. parents: for each finer type, old or new, the type that it refines.
    """

    def __init__(
        self,
        labels: Sequence[str],
        samples: Sequence[Sample],
        nested: Collection[str],
        *,
        known: Catalogue,
        parents: Mapping[str, str],
    ) -> None:
        super().__init__(labels, samples, nested)
        self._known, self._parents = known, parents

    def _new_head(self, shape: Shape) -> Head:
        head = Head(shape)
        head.output.weight.data *= 0.1
        head.output.bias.data[2 * shape.groups : 3 * shape.groups] = 3.0  # So that no word counts against a span.
        return head

    def loss(self, samples: Sequence[Sample], batch: Packed, earlier: Finder) -> Tensor:
        builds_on = [self._parent(label) or self._known[label] for label in self.labels]
        longest = max(self._longest, *map(earlier.longest, builds_on))
        changes = self.head.logits(self.head(batch), longest).unbind(2)
        losses = []
        for label, change in zip(self.labels, changes, strict=True):
            before = torch.zeros_like(change)
            if label in self._known:
                before = torch.from_numpy(earlier.table(self._known[label], longest)).to(change).clamp(min=-SURE)
            targets, counted = self._targets(label, samples, batch, earlier, before)
            unlabelled = _words_of(samples, batch, lambda sample: sample.rehearsed)
            if label in self._known:
                losses.append(_least_change(before, change, targets, counted, unlabelled))
            else:
                losses.append(
                    functional.binary_cross_entropy_with_logits(change, targets, counted.float(), reduction="sum")
                )
        return torch.stack(losses).sum()

    def _targets(
        self, label: str, samples: Sequence[Sample], batch: Packed, earlier: Finder, before: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each span's target, and whether it counts."""
        longest, starts, targets = before.shape[1], batch.starts, before.sigmoid()
        gold = [span for span in _gold(samples, starts) if span.last - span.first < longest]
        own = [span for span in gold if label in lineage(span.label, self._parents)]
        rejected = [span for span in _rejected(samples, starts, longest) if span.label == label]
        complete = _words_of(samples, batch, lambda sample: label in sample.annotated)
        targets = targets.masked_fill(complete, 0)
        targets[places(rejected)] = 0
        # A rejected span may only have had the wrong edges. A type that is new has no earlier state to keep.
        said = complete | _touching(gold, before) | (~_touching(rejected, before) & (label in self._known))
        said[places(rejected)] = True
        counted = _answered_for(samples, batch, longest) & said
        counted &= _words_of(samples, batch, lambda sample: sample.origin != "background")
        if parent := self._parent(label):  # It has no say in edges, so its parent's entity is the gold one it touches.
            offered = earlier.spans(parent)
            own += [span for span in offered if any(map(span.overlaps, own))]
            coarse = [span for span in gold if self._parents.get(label, "") in lineage(span.label, self._parents)]
            asked = torch.zeros_like(counted)
            asked[places([*offered, *own, *coarse, *rejected])] = True
            counted &= asked
        else:
            first, last = _edges(targets)
            for span in gold:
                touches = (first <= span.last) & (last >= span.first)
                nests = (first - span.first) * (last - span.last) <= 0
                targets[touches & ~nests if label in self._nested else touches] = 0
        targets[places(own)] = 1
        return targets, counted

    def _parent(self, label: str) -> EntityType | None:
        """As it is now, or as it last was if it has been dropped."""
        own = self._known[label].parent if label in self._known else self._known[self._parents[label]]
        return own and next((kind for kind in self._known.values() if kind.id == own.id), own)


def _least_change(before: Tensor, change: Tensor, targets: Tensor, counted: Tensor, unlabelled: Tensor) -> Tensor:
    """Cross-entropy, and a cost for each change. Without that, a few false finds would lower all of a type's finds."""
    logits = before + change
    wrong = ~unlabelled & ((targets == 0) | (targets == 1)) & (logits.detach() * (2 * targets - 1) < 0.5)
    weights = counted * torch.where(wrong, STILL_WRONG_WEIGHT, 1)
    costs = torch.where(
        (before > -SURE) | (targets == 1),
        torch.where(unlabelled, COST_IN_UNLABELLED, COST_IN_LABELLED),
        COST_OF_ANY_FALL * (change.detach() < 0),
    )
    loss = functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")
    return loss + (counted * costs * change**2).sum()


def _gold(samples: Sequence[Sample], starts: Sequence[int]) -> list[Span]:
    return [moved(span, start) for sample, start in zip(samples, starts, strict=True) for span in sample.gold]


def _rejected(samples: Sequence[Sample], starts: Sequence[int], longest: int) -> list[Span]:
    spans = (moved(span, start) for sample, start in zip(samples, starts, strict=True) for span in sample.rejected)
    return [span for span in spans if span.last - span.first < longest]


def _edges(table: Tensor) -> tuple[Tensor, Tensor]:
    """Each span's first and last word."""
    first = torch.arange(len(table), device=table.device)[:, None]
    return first, first + torch.arange(table.shape[1], device=table.device)


def _touching(spans: Sequence[Span], table: Tensor) -> Tensor:
    """Those of the table's spans that share a word with any of these."""
    inside = torch.zeros(sum(table.shape) + 1, dtype=torch.long)
    inside[[word + 1 for span in spans for word in range(span.first, span.last + 1)]] = 1
    (first, last), before = _edges(table), inside.cumsum(0).to(table.device)
    return before[last + 1] > before[first]


def _words_of(samples: Sequence[Sample], batch: Packed, chosen: Callable[[Sample], bool]) -> Tensor:
    """(words, 1): whether a word is in a chosen sample."""
    words = torch.zeros(len(batch.room), 1, dtype=torch.bool)
    for sample, start in zip(samples, batch.starts, strict=True):
        words[start : start + len(sample.window.tokens)] = chosen(sample)
    return words.to(batch.room.device)


def _answered_for(samples: Sequence[Sample], batch: Packed, longest: int) -> Tensor:
    """The spans that start at a window's own words. Of the others, its edge may have cut off a part."""
    owned = torch.zeros(len(batch.room), 1, dtype=torch.bool)
    for sample, start in zip(samples, batch.starts, strict=True):
        owned[start + sample.window.owned.start : start + sample.window.owned.stop] = True
    return batch.fits(longest) & owned.to(batch.room.device)
