"""Files as documents. One reader a format."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from incremental_ner.core import DataError, Document

from .detection import reader_for
from .folders import sources_in
from .reading import Reading
from .records.answers import Item, answers_in
from .records.joining import joined
from .source import Source
from .standoff.brat import read_brat
from .standoff.pubtator import read_pubtator
from .standoff.webanno import read_webanno
from .tables.arrow import read_arrow
from .tables.conll import read_conll
from .tables.items import read_json
from .tables.sheets import read_csv, read_xlsx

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
    tag_column: str | None = None,
    map: Mapping[str, str] | str | None = None,
) -> list[Document]:
    """Read a file, or every data file in a folder. What is skipped is logged as a warning.

    format: one of those in docs/data.md. By default the file shows it.
    text_field: the key or column that holds the text.
    skip_bad: leave out a bad record, instead of stopping at it.
    tag_names: the names of tags that are numbers.
    untyped_label: the type of tags that have none: plain B and I.
    tag_column: the key or column that holds the tags or spans; "none" if the data has no labels.
    map: new names for types, such as {"location": "LOC"}. An empty name leaves a type out.

    >>> documents = read_documents("examples/data/drugs.jsonl")
    """
    reading = Reading(format, encoding, text_field, skip_bad, tag_names, untyped_label, tag_column, map)
    documents = read_all([Path(path)], reading)
    if summary := reading.summary():
        logger.warning("%s: %s", path, summary)
    return documents


def read_all(paths: Sequence[Path], reading: Reading) -> list[Document]:
    """As `read_documents`, and leaves in `reading` what it met. Answers about one text are joined across files."""
    answers = []
    for path in paths:
        found = []
        for source in sources_in(path, reading):
            reader = reader_for(source)
            found += answers_in(source, READERS[reader](source), container=reader)
        if not found:
            raise DataError(f"{path} holds no documents. {reading.summary() or ''}".strip())
        answers += found
    return joined(answers, reading)


def _read_text(source: Source) -> Iterator[Document]:
    """A document a line, annotated for nothing."""
    (reading := source.reading).formats.add("text")
    for number, line in source.lines():
        with source.record(), source.at(f"line {number}"):
            if line.strip():
                yield reading.finished(Document(line, annotated_labels=(), id=str(number - 1)))


READERS: dict[str, Callable[[Source], Iterator[Item]]] = {
    **{"json": read_json, "csv": read_csv, "xlsx": read_xlsx, "parquet": read_arrow, "arrow": read_arrow},
    **{"conll": read_conll, "brat": read_brat, "webanno": read_webanno, "pubtator": read_pubtator, "text": _read_text},
}
