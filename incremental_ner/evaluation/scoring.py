"""Exact-match scores, kept as counts so that they add up."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from incremental_ner.core import DataError, Document, Entity, check_answered, option


@dataclass(frozen=True)
class Counts:
    """How many entities were predicted, how many are gold (`support`), and how many are both."""

    correct: int = 0
    predicted: int = 0
    support: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.correct + other.correct, self.predicted + other.predicted, self.support + other.support)

    @property
    def precision(self) -> float:
        return self.correct / self.predicted if self.predicted else 0.0

    @property
    def recall(self) -> float:
        return self.correct / self.support if self.support else 0.0

    @property
    def f1(self) -> float:
        return 2 * self.correct / (self.predicted + self.support) if self.correct else 0.0

    def to_dict(self) -> dict[str, float]:
        scores = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return {**scores, "support": self.support, "predicted": self.predicted}


@dataclass(frozen=True)
class Scores:
    """Scores from 0 to 1. `unscored_labels` are types that only the model, or only the data, has.

    errors: each mistake, if `evaluate` was asked for them.
    """

    per_label: Mapping[str, Counts]
    unscored_labels: tuple[str, ...] = ()
    errors: Sequence[Any] = field(default=(), repr=False, compare=False)

    @property
    def total(self) -> Counts:
        return sum(self.per_label.values(), Counts())

    @property
    def micro_f1(self) -> float:
        return self.total.f1

    @property
    def macro_f1(self) -> float:
        return self.grouped_macro_f1({})

    def grouped_macro_f1(self, groups: Mapping[str, str]) -> float:
        """Micro within each group and macro across them. `groups` maps a type to its group; any other stands alone.

        As in seqeval, a type with neither a gold nor a predicted entity is left out.
        """
        totals: dict[str, Counts] = {}
        for label, counts in self.per_label.items():
            if counts != Counts():
                group = groups.get(label, label)
                totals[group] = totals.get(group, Counts()) + counts
        return fmean(counts.f1 for counts in totals.values()) if totals else 0.0

    def to_dict(self) -> dict[str, Any]:
        return {
            "micro_f1": self.micro_f1,
            "macro_f1": self.macro_f1,
            "per_label": {label: counts.to_dict() for label, counts in self.per_label.items()},
            "unscored_labels": list(self.unscored_labels),
        }


def score_entities(
    references: Iterable[Iterable[Entity]], predictions: Iterable[Iterable[Entity]], labels: Collection[str]
) -> Scores:
    """Score `labels`, text by text. An entity is correct if its offsets, fragments and type all are."""
    correct: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    support: Counter[str] = Counter()
    for pair in zip(references, predictions, strict=True):
        gold, found = ({e.key for e in entities} for entities in pair)
        for counter, keys in ((correct, gold & found), (predicted, found), (support, gold)):
            counter.update(label for _, _, label, _ in keys)
    return Scores({label: Counts(correct[label], predicted[label], support[label]) for label in labels})


def score_documents(
    documents: Sequence[Document],
    predictions: Iterable[Iterable[Entity]],
    labels: Sequence[str],
    parents: Mapping[str, str] | None = None,
) -> Scores:
    """Score each of a model's `labels` on the documents that are annotated for it.

    A document that does not say is taken to be annotated for every type that has an entity in `documents`.
    Where it is not annotated for a finer type, an entity of that type counts as one of the type's `parents`.
    """

    present = {entity.label for document in documents for entity in document.entities}
    annotated = annotated_for(documents)
    in_data = set[str]().union(*annotated)
    pairs = zip(documents, annotated, predictions, strict=True)
    comparable = [comparable_entities(*each, parents or {}) for each in pairs]
    scored = [label for label in labels if label in in_data]
    scores = score_entities((gold for gold, _ in comparable), (found for _, found in comparable), scored)
    return Scores(scores.per_label, tuple(sorted((in_data | present | set(labels)) - set(scores.per_label))))


def annotated_for(documents: Sequence[Document]) -> list[Collection[str]]:
    present = {entity.label for document in documents for entity in document.entities}
    return [present if d.annotated_labels is None else d.annotated_labels for d in documents]


def comparable_entities(
    document: Document, annotated: Collection[str], found: Iterable[Entity], parents: Mapping[str, str]
) -> tuple[list[Entity], list[Entity]]:
    """The gold and the found entities of the `annotated` types."""

    def coarse(entity: Entity) -> Entity:
        while entity.label not in annotated and entity.label in parents:
            entity = replace(entity, label=parents[entity.label])
        return entity

    gold, own = ([e for e in entities if e.label in annotated] for entities in (document.entities, map(coarse, found)))
    return gold, own


def why_unscored(scores: Scores, known: Sequence[str]) -> list[str]:
    """A sentence for each reason. `known` are the model's types."""
    return [
        f"Not scored, because {reason} them: {', '.join(labels)}."
        for is_known, reason in ((True, "the data is not annotated for"), (False, "the model does not know"))
        if (labels := [label for label in scores.unscored_labels if (label in known) == is_known])
    ]


def check_scorable(documents: Sequence[Document], labels: Sequence[str]) -> None:
    check_answered(documents)
    scores = score_documents(documents, ([] for _ in documents), labels)
    if not scores.per_label:
        others = [label for label in scores.unscored_labels if label not in labels]
        remedy = f" If those are other names for its types, give {option('map', 'THEIRS=OURS')}." * bool(others)
        raise DataError(f"Nothing can be scored: the model knows {list(labels)}, and the data has {others}.{remedy}")


def forgetting(history: Sequence[Mapping[str, float]]) -> float | None:
    """The mean, over the types learned before the last step, of the best earlier F1 minus the last F1.

    `history` maps type to F1 for each step. With no earlier type the result is None.
    """
    best: dict[str, float] = {}
    for step in history[:-1]:
        for label, f1 in step.items():
            best[label] = max(f1, best.get(label, f1))
    return fmean(f1 - history[-1].get(label, 0.0) for label, f1 in best.items()) if best else None
