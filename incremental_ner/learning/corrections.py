"""Where a step's documents contradict the model about a type that it knows."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from incremental_ner.core import DataError, Document, Entity, option
from incremental_ner.evaluation.retention import Predictions


@dataclass(frozen=True)
class Correction:
    """An entity that was missed or had other edges, a find that was rejected, or one that was left unmarked."""

    document: Document
    entity: Entity

    def holds_in(self, found: Sequence[Entity]) -> bool:
        entity, gold = self.entity, _keys(self.document.entities)
        if entity.key in gold or entity.key in _keys(self.document.rejected):
            return (entity.key in _keys(found)) == (entity.key in gold)
        return not any(_touch(entity, other) and other.key not in gold for other in found)


def corrections(documents: Sequence[Document], before: Predictions, labels: Collection[str]) -> Iterator[Correction]:
    for document, found in zip(documents, before, strict=True):
        finds, rejected = _keys(found), _keys(document.rejected)
        missed = [entity for entity in document.entities if entity.key not in finds]
        false = [entity for entity in found if entity.key in rejected] + _unmarked(document, found)
        wrong = [*missed, *(entity for entity in false if not any(_touch(entity, gold) for gold in missed))]
        yield from (Correction(document, entity) for entity in dict.fromkeys(wrong) if entity.label in labels)


def check_complete(documents: Sequence[Document], before: Predictions, labels: Sequence[str]) -> None:
    """With several known types, an unmarked find may be a false one, or of a type that nobody looked for there."""
    for number, (document, found) in enumerate(zip(documents, before, strict=True)):
        said = {(entity.start, entity.end) for entity in (*document.entities, *document.rejected)}
        for entity in _unmarked(document, found):
            if (entity.start, entity.end) not in said:
                raise DataError(
                    f"The model finds {entity.text[:80]!r} as {entity.label} in document {document.id or number}, "
                    f"which leaves it unmarked. Name the types that the data is complete for, as in "
                    f"{option('labels', ','.join(labels))}, and such finds are learned as false. If it has only "
                    "examples, give --labels '' (in Python, labels=[])."
                )


def completed(document: Document, found: Sequence[Entity]) -> Document:
    """A teacher would teach a rejected span again. So its other finds of that type are put in, model-labelled."""
    open_labels = {entity.label for entity in document.rejected} - set(document.annotated_labels or ())
    rejected = _keys(document.rejected)
    others = [e for e in found if e.label in open_labels and e.key not in rejected]
    others = [e for e in others if not any(e.start < g.end and g.start < e.end for g in document.entities)]
    entities = [*document.entities, *(replace(entity, score=None) for entity in others)]
    return replace(document, entities=entities, annotated_labels={*(document.annotated_labels or ()), *open_labels})


def _unmarked(document: Document, found: Sequence[Entity]) -> list[Entity]:
    gold, complete = _keys(document.entities), document.annotated_labels or ()
    return [entity for entity in found if entity.label in complete and entity.key not in gold]


def _keys(entities: Sequence[Entity]) -> set[object]:
    return {entity.key for entity in entities}


def _touch(one: Entity, other: Entity) -> bool:
    return one.label == other.label and one.start < other.end and other.start < one.end
