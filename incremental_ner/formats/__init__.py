"""Files as documents. One reader a format."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from incremental_ner.core import DataError, Document

from .brat import read_brat
from .conll import read_conll
from .detection import reader_for, sources_in
from .records import read_records
from .source import Reading, Source
from .table import read_table

logger = logging.getLogger(__name__)


def read_documents(
    path: str | Path,
    *,
    format: str | None = None,
    encoding: str = "utf-8-sig",
    text_field: str | None = None,
    skip_bad: bool = False,
    tag_names: Sequence[str] | None = None,
    untyped_label: str | None = None,
) -> list[Document]:
    """Read a file, or every data file in a folder. What is skipped is logged as a warning.

    format: conll, conllu, csv, jsonl, doccano, prodigy, label-studio, brat or text. By default the file shows it.
    text_field: the key or column that holds the text.
    skip_bad: leave out a bad record, instead of stopping at it.
    tag_names: the names of tags that are numbers.
    untyped_label: the type of tags that have none: plain B and I.

    >>> documents = read_documents("examples/data/drugs.jsonl")
    """
    reading = Reading(format, encoding, text_field, skip_bad, tag_names, untyped_label)
    documents = read_all(Path(path), reading)
    if summary := reading.summary():
        logger.warning("%s: %s", path, summary)
    return documents


def read_all(path: Path, reading: Reading) -> list[Document]:
    """As `read_documents`, and leaves in `reading` what it met."""
    documents = [document for source in sources_in(path, reading) for document in READERS[reader_for(source)](source)]
    if not documents:
        raise DataError(f"{path} holds no documents. {reading.summary() or ''}".strip())
    return documents


def _read_text(source: Source) -> Iterator[Document]:
    """A document a line, annotated for nothing."""
    source.reading.formats.add("text")
    for number, line in source.lines():
        with source.record(), source.at(f"line {number}"):
            if line.strip():
                yield Document(line, annotated_labels=(), id=str(number - 1))


READERS = {"conll": read_conll, "csv": read_table, "json": read_records, "brat": read_brat, "text": _read_text}
