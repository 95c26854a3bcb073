"""What unlabelled text can teach a new type, by the finds that a partly trained head makes in it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from incremental_ner.text import Span

from ..rarity import LABELLED, spared_among
from .finding import places, spans_in
from .head import Head
from .layout import moved
from .states import Example, Packed

SPARED = ""
"""The label of a span that is learned neither as true nor as false."""
BATCH, NEAR_MISS = 32, -4.0


class Find(NamedTuple):
    logit: float
    example: int
    span: Span


@torch.no_grad()
def negatives_among(
    head: Head,
    labels: Sequence[str],
    nested: Collection[str],
    labelled: Sequence[Example],
    sources: Sequence[Sequence[Example]],
) -> list[Example]:
    """The unlabelled examples that have something to teach, as if they were complete for `labels`.

    Each source is judged alone, because a type that is common in the user's text can be rare in the built-in one.
    """
    head.eval()
    own, *found = (_finds(head, labels, nested, examples) for examples in (labelled[:LABELLED], *sources))
    head.train()
    true = {
        label: [f.logit for f in own[label] if any(map(f.span.overlaps, labelled[f.example][0].gold))]
        for label in labels
    }
    return [example for pair in zip(sources, found, strict=True) for example in _teaching(*pair, true)]


def _teaching(
    examples: Sequence[Example], found: Mapping[str, Sequence[Find]], true: Mapping[str, Sequence[float]]
) -> Iterator[Example]:
    spans: dict[int, list[Span]] = defaultdict(list)
    teaching = set[int]()
    for label, finds in found.items():
        spared = spared_among([find.logit for find in finds], true[label])
        for find in finds[:spared]:
            spans[find.example].append(replace(find.span, label=SPARED))
        teaching.update(find.example for find in finds[spared:])
    for number in sorted(teaching):
        sample, states = examples[number]
        yield replace(sample, gold=spans[number], annotated=list(found), origin="background"), states


def _finds(
    head: Head, labels: Sequence[str], nested: Collection[str], examples: Sequence[Example]
) -> dict[str, list[Find]]:
    """Each type's finds and near misses, surest first."""
    found: dict[str, list[Find]] = {label: [] for label in labels}
    for start in range(0, len(examples), BATCH):
        batch = Packed.of([states for _, states in examples[start : start + BATCH]], head.by_length.device)
        tables = head.logits(head(batch), head.shape.longest).cpu().numpy()
        for label, table in zip(labels, tables.transpose(2, 0, 1), strict=True):
            spans = spans_in(table, batch, NEAR_MISS, nested=label in nested)
            for span, logit in zip(spans, table[places(spans)].tolist(), strict=True):
                window = bisect_right(batch.starts, span.first) - 1
                found[label].append(Find(logit, start + window, moved(span, -batch.starts[window])))
    return {label: sorted(own, key=lambda find: -find.logit) for label, own in found.items()}
