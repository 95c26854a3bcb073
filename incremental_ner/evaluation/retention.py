"""How far a step still agrees with the one before it. This needs text, but no labels."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from incremental_ner.core import Document, Entity
from incremental_ner.core.settings import ByType

from .evidence import MIN_EVIDENCE
from .scoring import Counts, score_documents, score_entities

LOW_AGREEMENT = 0.9
CONTEXT = 80

Predictions = Sequence[Sequence[Entity]]


def unclaimed(documents: Sequence[Document], predictions: Predictions, *, but: Collection[str] = ()) -> Predictions:
    """The predictions, less those that a gold entity of another type overlaps. Those of the types `but` all stay."""
    kept = []
    for document, found in zip(documents, predictions, strict=True):
        gold = _labels_by_offset(document.entities)
        claimed = {e for e in found if any(gold.get(at, set()) - {e.label} for at in range(e.start, e.end))}
        kept.append([entity for entity in found if entity not in claimed or entity.label in but])
    return kept


def coarsened(predictions: Predictions, parents: Mapping[str, str]) -> Predictions:
    """Each entity of a finer type also as one of its parent, which it still is."""
    return [
        [*found, *(replace(e, label=parents[e.label]) for e in found if e.label in parents)] for found in predictions
    ]


def compare_steps(before: Predictions, after: Predictions, old: Sequence[str], new: Sequence[str]) -> dict[str, Any]:
    """Counts only, and no text. An old type's `agreement` is an F1, or None where there is no evidence."""
    taken: dict[str, Counter[str]] = {label: Counter() for label in old}
    for earlier, later in zip(before, after, strict=True):
        kept, takers = {e.key for e in later}, _labels_by_offset([e for e in later if e.label in new])
        for lost in (entity for entity in earlier if entity.key not in kept):
            taken[lost.label].update({label for at in range(lost.start, lost.end) for label in takers.get(at, ())})
    fired = Counter(entity.label for found in after for entity in found)
    return {
        "texts": len(before),
        "old": {
            label: {
                "agreement": counts.f1 if counts.support >= MIN_EVIDENCE else None,
                "mentions": counts.support,
                "taken_by": dict(sorted(taken[label].items(), key=lambda pair: (-pair[1], pair[0]))),
            }
            for label, counts in score_entities(before, after, old).per_label.items()
        },
        "firings": {label: fired[label] for label in new},
    }


def fallen_types(before: Predictions, after: Predictions, old: Sequence[str]) -> dict[str, Counts]:
    """The old types whose agreement is under `LOW_AGREEMENT`.

    One with too few mentions for evidence counts if it would still be under it, had all that are lacking agreed.
    """

    def at_best(counts: Counts) -> float:
        lacking = max(MIN_EVIDENCE - counts.support, 0)
        return (counts + Counts(lacking, lacking, lacking)).f1

    by_label = score_entities(before, after, old).per_label
    return {label: counts for label, counts in by_label.items() if round(at_best(counts), 12) < LOW_AGREEMENT}


def true_scores(
    documents: Sequence[Document], before: Predictions, after: Predictions, old: Sequence[str]
) -> dict[str, dict[str, float]]:
    """F1 before and after, for the old types that the documents are annotated for."""
    earlier, later = (score_documents(documents, found, old).per_label for found in (before, after))
    return {
        label: {"before": counts.f1, "after": later[label].f1, "support": counts.support}
        for label, counts in earlier.items()
        if counts.support
    }


def gate_failures(old: Mapping[str, Mapping[str, Any]], max_forgetting: ByType) -> dict[str, str]:
    """The types that a gate refuses, of those that it covers, and why. `old` is that of `compare_steps`."""
    failures = {}
    limits = max_forgetting if isinstance(max_forgetting, Mapping) else dict.fromkeys(old, max_forgetting)
    for label, limit in limits.items():
        if (facts := old[label])["agreement"] is None:
            failures[label] = f"has no evidence ({facts['mentions']} of the {MIN_EVIDENCE} mentions needed)"
        elif round(facts["agreement"] + limit, 12) < 1:
            failures[label] = f"agrees at {facts['agreement']:.1%}, under {1 - limit:.1%}"
    return failures


def why_refused(old: Mapping[str, Mapping[str, Any]], max_forgetting: ByType) -> str:
    """Empty if the gate opens."""
    return "; ".join(f"{label} {why}" for label, why in gate_failures(old, max_forgetting).items())


@dataclass(frozen=True)
class Change:
    """A stretch of text in which two steps differ, with each one's entities, counted from its start."""

    text: str
    before: list[Entity]
    after: list[Entity]

    def to_dict(self) -> dict[str, Any]:
        found = {"before": self.before, "after": self.after}
        return {"text": self.text, **{name: [e.to_dict() for e in entities] for name, entities in found.items()}}


def changes(texts: Sequence[str], before: Predictions, after: Predictions, labels: Collection[str]) -> Iterator[Change]:
    """For each text in which the entities of `labels` differ, the first difference and its surroundings."""
    for text, earlier, later in zip(texts, before, after, strict=True):
        differing = {e.key for e in earlier if e.label in labels} ^ {e.key for e in later if e.label in labels}
        if differing:
            start, end, *_ = min(differing)
            start, end = excerpt(text, start, end)
            for entity in sorted([*earlier, *later], key=lambda entity: -entity.start):
                start = entity.start if entity.start < start < entity.end else start
            for entity in sorted([*earlier, *later], key=lambda entity: entity.end):
                end = entity.end if entity.start < end < entity.end else end
            yield Change(text[start:end], _within(earlier, start, end), _within(later, start, end))


def excerpt(text: str, start: int, end: int, *, context: int = CONTEXT) -> tuple[int, int]:
    """The offsets of a span with its surroundings, which end at spaces where the text has any."""
    first, last = max(start - context, 0), end + context
    first = max(first, text.find(" ", first, start) + 1) if first else 0
    return first, len(text) if last >= len(text) else space if (space := text.rfind(" ", end, last)) >= 0 else last


def _within(entities: Sequence[Entity], start: int, end: int) -> list[Entity]:
    return [entity.shifted(-start) for entity in entities if start <= entity.start and entity.end <= end]


def _labels_by_offset(entities: Sequence[Entity]) -> dict[int, set[str]]:
    labels: dict[int, set[str]] = {}
    for entity in entities:
        for offset in range(entity.start, entity.end):
            labels.setdefault(offset, set()).add(entity.label)
    return labels
