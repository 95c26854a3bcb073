"""What a user's documents are annotated for, in a step."""

from collections.abc import Sequence
from dataclasses import replace

from ..documents import Document, labels_in
from ..errors import DataError, SettingsError


def choose_labels(documents: Sequence[Document], labels: Sequence[str] | None, *, known: Sequence[str]) -> list[str]:
    """The types that the step's data is fully annotated for: `labels`, or else the new types in it."""
    if isinstance(labels, str):
        raise SettingsError(f"labels must be a list of types, such as [{labels!r}].")
    present = labels_in(documents)
    chosen = [label for label in present if label not in known] if labels is None else list(dict.fromkeys(labels))
    if not present:
        raise DataError("The training data has no entities.")
    if not chosen:
        raise DataError(
            f"There is no new type to learn: the data has {present}, and the model knows {list(known)}. "
            "To teach a known type again from data that is fully annotated for it, name it in labels."
        )
    if missing := [label for label in chosen if label not in present]:
        raise DataError(f"labels names {missing[0]!r}, but the data's types are {present}. Use the data's spelling.")
    spellings = {label.casefold(): label for label in known}
    for label in chosen:
        if label not in known and (other := spellings.setdefault(label.casefold(), label)) != label:
            raise DataError(
                f"The data has the type {label!r}, and {'the model knows' if other in known else 'also'} {other!r}. "
                "Spell them alike if they are one type, or rename one."
            )
    return chosen


def for_step(documents: Sequence[Document], labels: Sequence[str], *, known: Sequence[str]) -> list[Document]:
    """The documents as annotated for `labels`. Entities of known types stay as positives; those of others go."""
    new = set(labels) - set(known)
    kept = {*labels, *known}
    prepared = []
    for number, document in enumerate(documents):
        annotated = set(labels) if document.annotated_labels is None else kept & set(document.annotated_labels)
        if missing := sorted(new - annotated):
            raise DataError(
                f"Document {document.id or number} is not annotated for {missing[0]!r}, so it would teach that the "
                "type is absent. Leave it out, or learn its own types in a step of their own."
            )
        entities = [entity for entity in document.entities if entity.label in kept]
        prepared.append(replace(document, entities=entities, annotated_labels=annotated))
    return prepared


def dev_for_step(documents: Sequence[Document], labels: Sequence[str], *, known: Sequence[str]) -> list[Document]:
    """As `for_step`. Dev data with none of the step's types would choose the checkpoint that has learned least."""
    if not set(labels) & set(labels_in(documents)):
        raise DataError(f"The dev data has no entity of {list(labels)}. Its types are {labels_in(documents)}.")
    return for_step(documents, labels, known=known)
