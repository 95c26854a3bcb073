"""Records, from JSON Lines or a `datasets.Dataset`, as documents."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from incremental_ner.core import DataError, Document, Entity, option
from incremental_ner.text.tags import tagged_document


def documents_from_dataset(
    dataset: Iterable[Mapping[str, Any]],
    *,
    tag_column: str = "ner_tags",
    tag_names: Sequence[str] | None = None,
    untyped_label: str | None = None,
) -> list[Document]:
    """Read a `datasets.Dataset` that has `tokens` and `ner_tags`, or `text` and `entities`.

    Integer tags are named by the column's `ClassLabel`, or else by `tag_names`. `untyped_label` is the type of
    tags that have none: plain B and I.

    >>> documents_from_dataset([{"tokens": ["Ida", "left"], "ner_tags": ["B-person", "O"]}])
    """
    if isinstance(dataset, Mapping):
        raise DataError(f"This is a dictionary, with {list(dataset)}. Give one split, such as dataset['train'].")
    column = (getattr(dataset, "features", None) or {}).get(tag_column)
    names = tag_names or getattr(getattr(column, "feature", None), "names", None)
    documents = []
    for number, row in enumerate(dataset):
        try:
            documents.append(document_from_row(row, number, tag_column, names, untyped_label))
        except DataError as error:
            raise DataError(f"Row {number}: {error}") from None
    return documents


def as_documents(data: Any) -> list[Document]:
    """Documents as they are; rows through `documents_from_dataset`."""
    if data is None or isinstance(data, str | Path | Document):
        raise DataError(f"Expected a list of Documents, not a {type(data).__name__}. Read a file with read_documents.")
    return documents_from_dataset(data)


def document_from_row(
    row: Any, number: int, tag_column: str, tag_names: Sequence[str] | None = None, untyped: str | None = None
) -> Document:
    if isinstance(row, Document):
        return row
    if not isinstance(row, Mapping):
        raise DataError(f"expected a record with text and entities, but found a {type(row).__name__}.")
    name = str(number if row.get("id") is None else row["id"])
    if "text" in row and "entities" in row:
        return Document(row["text"], _entities(row["entities"]), _listed(row, "annotated_labels"), name)
    if "tokens" in row and tag_column in row:
        words = _listed(row, "tokens") or []
        if not all(isinstance(word, str) for word in words):
            raise DataError("tokens must be a list of strings.")
        tags = [_tag_name(tag, tag_names) for tag in _listed(row, tag_column) or []]
        return tagged_document(words, tags, id=name, untyped=untyped)
    raise DataError(f"the record has the fields {list(row)}. It needs text and entities, or tokens and {tag_column}.")


def _listed(row: Mapping[str, Any], name: str) -> Sequence[Any] | None:
    if not isinstance(row.get(name), list | tuple | None):
        raise DataError(f"{name} must be a list, not {row[name]!r}.")
    return row.get(name)


def _entities(records: Any) -> list[Entity]:
    if isinstance(records, Mapping) and all(isinstance(column, list) for column in records.values()):
        records = [dict(zip(records, values, strict=True)) for values in zip(*records.values(), strict=True)]
    try:
        return [_entity(record) for record in records]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise DataError('entities must be a list of objects like {"start": 0, "end": 3, "label": "person"}.') from None


def _entity(record: Mapping[str, Any]) -> Entity:
    quote, fragments = str(record.get("text") or ""), tuple((a, b) for a, b in record.get("fragments") or ())
    return Entity(record["start"], record["end"], record["label"], quote, record.get("score"), fragments)


def _tag_name(tag: Any, names: Sequence[str] | None) -> str:
    if isinstance(tag, str):
        return tag
    if names is None:
        raise DataError(
            f"the tags are numbers with no names. Give them in order, with {option('tag_names', 'O,B-x,I-x')}."
        )
    if not isinstance(tag, int) or not 0 <= tag < len(names):
        raise DataError(f"the tag {tag!r} is not one of the {len(names)} named tags.")
    return names[tag]
