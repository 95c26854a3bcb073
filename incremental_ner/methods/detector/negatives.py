"""What unlabelled text can teach a new type, by the finds that a half-trained head makes in it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from incremental_ner.text import Span

from ..rarity import LABELLED, taken_and_spared
from ..targets import Sample
from .finding import places, spans_in
from .head import Head
from .states import Example, Packed, moved

SPARED = ""
"""The label of a span that is learned neither as true nor as false."""
BATCH, NEAR_MISS = 32, -4.0


class Find(NamedTuple):
    logit: float
    example: int
    span: Span


@torch.no_grad()
def model_labelled(
    head: Head,
    labels: Sequence[str],
    nested: Collection[str],
    labelled: Sequence[Example],
    unlabelled: Sequence[Example],
) -> list[Example]:
    """The unlabelled examples that have something to teach, as if they were complete for `labels`."""
    head.eval()
    own, found = (_finds(head, labels, nested, examples) for examples in (labelled[:LABELLED], unlabelled))
    head.train()
    gold: dict[int, list[Span]] = defaultdict(list)
    teaching = set[int]()
    for label in labels:
        true = [f.logit for f in own[label] if any(map(f.span.overlaps, labelled[f.example][0].gold))]
        taken, spared = taken_and_spared(true, [find.logit for find in found[label]], sure_from=0.5)
        for rank, find in enumerate(found[label]):
            if rank < max(taken, spared):
                gold[find.example].append(replace(find.span, label=label if rank < taken else SPARED))
            if not taken <= rank < spared:
                teaching.add(find.example)

    def completed(number: int, sample: Sample) -> Sample:
        return replace(sample, gold=gold[number], annotated=labels, origin="background")

    return [(completed(number, unlabelled[number][0]), unlabelled[number][1]) for number in sorted(teaching)]


def _finds(
    head: Head, labels: Sequence[str], nested: Collection[str], examples: Sequence[Example]
) -> dict[str, list[Find]]:
    """Each type's finds and near misses, surest first."""
    found: dict[str, list[Find]] = {label: [] for label in labels}
    for start in range(0, len(examples), BATCH):
        batch = Packed.of([states for _, states in examples[start : start + BATCH]], head.by_length.device)
        for label, table in zip(labels, head.logits(head(batch), head.shape.longest).unbind(2), strict=True):
            spans = spans_in(table, batch, NEAR_MISS, nested=label in nested)
            for span, logit in zip(spans, table[places(spans)].tolist(), strict=True):
                window = bisect_right(batch.starts, span.first) - 1
                found[label].append(Find(logit, start + window, moved(span, -batch.starts[window])))
    return {label: sorted(own, key=lambda find: -find.logit) for label, own in found.items()}
