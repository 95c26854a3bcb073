"""Documents as JSON Lines or as CoNLL."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from incremental_ner.core import DataError, Document, Entity
from incremental_ner.core.files import whole_file
from incremental_ner.text.words import split_words

_SUFFIXES = {"jsonl": (".jsonl", ".ndjson", ".json"), "conll": (".conll", ".txt", ".tsv", ".iob", ".iob2", ".bio")}
_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029]")


def write_documents(documents: Iterable[Document], path: str | Path, *, tokenized: bool = False) -> dict[str, int]:
    """Write JSON Lines (.jsonl) or CoNLL (.conll), and return what CoNLL could not hold, as reason to count.

    tokenized: the texts are words with spaces between them, so CoNLL need not cut off punctuation.

    >>> write_documents(read_documents("examples/data/drugs.jsonl"), "drugs.conll")
    """
    format, lost = output_format(Path(path)), Counter[str]()
    with whole_file(Path(path)) as file:
        for document in documents:
            file.writelines(
                [json_line(document.to_dict())] if format == "jsonl" else _conll_lines(document, lost, tokenized)
            )
    return dict(lost)


def output_format(path: Path) -> str:
    for format, suffixes in _SUFFIXES.items():
        if path.suffix.lower() in suffixes:
            return format
    raise DataError(f"{path} does not say which format to write. End its name in .jsonl or .conll.")


def json_line(record: Mapping[str, Any]) -> str:
    """With escapes also for the characters that a terminal obeys, or that some programs take for a line's end."""
    text = json.dumps(record, ensure_ascii=False, default=str)  # A table may have dates.
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"


def _conll_lines(document: Document, lost: Counter[str], tokenized: bool) -> Iterator[str]:
    text, entities = document.text, _flat(document, lost)
    cuts = {edge for entity in entities for edge in (entity.start, entity.end)}
    cuts.update(edge for match in re.finditer(r"\S+", text) for edge in match.span())
    cuts.update(edge for word in ([] if tokenized else split_words(text)) for edge in word)
    words = [(start, end) for start, end in pairwise(sorted(cuts)) if not text[start].isspace()]
    if not words:
        lost["documents without a word"] += 1
        return
    if document.annotated_labels is not None:
        lost["annotated_labels, so its O tags stand for every type"] += 1
    entities.reverse()
    for start, end in words:
        while entities and entities[-1].end <= start:
            entities.pop()
        inside = entities and entities[-1].start <= start
        tag = f"{'B' if entities[-1].start == start else 'I'}-{' '.join(entities[-1].label.split())}" if inside else "O"
        yield f"{text[start:end]}\t{tag}\n"
    yield "\n"


def _flat(document: Document, lost: Counter[str]) -> list[Entity]:
    """Of overlapping entities the first, and then the longest."""
    kept: list[Entity] = []
    for entity in sorted(document.entities, key=lambda entity: (entity.start, -entity.end)):
        if entity.fragments:
            lost["discontinuous entities"] += 1
        elif kept and entity.start < kept[-1].end:
            lost["nested or overlapping entities"] += 1
        else:
            kept.append(entity)
    return kept
