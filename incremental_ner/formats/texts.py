"""A file as texts to tag, one at a time, each with the record that its entities go into."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from incremental_ner.core.limits import check_length

from . import READERS
from .detection import reader_for, sources_in
from .json_values import json_values
from .records import as_record, text_of
from .source import Reading, Source
from .table import has_texts, text_rows

Record = dict[str, Any]


def texts_in(path: Path, reading: Reading) -> Iterator[tuple[Record, str]]:
    """Text, JSON Lines and CSV with a text a row are read as they are asked for, and keep their other fields."""
    for source in sources_in(path, reading):
        for number, (record, text) in enumerate(_texts(source)):
            file = {"file": source.path.relative_to(path).as_posix()} if path.is_dir() else {}
            yield {"id": str(number), **file, "text": text, **record}, text


def _texts(source: Source) -> Iterator[tuple[Record, str]]:
    reader = reader_for(source, plain_txt=True)
    if reader == "text":
        for number, line in source.lines():
            with source.record(), source.at(f"line {number}"):
                check_length(line)
                yield {"id": str(number - 1)}, line
    elif reader == "json":
        for place, record in json_values(source):
            with source.record(), source.at(place):
                fields = dict(as_record(record))
                yield fields, text_of(fields, source.reading.text_field)
    elif reader == "csv" and has_texts(source):
        for number, record, text in text_rows(source):
            with source.record(), source.at(f"line {number}"):
                check_length(text)
                yield record, text
    else:
        yield from (({"id": document.id}, document.text) for document in READERS[reader](source))
