"""What a data file holds, to be looked at before learning from it."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from incremental_ner.core import Document, Entity
from incremental_ner.text.words import on_word_boundaries

from . import read_all
from .reading import Reading


def inspect_documents(path: str | Path, **keywords: Any) -> dict[str, Any]:
    """Counts of what `read_documents` reads and skips with these keywords, and each type's commonest mentions.

    >>> inspect_documents("examples/data/drugs.jsonl")["labels"]
    """
    return summarise(Path(path), Reading(**keywords))


def summarise(path: Path, reading: Reading) -> dict[str, Any]:
    documents = read_all([path], reading)
    mentions: dict[str, Counter[str]] = {}
    for entity in (entity for document in documents for entity in document.entities):
        mentions.setdefault(entity.label, Counter())[entity.text] += 1
    return {
        "format": ", ".join(sorted(reading.formats)),
        "documents": len(documents),
        "entities": sum(len(document.entities) for document in documents),
        "labels": {label: mentions[label].total() for label in sorted(mentions)},
        "skipped": dict(reading.skipped),
        "first_fault": reading.first_fault,
        "rejected": sum(len(document.rejected) for document in documents),
        "suggested": sum(entity.suggested for document in documents for entity in document.entities),
        "nested": sum(1 for document in documents for _ in inner_entities(document)),
        "discontinuous": sum(bool(entity.fragments) for document in documents for entity in document.entities),
        "inside_a_word": sum(on_word_boundaries(d.text, d.entities).count(False) for d in documents),
        "longest_document": max(len(document.text) for document in documents),
        "examples": {label: [text for text, _ in mentions[label].most_common(3)] for label in sorted(mentions)},
    }


def inner_entities(document: Document) -> Iterator[Entity]:
    """Those that lie inside a longer one, of the entities that are in one piece."""
    widest = (0, 0)
    for entity in sorted((e for e in document.entities if not e.fragments), key=lambda e: (e.start, -e.end)):
        if entity.end > widest[1]:
            widest = (entity.start, entity.end)
        elif (entity.start, entity.end) != widest:
            yield entity
