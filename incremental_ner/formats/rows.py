"""A `datasets.Dataset`, or any other rows, as documents."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from incremental_ner.core import DataError, Document

from .reading import Reading
from .records.answers import answers_in
from .records.joining import joined
from .source import Source
from .tables.arrow import with_names


def documents_from_dataset(
    dataset: Iterable[Mapping[str, Any]],
    *,
    tag_column: str | None = None,
    tag_names: Sequence[str] | None = None,
    untyped_label: str | None = None,
    **options: Any,
) -> list[Document]:
    """Read a `datasets.Dataset` whose rows have a shape that `read_documents` reads, and take its options.

    Integer tags are named by `tag_names`, or else by the column's `ClassLabel`.

    >>> documents_from_dataset([{"tokens": ["Ida", "left"], "ner_tags": ["B-person", "O"]}])
    """
    if isinstance(dataset, Mapping):
        raise DataError(f"This is a dictionary, with {list(dataset)}. Give one split, such as dataset['train'].")
    reading = Reading(tag_column=tag_column, tag_names=tag_names, untyped_label=untyped_label, **options)
    features = None if tag_names else getattr(dataset, "features", None)
    items = (r if isinstance(r, Document) else (f"Row {n}", with_names(r, features)) for n, r in enumerate(dataset))
    return joined(answers_in(Source(Path("The dataset"), reading), items, container="json"), reading)


def as_documents(data: Any) -> list[Document]:
    """Documents as they are; rows through `documents_from_dataset`."""
    if data is None or isinstance(data, str | Path | Document):
        raise DataError(f"Expected a list of Documents, not a {type(data).__name__}. Read a file with read_documents.")
    return documents_from_dataset(data)
