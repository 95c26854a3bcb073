"""Choosing a step's weights on dev data, which as a rule is annotated for the new types only."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from torch import Tensor, nn

from incremental_ner.core import Document, labels_in
from incremental_ner.evaluation.retention import Predictions, unclaimed
from incremental_ner.evaluation.scoring import Scores, score_entities


@dataclass(frozen=True)
class Reference:
    """For each document, the types that it is judged on, and its right entities of those types."""

    annotated: Sequence[Collection[str]]
    entities: Predictions

    @classmethod
    def of(cls, annotated: Sequence[Collection[str]], entities: Predictions) -> "Reference":
        pairs = zip(annotated, entities, strict=True)
        return cls(annotated, [[entity for entity in found if entity.label in known] for known, found in pairs])

    def score(self, predictions: Predictions, labels: Sequence[str]) -> Scores:
        return score_entities(self.entities, self.of(self.annotated, predictions).entities, labels)


@dataclass(frozen=True)
class Validation:
    """The teacher's types, and its entities in each dev document."""

    old_labels: Sequence[str] = ()
    old_entities: Predictions = ()

    def references(self, documents: Sequence[Document], labels: Sequence[str]) -> list[Reference]:
        """Gold; and for the old types that no document is annotated for, if any, the teacher."""
        present, known = labels_in(documents), set(labels)
        marked = [known.intersection(present if d.annotated_labels is None else d.annotated_labels) for d in documents]
        gold = Reference.of(marked, [document.entities for document in documents])
        if not (others := set(self.old_labels).difference(*marked)):
            return [gold]
        return [gold, Reference.of([others] * len(documents), unclaimed(documents, self.old_entities))]

    def metrics(self, documents: Sequence[Document], found: Predictions, labels: Sequence[str]) -> dict[str, float]:
        """micro_f1 and macro_f1 against gold; agreement_f1 against the teacher; overall_f1 is the two's mean.

        Gold for the new types is blind to forgetting, so overall_f1 is the one to choose a checkpoint by. Pooling
        the counts instead would let a teacher that finds too much outvote the new types.
        """
        gold, *taught = (reference.score(found, labels) for reference in self.references(documents, labels))
        overall = fmean(scores.micro_f1 for scores in (gold, *taught))
        metrics = {"micro_f1": gold.micro_f1, "macro_f1": gold.macro_f1, "overall_f1": overall}
        return metrics | ({"agreement_f1": taught[0].micro_f1} if taught else {})


def trainable_weights(model: nn.Module) -> dict[str, Tensor]:
    return {name: w.detach().to("cpu", copy=True) for name, w in model.named_parameters() if w.requires_grad}


def average_with(
    model: nn.Module, start: Mapping[str, Tensor], *, shares: Sequence[float], score: Callable[[], float]
) -> float:
    """Give `start` the share of the weights that scores best, the first of equals, and return that share.

    A type that the step's text never mentions gets no pseudo-labels, and fades. Going part of the way back restores it.
    """
    end = trainable_weights(model)

    def mix(share: float) -> None:
        for name, weight in end.items():
            model.get_parameter(name).data.copy_(weight.lerp(start[name], share))

    scores = {}
    for share in shares:
        mix(share)
        scores[share] = score()
    mix(best := max(scores, key=scores.__getitem__))
    return best
