"""Which types a step's documents speak of, and for which of them they are complete."""

from collections.abc import Sequence
from dataclasses import replace

from incremental_ner.core import DataError, Document, SettingsError, labels_in, option


def spoken_of(documents: Sequence[Document]) -> list[str]:
    """The types that have an entity or a rejected span."""
    return sorted({entity.label for d in documents for entity in (*d.entities, *d.rejected)})


def choose_labels(documents: Sequence[Document], labels: Sequence[str] | None, *, known: Sequence[str]) -> list[str]:
    """The types that the data is complete for: `labels`, or else the new types in it, or else all that it has."""
    if isinstance(labels, str):
        raise SettingsError(f"labels must be a list of types, such as [{labels!r}].")
    present = labels_in(documents)
    corrected = [label for label in spoken_of(documents) if label in known]
    new = [label for label in present if label not in known]
    chosen = new or corrected if labels is None else list(dict.fromkeys(labels))
    if not (present or corrected or (chosen and set(chosen) <= set(known))):
        remedy = f" If these texts have false finds, name their type with {option('labels', 'TYPE')}." * bool(known)
        raise DataError(f"The training data has no entities. `incremental-ner inspect` shows how it is read.{remedy}")
    if not chosen and not corrected:
        raise DataError(f"labels is empty, and the model knows none of the data's types, {present}.")
    if missing := [label for label in chosen if label not in present and label not in known]:
        raise DataError(f"labels names {missing[0]!r}, but the data's types are {present}. Use the data's spelling.")
    spellings = {label.casefold(): label for label in known}
    for label in dict.fromkeys([*chosen, *(label for label in present if _is_twin(label, chosen))]):
        if label not in known and (other := spellings.setdefault(label.casefold(), label)) != label:
            raise DataError(
                f"The data has the type {label!r}, and {'the model knows' if other in known else 'also'} {other!r}. "
                "Spell them alike if they are one type, or rename one."
            )
    return chosen


def _is_twin(label: str, chosen: Sequence[str]) -> bool:
    return label.casefold() in map(str.casefold, chosen)


def for_step(documents: Sequence[Document], labels: Sequence[str], *, known: Sequence[str]) -> list[Document]:
    """The documents as annotated for `labels`. Entities of known types stay as positives; those of others go.

    A document that says that it is complete for fewer keeps to that, unless none says anything, as in a text file.
    """
    new, kept = set(labels) - set(known), {*labels, *known}
    silent = not any(d.entities or d.rejected or d.annotated_labels for d in documents)
    prepared = []
    for number, document in enumerate(documents):
        own = document.annotated_labels
        annotated = set(labels) if own is None or silent else kept & set(own)
        if missing := sorted(new - annotated - set(spoken_of([document]))):
            answered = not own and (document.entities or document.rejected)  # As `review` writes them.
            if not answered:
                raise DataError(
                    f"Document {document.id or number} is not annotated for {missing[0]!r}, so it would teach that "
                    "the type is absent. Leave it out, or learn its own types in a step of their own."
                )
        prepared.append(replace(document.restricted_to(kept), annotated_labels=annotated))
    return prepared
