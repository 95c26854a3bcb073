"""Label Studio's tasks."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from incremental_ner.core import DataError, Document, Entity, option

from .offsets import code_points, in_code_points, short_line_ends, utf16_units
from .source import Reading

_LOCATION = re.compile(r"(/data/|/storage-data/|(https?|s3|gs|azure-blob|file)://)\S+")


def is_task(record: Mapping[str, Any]) -> bool:
    return isinstance(record.get("data"), Mapping) and not {"entities", "spans", "label"} & record.keys()


def tasks_from_minimal(records: Sequence[Any]) -> Sequence[Any]:
    """JSON-MIN has a flat record for each annotation. Any other list is returned as it is."""
    if not all(isinstance(r, dict) for r in records) or not any("annotation_id" in r for r in records):
        return records
    tasks: dict[str, Any] = {}
    for number, record in enumerate(records):
        name = str(record.get("id", number))
        task = tasks.setdefault(name, {"id": name, "data": record, "annotations": []})
        if record.get("annotation_id") is not None:
            values = [item for field in record.values() if isinstance(field, list) for item in field]
            result = [{"value": value} for value in values if isinstance(value, dict)]
            task["annotations"].append({"result": result, "updated_at": record.get("updated_at")})
    return list(tasks.values())


def document_from_task(task: Mapping[str, Any], reading: Reading, *, name: str) -> Document | None:
    """Of several annotations, the one marked as ground truth counts, or else the one changed last."""
    try:
        annotations = task.get("annotations") or task.get("completions") or []
        submitted = [a for a in annotations if not (a.get("was_cancelled") or a.get("skipped"))]
        counts = {
            "cancelled annotations": len(annotations) - len(submitted),
            "tasks that nobody annotated": int(not annotations),
            "predictions": len(task.get("predictions") or []),
            "other annotations of the same task": max(len(submitted) - 1, 0),
        }
        reading.skipped += {reason: count for reason, count in counts.items() if count}  # type: ignore[arg-type]
        if not submitted:
            return None
        chosen = max(reversed(submitted), key=lambda a: (bool(a.get("ground_truth")), str(a.get("updated_at") or "")))
        values = [result.get("value") or {} for result in chosen.get("result") or []]
        spans = [value for value in values if {"start", "end"} <= value.keys() and _labels(value)]
        entities = [Entity(v["start"], v["end"], label, _quote(v)) for v in spans for label in _labels(v)]
    except (AttributeError, TypeError):
        raise DataError(f"task {name} is not as Label Studio writes one. Export the project as JSON.") from None
    if len(values) > len(spans):
        reading.skipped["results that are not spans"] += len(values) - len(spans)
    try:
        return _in_its_field(task["data"], entities, reading, name=name)
    except DataError as error:
        raise DataError(f"task {name}: {error}") from None


def text_of_task(data: Mapping[str, Any], field: str | None) -> str:
    """The text of a task that has no quotes to go by."""
    keys = _text_keys(data, field)
    if len(keys) > 1 and "text" not in keys:
        raise _which_field(data, "any of several fields could be the text")
    return data[keys[0]]


def _in_its_field(data: Mapping[str, Any], entities: list[Entity], reading: Reading, *, name: str) -> Document | None:
    def document(text: str) -> Document:
        return Document(text, in_code_points(text, entities, [code_points, utf16_units, short_line_ends]), id=name)

    field = reading.text_field
    if not any(entity.text for entity in entities):
        return document(text_of_task(data, field or (reading.fitting_field if reading.fitting_field in data else None)))
    keys, faults, fitting = _text_keys(data, field), [], {}
    for key in keys:
        try:
            fitting[key] = document(data[key])
        except DataError as fault:
            faults.append(fault)
    if not fitting:
        raise faults[0] if len(data) == 1 or field else _which_field(data, f"in {keys[0]!r}, {faults[0]}".rstrip("."))
    key = next((key for key in (reading.fitting_field, "text") if key in fitting), next(iter(fitting)))
    if key not in (reading.fitting_field, "text") and len({found.text for found in fitting.values()}) > 1:
        raise _which_field(data, f"the quotes fit each of {list(fitting)}")
    reading.fitting_field = key
    return fitting[key]


def _text_keys(data: Mapping[str, Any], field: str | None) -> list[str]:
    keys = sorted((k for k, v in data.items() if isinstance(v, str) and field in (None, k)), key=lambda k: k != "text")
    if not keys:
        raise _which_field(data, "it has no text" if field is None else f"it has no text under {field!r}")
    texts = [key for key in keys if not _LOCATION.fullmatch(data[key])]
    if not texts or (keys[0] == "text" and "text" not in texts):
        raise DataError(
            f"it holds the path {data[keys[0]]!r}, not the text, and paths are never opened. Put the file's text "
            "in its place."
        )
    return texts


def _which_field(data: Mapping[str, Any], cause: str) -> DataError:
    return DataError(f"{cause}. Its fields are {list(data)}. Name the text's with {option('text_field')}.")


def _labels(value: Mapping[str, Any]) -> list[str]:
    labels = value.get("labels") or ["/".join(path) for path in value.get("taxonomy") or []]
    return [labels] if isinstance(labels, str) else labels


def _quote(value: Mapping[str, Any]) -> str:
    return value["text"] if isinstance(value.get("text"), str) else ""
