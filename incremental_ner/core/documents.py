"""The one data type: a text, its entities, and the types that it is annotated for."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Real
from typing import Any

from .errors import DataError
from .limits import check_length


@dataclass(frozen=True)
class Entity:
    """A typed stretch of text. Offsets count code points, and `end` is exclusive.

    `score` is None on a gold entity. `fragments` is empty unless the entity is discontinuous. One that is
    `suggested` is a question to a person, and is neither learned nor scored.
    """

    start: int
    end: int
    label: str
    text: str = ""
    score: float | None = None
    fragments: tuple[tuple[int, int], ...] = ()
    suggested: bool = False

    @property
    def pieces(self) -> tuple[tuple[int, int], ...]:
        """The start and end of each fragment, or of the whole."""
        return self.fragments or ((self.start, self.end),)

    @property
    def key(self) -> tuple[int, int, str, tuple[tuple[int, int], ...]]:
        """Two entities match if their keys are equal."""
        return self.start, self.end, self.label, self.fragments

    def shifted(self, by: int) -> "Entity":
        fragments = tuple((start + by, end + by) for start, end in self.fragments)
        return replace(self, start=self.start + by, end=self.end + by, fragments=fragments)

    def to_dict(self) -> dict[str, Any]:
        record: dict[str, Any] = {"start": self.start, "end": self.end, "label": self.label, "text": self.text}
        if self.score is not None:
            record["score"] = self.score
        if self.fragments:
            record["fragments"] = [list(fragment) for fragment in self.fragments]
        if self.suggested:
            record["suggested"] = True
        return record

    def to_row(self) -> dict[str, Any]:
        """As the stock NER pipeline gives an entity."""
        names = {"label": "entity_group", "text": "word"}
        return {names.get(key, key): value for key, value in self.to_dict().items()}


@dataclass(frozen=True)
class Document:
    """A text and its entities, which are checked, trimmed of edge spaces, given their text and sorted.

    `annotated_labels` are the types for which "no entity here" is a fact; any other type is unknown, not absent.
    None leaves that to the call that takes the document. `rejected` are spans that are known not to be of their label.

    >>> Document("Ida took ibuprofen.", [Entity(9, 18, "drug")], annotated_labels=["drug"])
    """

    text: str
    entities: Sequence[Entity] = ()
    annotated_labels: Collection[str] | None = None
    id: str | None = None
    rejected: Sequence[Entity] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise DataError(f"the text must be a string, not {type(self.text).__name__}.")
        check_length(self.text)
        for name in ("entities", "rejected"):
            entities = dict.fromkeys(_checked(entity, self.text) for entity in getattr(self, name))
            object.__setattr__(self, name, tuple(sorted(entities, key=lambda e: (e.start, e.end, e.label))))
        if self.rejected and (both := {e.key for e in self.rejected} & {e.key for e in self.entities}):
            start, end, label, _ = min(both)
            raise DataError(f"the span [{start}, {end}] is both marked and rejected as {label}. Remove one of them.")
        if self.annotated_labels is not None:
            if isinstance(self.annotated_labels, str) or not all(isinstance(x, str) for x in self.annotated_labels):
                raise DataError(f"annotated_labels must be a list of type names, not {self.annotated_labels!r}.")
            object.__setattr__(self, "annotated_labels", frozenset(self.annotated_labels))

    def restricted_to(self, labels: Collection[str]) -> "Document":
        """This document as if it had been annotated for `labels` and nothing else."""
        entities, rejected = ([e for e in own if e.label in labels] for own in (self.entities, self.rejected))
        return replace(self, entities=entities, rejected=rejected, annotated_labels=labels)

    def to_dict(self) -> dict[str, Any]:
        record: dict[str, Any] = {"id": self.id, "text": self.text, "entities": [e.to_dict() for e in self.entities]}
        if self.rejected:
            record["rejected"] = [entity.to_dict() for entity in self.rejected]
        if self.annotated_labels is not None:
            record["annotated_labels"] = sorted(self.annotated_labels)
        return record


def labels_in(documents: Iterable[Document]) -> list[str]:
    """The types that have an entity in `documents`, in alphabetical order."""
    return sorted({entity.label for document in documents for entity in document.entities})


def check_answered(documents: Iterable[Document]) -> None:
    for number, document in enumerate(documents):
        if any(entity.suggested for entity in document.entities):
            raise DataError(
                f"Document {document.id or number} has suggestions, which are not labels until somebody has answered "
                "them. Go through them with `incremental-ner review`, or correct them in Label Studio or doccano and "
                'give its export. In a file that you have corrected yourself, remove each "suggested".'
            )


def _checked(entity: Entity, text: str) -> Entity:
    if not isinstance(entity, Entity):
        raise DataError(f"{entity!r} is not an Entity. Write Entity(start, end, label).")
    place = f"the entity [{entity.start!r}, {entity.end!r}]"
    pieces = list(entity.pieces)
    if not all(isinstance(n, Real) and n % 1 == 0 for piece in [(entity.start, entity.end), *pieces] for n in piece):
        raise DataError(f"{place} has offsets that are not whole numbers, written without quotes.")
    entity = replace(entity, start=int(entity.start), end=int(entity.end))  # pandas writes 3 as 3.0.
    pieces = [(int(start), int(end)) for start, end in pieces]
    if not isinstance(entity.label, str) or not entity.label.strip():
        raise DataError(f"{place} has the label {entity.label!r}. Give it a type's name.")
    if any(not 0 <= start < end for start, end in pieces):
        raise DataError(f"{place} is empty, reversed or negative. The end is exclusive and lies after the start.")
    if entity.end > len(text):
        raise DataError(f"{place} ends past the text's {len(text)} characters. Were the offsets counted in bytes?")
    if (pieces[0][0], pieces[-1][1]) != (entity.start, entity.end):
        raise DataError(f"{place} does not run from its first fragment's start to its last fragment's end.")
    if any(before[1] > after[0] for before, after in pairwise(pieces)):
        raise DataError(f"{place} has fragments that overlap or are out of order. List them from left to right.")
    found = " ".join(text[start:end] for start, end in pieces)
    if entity.text and entity.text.split() != found.split():
        raise DataError(
            f"{place} quotes {entity.text[:80]!r}, but the text there is {found[:80]!r}. Offsets count code points."
        )
    pieces = [_trimmed(text, start, end) for start, end in pieces if text[start:end].strip()]
    if not pieces:
        raise DataError(f"{place} covers only white space. Remove it or correct its offsets.")
    found, fragments = " ".join(text[start:end] for start, end in pieces), tuple(pieces) if len(pieces) > 1 else ()
    return Entity(pieces[0][0], pieces[-1][1], entity.label.strip(), found, entity.score, fragments, entity.suggested)


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    piece = text[start:end]
    return end - len(piece.lstrip()), start + len(piece.rstrip())
