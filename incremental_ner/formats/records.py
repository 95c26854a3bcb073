"""JSON records as documents, from whichever tool wrote them."""

from collections.abc import Iterator, Mapping
from typing import Any

from incremental_ner.core import DataError, Document, Entity, option
from incremental_ner.core.limits import check_length

from .json_values import json_values
from .label_studio import document_from_task, is_task, text_of_task
from .offsets import code_points, in_code_points, short_line_ends, utf16_units
from .rows import document_from_row
from .source import Reading, Source

_SPAN_FIELDS = ("entities", "spans", "label", "labels", "ents", "annotations")
_TAG_FIELDS = ("ner_tags", "tags", "labels", "ner")


def read_records(source: Source) -> Iterator[Document]:
    for number, (place, record) in enumerate(json_values(source)):
        with source.record(), source.at(place):
            if document := _document(as_record(record), source.reading, number=number):
                yield document


def as_record(value: Any) -> Mapping[str, Any]:
    """Also spaCy's pair of a text and its annotations, and one annotation as Label Studio's storage writes it."""
    match value:
        case [str(text), dict(fields)]:
            return {"text": text, **fields}
        case {"task": dict(task), "result": list()}:
            return {**task, "annotations": [value]}
    if not isinstance(value, Mapping):
        raise DataError(f"expected a record with text and entities, but found a {type(value).__name__}.")
    return value


def text_of(record: Mapping[str, Any], field: str | None) -> str:
    """The text of a record of any tool."""
    key = field or _key(record, "text") or "data"
    if is_task(record) and (key == "data" or key not in record):
        text = text_of_task(record["data"], field)
    elif key in record:
        text = record[key]
    elif field is None and isinstance(record.get("tokens"), list):
        text = " ".join(map(str, record["tokens"]))
    else:
        raise DataError(f"the record has the fields {list(record)}. Name the text's with {option('text_field')}.")
    if not isinstance(text, str):
        raise DataError(f"the text must be a string, not {'null' if text is None else type(text).__name__}.")
    check_length(text)
    return text


def _document(record: Mapping[str, Any], reading: Reading, *, number: int) -> Document | None:
    name = str(number if record.get("id") is None else record["id"])
    keys = [key for field in _SPAN_FIELDS if (key := _key(record, field))]
    key = next((key for key in keys if record[key] and isinstance(record[key], list | Mapping)), next(iter(keys), ""))
    format = reading.format if reading.format not in (None, "jsonl") else _tool(record, key)
    reading.formats.add(format)
    if format == "label-studio":
        return document_from_task({"data": {}, **record} if is_task(record) else {"data": record}, reading, name=name)
    if format == "prodigy" and record.get("answer") in ("reject", "ignore"):
        reading.skipped[f"answered {record['answer']}"] += 1
        return None
    if format == "jsonl" and key != "entities" and (tags := _tag_field(record)):
        return document_from_row(record, number, tags, reading.tag_names, reading.untyped_label)
    text = text_of(record, reading.text_field)
    if format == "jsonl":
        unlabelled = {} if key else {"annotated_labels": record.get("annotated_labels") or []}
        unread = [field for field, value in record.items() if isinstance(value, list) and field != "annotated_labels"]
        reading.skipped.update(f"lists under the unknown field {field!r}" for field in unread if not key)
        return document_from_row({**record, **unlabelled, "text": text, "entities": record.get(key, [])}, number, "")
    countings = [utf16_units, code_points] if format == "doccano" else [code_points, utf16_units]
    entities = in_code_points(text, _entities(record.get(key) or [], key), [*countings, short_line_ends])
    binary = record.get("_view_id") == "ner"  # Prodigy asked about one span, and not about the rest of the text.
    return Document(text, entities, () if binary else None, name)


def _tag_field(record: Mapping[str, Any]) -> str | None:
    fields = [field for field in _TAG_FIELDS if "tokens" in record and isinstance(record.get(field), list)]
    return next((field for field in fields if all(isinstance(tag, str | int) for tag in record[field])), None)


def _key(record: Mapping[str, Any], name: str) -> str | None:
    return name if name in record else next((key for key in record if key.strip().lower() == name), None)


def _tool(record: Mapping[str, Any], key: str) -> str:
    if is_task(record) and ("text" not in record or key == "annotations"):
        return "label-studio"
    spans = record.get(key)
    first = spans[0] if isinstance(spans, list) and spans else {}
    if _tag_field(record) and key != "spans":
        return "jsonl"
    if key.lower() in ("entities", "ents") and isinstance(first, Mapping) and "start_offset" not in first:
        return "doccano" if "Comments" in record and not spans else "jsonl"
    if key.lower() == "spans" or "_input_hash" in record or record.get("answer") in ("accept", "reject", "ignore"):
        return "prodigy"
    return "doccano" if isinstance(spans, list) else "jsonl"


def _entities(spans: Any, key: str) -> list[Entity]:
    try:
        return [_entity(span) for span in spans]
    except (KeyError, TypeError, ValueError):
        raise DataError(
            f'{key} must be a list of spans like [0, 3, "person"] or {{"start": 0, "end": 3, "label": "person"}}.'
        ) from None


def _entity(span: Any) -> Entity:
    if isinstance(span, list):
        start, end, label = span
        return Entity(start, end, label)
    if "start_offset" in span:
        return Entity(span["start_offset"], span["end_offset"], span["label"])
    return Entity(span["start"], span["end"], span["label"], str(span.get("text") or ""))
