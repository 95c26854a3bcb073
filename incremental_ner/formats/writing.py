"""Documents as JSON Lines, as CoNLL, or for an annotation tool."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from incremental_ner.core import DataError, Document, Entity, SettingsError, check_answered
from incremental_ner.core.files import whole_file
from incremental_ner.text.words import split_words

from .imports import doccano_record, label_studio_task

FORMATS = {"jsonl": "JSON Lines", "conll": "CoNLL", "label-studio": "Label Studio", "doccano": "doccano"}
_JSON, _CONLL = (".jsonl", ".ndjson", ".json"), (".conll", ".txt", ".tsv", ".iob", ".iob2", ".bio")
_SUFFIXES = {"jsonl": _JSON, "conll": _CONLL, "label-studio": (".json",), "doccano": _JSON}
_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029]")


def write_documents(
    documents: Iterable[Document], path: str | Path, *, to: str | None = None, tokenized: bool = False
) -> dict[str, int]:
    """Write a file, and return what its format could not hold, as reason to count.

    to: jsonl, conll, label-studio or doccano. By default one of the first two, by the file's name.
    tokenized: the texts are words with spaces between them, so CoNLL need not cut off punctuation.

    >>> write_documents(read_documents("examples/data/drugs.jsonl"), "drugs.conll")
    """
    format, lost = output_format(Path(path), to), Counter[str]()
    with whole_file(Path(path)) as file:
        file.write("[\n" * (format == "label-studio"))
        for number, document in enumerate(documents):
            lost.update(["rejected spans"] * len(document.rejected) * (format != "jsonl"))
            if format == "conll":
                check_answered([document])
                file.writelines(_conll_lines(document, lost, tokenized))
            elif format == "label-studio":
                file.write("," * bool(number) + json_line(label_studio_task(document, lost)))
            else:
                file.write(json_line(doccano_record(document, lost) if format == "doccano" else document.to_dict()))
        file.write("]\n" * (format == "label-studio"))
    return dict(lost)


def output_format(path: Path, to: str | None = None) -> str:
    """A file whose name promised another format would not be read again."""
    if to is None:
        if format := next((name for name, suffixes in _SUFFIXES.items() if path.suffix.lower() in suffixes), None):
            return format
        raise DataError(f"{path} does not say which format to write. End its name in .jsonl or .conll.")
    if (format := re.sub("[ _]", "-", to.lower())) not in FORMATS:
        raise SettingsError(f"There is no output format called {to!r}. Choose from {', '.join(FORMATS)}.")
    if path.suffix and path.suffix.lower() not in _SUFFIXES[format]:
        raise SettingsError(f"{path} is for {FORMATS[format]}, so end its name in {_SUFFIXES[format][0]}.")
    return format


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
