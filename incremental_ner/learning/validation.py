"""Scores on dev data, which as a rule is annotated for the new types only."""

from collections.abc import Sequence
from dataclasses import dataclass

from incremental_ner.core import Document, Entity
from incremental_ner.evaluation.retention import agreement
from incremental_ner.evaluation.scoring import score_documents


@dataclass(frozen=True)
class Validation:
    """The teacher's types, and its entities in each dev document."""

    old_labels: Sequence[str] = ()
    old_entities: Sequence[Sequence[Entity]] = ()

    def metrics(
        self, documents: Sequence[Document], predictions: Sequence[Sequence[Entity]], labels: Sequence[str]
    ) -> dict[str, float]:
        """micro_f1 and macro_f1 against gold; agreement_f1 against the teacher; overall_f1 is the two's mean.

        Gold for the new types is blind to forgetting, so overall_f1 is the one to choose a checkpoint by. Pooling
        the counts instead would let a teacher that finds too much outvote the new types.
        """
        scores = score_documents(documents, predictions, labels)
        metrics = {"micro_f1": scores.micro_f1, "macro_f1": scores.macro_f1, "overall_f1": scores.micro_f1}
        if unannotated := [label for label in self.old_labels if label not in scores.per_label]:
            kept = agreement(documents, self.old_entities, predictions, unannotated)
            metrics.update(agreement_f1=kept.micro_f1, overall_f1=(scores.micro_f1 + kept.micro_f1) / 2)
        return metrics
