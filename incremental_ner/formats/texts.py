"""A file as texts to tag, one at a time, each with the record that its entities go into."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from incremental_ner.core import Document
from incremental_ner.core.limits import check_length

from . import READERS
from .certainty import NO_LABELS
from .detection import reader_for
from .folders import sources_in
from .reading import Reading
from .records.answers import as_record
from .records.json_values import json_values
from .records.label_studio import is_task, text_of_task
from .records.shapes import text_in
from .records.values import are_predictions, are_suggestions
from .source import Source

Record = dict[str, Any]


def texts_in(path: Path, reading: Reading) -> Iterator[tuple[Record, str]]:
    """Lines and records are read as they are asked for, and keep their other fields. Labels are not looked at."""
    reading.tag_column = NO_LABELS
    for source in sources_in(path, reading):
        for number, (record, text) in enumerate(_texts(source)):
            file = {"file": source.path.relative_to(path).as_posix()} if path.is_dir() else {}
            yield {"id": str(number), **file, "text": text, **record}, text


def _texts(source: Source) -> Iterator[tuple[Record, str]]:
    if (reader := reader_for(source, plain_txt=True)) == "text":
        for number, line in source.lines():
            with source.record(), source.at(f"line {number}"):
                check_length(line)
                yield {"id": str(number - 1)}, line
        return
    predicted = reader == "json" and bool(source.head) and _holds_predictions(source)
    for item in READERS[reader](source):
        if isinstance(item, Document):
            yield {"id": item.id}, item.text
            continue
        with source.record(), source.at(item[0]):
            record, wanted = dict(as_record(item[1])), source.reading.text_field
            if is_task(record) and (wanted or "text") not in record:
                check_length(text := text_of_task(record["data"], wanted))
            else:
                text = (found := text_in(record, wanted)).text
                record |= {"text_field": found.field} if record.get("text", text) != text else {}
            if (
                "entities" in record and not predicted and not are_suggestions(record["entities"])
            ):  # They are a person's, and ours take their place.
                record.setdefault("input_entities", record["entities"])
            yield record, text


def _holds_predictions(source: Source) -> bool:
    """Whether the first entities in the file have scores."""
    records = json_values(Source(source.path, replace(source.reading)))
    given: Iterator[Any] = (
        record.get("entities", [{}]) if isinstance(record, Mapping) else [{}] for _, record in records
    )
    return are_predictions(next(filter(None, given), None))
