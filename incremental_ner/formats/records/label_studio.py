"""Label Studio's tasks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from incremental_ner.core import DataError, Document, Entity, option
from incremental_ner.core.errors import UncertainError

from ..certainty import called, no_such_field
from ..offsets import code_points, in_code_points, short_line_ends, utf16_units
from ..reading import Reading
from .joining import Answer
from .shapes import Record
from .values import decoded

_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
_LOCATION = re.compile(r"(/data/|/storage-data/|(https?|s3|gs|azure-blob|file)://)\S+")


def is_task(record: Record) -> bool:
    annotated = {"annotations", "completions"} & record.keys()
    return isinstance(record.get("data"), Mapping) and bool(annotated or not {"entities", "spans"} & record.keys())


def as_task(record: Record, reading: Reading) -> Record | None:
    """JSON-MIN and CSV have a flat record for each annotation, with a field for each of the project's controls."""
    if reading.unlabelled:
        return {"data": record["data"], "annotations": [{}]} if is_task(record) else None
    if is_task(record):
        return record
    wanted = record if reading.tag_column is None else [called(reading.tag_column, record)]
    lists = {name: value for name in wanted if name and isinstance(value := decoded(record[name]), list)}
    values = [item for items in lists.values() for item in items if isinstance(item, Mapping) and _is_result(item)]
    marked = "annotation_id" in record and ("lead_time" in record or not any(lists.values()))
    if not (values or marked or reading.format == "label-studio"):
        return None
    data = {name: value for name, value in record.items() if name not in lists and name not in _BOOKKEEPING}
    annotation = {"result": [{"value": value} for value in values], "updated_at": record.get("updated_at")}
    submitted = values or record.get("annotation_id") not in (None, "")
    return {"id": record.get("id"), "data": data, "annotations": [annotation] if submitted else []}


def _is_result(value: Record) -> bool:
    return "start" in value and any(key.endswith("labels") or key == "taxonomy" for key in value)


def answers_to(task: Record, reading: Reading, *, name: str) -> list[Answer]:
    """Of several annotations, the one marked as ground truth counts, or else the one changed last."""
    try:
        annotations = task.get("annotations") or task.get("completions") or []
        submitted = [a for a in annotations if not (a.get("was_cancelled") or a.get("skipped"))]
        reading.skip("cancelled annotations", len(annotations) - len(submitted))
        reading.skip("tasks that nobody annotated", not annotations)
        reading.skip("predictions", len(task.get("predictions") or []))
        if not submitted:
            return []
        reading.skip("other annotations of the same task", len(submitted) - 1)
        chosen = max(reversed(submitted), key=_standing)
        fields = _entities_by_field(chosen.get("result") or [], reading)
        if len(fields) > 1 and reading.text_field in fields:
            reading.skip("spans in other fields", sum(map(len, fields.values())) - len(fields[reading.text_field]))
            fields = {reading.text_field: fields[reading.text_field]}
        documents = [_in_its_field(task["data"], found, reading, field, name) for field, found in fields.items()]
    except (AttributeError, TypeError):
        raise DataError(f"task {name} is not as Label Studio writes one. Export the project as JSON.") from None
    except DataError as error:
        raise type(error)(f"task {name}: {error}") from None
    identities = [None if task.get("id") in (None, "") else ("label-studio", name, d.text) for d in documents]
    return [Answer(reading.finished(d), i, _standing(chosen)) for d, i in zip(documents, identities, strict=True)]


def _standing(annotation: Record) -> tuple[bool, str]:
    return bool(annotation.get("ground_truth")), str(annotation.get("updated_at") or "")


def _entities_by_field(results: Sequence[Record], reading: Reading) -> dict[str | None, list[Entity]]:
    """A project may have several texts a task. Each that has spans becomes a document."""
    fields: dict[str | None, list[Entity]] = {}
    regions = [(result, value) for result in results if {"start", "end"} <= (value := result.get("value") or {}).keys()]
    typed = [(result, value) for result, value in regions if _labels(value)]
    for _, value in regions:
        kinds = [key for key in value if key.endswith("labels") or (key == "choices" and not typed)]
        if kind := next((key for key in kinds if key != "labels"), None):
            raise UncertainError(f"its spans are {kind}, which are not read. Label plain text, with <Labels>.")
    for result, value in typed:
        entities = [Entity(value["start"], value["end"], label, _quote(value)) for label in _labels(value)]
        fields.setdefault(result.get("to_name"), []).extend(entities)
    reading.skip("results that are not spans", len(results) - len(typed))
    return fields or {None: []}


def text_of_task(data: Record, field: str | None) -> str:
    """The text of a task that has no quotes to go by."""
    keys = _text_keys(data, field)
    if len(keys) > 1 and "text" not in keys:
        raise _which_field(data, "any of several fields could be the text")
    return data[keys[0]]


def _in_its_field(data: Record, entities: list[Entity], reading: Reading, shown: str | None, name: str) -> Document:
    """shown: the name of the editor's text, which is as a rule its key too."""

    def document(text: str) -> Document:
        """The editor writes a line break in a quote as a backslash and an n."""
        quoted = [
            e if "\\n" not in e.text or e.text in text else replace(e, text=e.text.replace("\\n", "\n"))
            for e in entities
        ]
        return Document(text, in_code_points(text, quoted, [code_points, utf16_units, short_line_ends]), id=name)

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
        raise faults[0] if len(keys) == 1 else DataError(f"the quotes fit none of {keys}. In the first, {faults[0]}")
    key = next((key for key in (shown, reading.fitting_field, "text") if key in fitting), next(iter(fitting)))
    if key not in (shown, reading.fitting_field, "text") and len({found.text for found in fitting.values()}) > 1:
        raise _which_field(data, f"the quotes fit each of {list(fitting)}")
    reading.fitting_field = key
    return fitting[key]


def _text_keys(data: Record, field: str | None) -> list[str]:
    keys = sorted((k for k, v in data.items() if isinstance(v, str) and field in (None, k)), key=lambda k: k != "text")
    if not keys:
        if not (others := [key for key, value in data.items() if isinstance(value, str)]):
            raise DataError(f"none of its fields {list(data)} holds a text.")
        raise no_such_field("text_field", field or "", others)
    texts = [key for key in keys if not _LOCATION.fullmatch(data[key])]
    if not texts or (keys[0] == "text" and "text" not in texts):
        raise DataError(
            f"it holds the path {data[keys[0]]!r}, not the text, and paths are never opened. Put the file's text "
            "in its place."
        )
    return texts


def _which_field(data: Record, cause: str) -> DataError:
    return UncertainError(f"{cause}. Its fields are {list(data)}. Name the text's with {option('text_field')}.")


def _labels(value: Record) -> list[str]:
    labels = value.get("labels") or ["/".join(path) for path in value.get("taxonomy") or []]
    return [labels] if isinstance(labels, str) else labels


def _quote(value: Record) -> str:
    return value["text"] if isinstance(value.get("text"), str) else ""
