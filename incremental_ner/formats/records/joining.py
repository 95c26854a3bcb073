"""Several answers about one text, as one document."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from incremental_ner.core import Document

from ..reading import Reading
from ..reviews import ASKED


@dataclass(frozen=True)
class Answer:
    """identity: by which its tool knows the text; None if answers about equal texts stay apart.

    standing: if given, the answer with the highest stands alone.
    bare: the text came with no field for labels.
    """

    document: Document
    identity: Hashable = None
    standing: tuple[bool, str] | None = None
    bare: bool = False


def joined(answers: Iterable[Answer], reading: Reading) -> list[Document]:
    """In the order in which the texts first stand."""
    groups: dict[Hashable, list[Answer]] = {}
    for number, answer in enumerate(answers):
        groups.setdefault(answer.identity or number, []).append(answer)
    return [_one(group, reading) for group in groups.values()]


def _one(answers: Sequence[Answer], reading: Reading) -> Document:
    """Every entity that somebody marked and nobody rejected. Of two people's that overlap, the commoner or later."""
    if len(answers) == 1:
        return answers[0].document
    if any(answer.standing for answer in answers):
        reading.skip("other annotations of the same task", len(answers) - 1)
        return max(reversed(answers), key=lambda answer: answer.standing or ()).document
    documents = [answer.document for answer in answers]
    rejected = {entity.key: entity for document in documents for entity in document.rejected}
    entities = {entity.key: entity for document in reversed(documents) for entity in document.entities}
    markers = {key: set[int]() for key in entities}
    for number, document in enumerate(documents):
        for entity in document.entities:
            markers[entity.key].add(number)
    kept, covering = [], dict[int, list[set[int]]]()
    for key in sorted(entities, key=lambda key: -len(markers[key])):
        places = [covering.setdefault(offset, []) for a, b in entities[key].pieces for offset in range(a, b)]
        if key not in rejected and all(markers[key] & others for place in places for others in place):
            kept.append(entities[key])
            for place in places:
                place.append(markers[key])
    if answers[0].identity != (ASKED, "", documents[0].text):  # A review has a line for each span.
        reading.skip("repeats of a text, which are joined", len(documents) - 1)
    reading.skip("conflicting entities", len(entities) - len(kept))
    known = [document.annotated_labels for document in documents]
    annotated = None if None in known else {label for labels in known for label in labels or ()}
    return replace(documents[0], entities=kept, rejected=[*rejected.values()], annotated_labels=annotated)
