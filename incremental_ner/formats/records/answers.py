"""Records as documents, from whichever tool wrote them and whichever container held them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count, groupby
from typing import Any

from incremental_ner.core import DataError, Document, Entity
from incremental_ner.text.tags import tagged_document

from ..certainty import called, check_no_inline_labels, no_such_field
from ..offsets import code_points, in_code_points, short_line_ends, utf16_units
from ..reading import Reading
from ..reviews import ASKED
from ..source import Source
from . import label_studio
from .joining import Answer
from .json_values import AnnotatorRecord
from .shapes import Labels, Record, Text, counts_words, labels_in_record, spans_of_words, text_in
from .values import decoded, entity_of

Item = Document | tuple[str, Any]
"""What a reader yields: a document, or a record with its place."""


def answers_in(source: Source, items: Iterable[Item], *, container: str) -> list[Answer]:
    reading, answers, fields, tools = source.reading, list[Answer](), dict[str, None](), set[str]()
    repeats = defaultdict[Any, Iterator[int]](count)
    for number, item in enumerate(items):
        if isinstance(item, Document):
            answers.append(Answer(item, bare=container == "text"))
            continue
        with source.record(), source.at(item[0]):
            fields.update(dict.fromkeys(record := as_record(item[1])))
            name = str(number if record.get("id") in (None, "") else record["id"])
            tool, found = _answers(record, reading, name=name)
            tools.add(tool)
            if record is item[1] and label_studio.is_task(record):  # Whole tasks of one export stay apart.
                found = [replace(a, identity=a.identity and (a.identity, next(repeats[a.identity]))) for a in found]
            answers += found
    if fields and reading.tag_column and not (reading.unlabelled or called(reading.tag_column, fields)):
        raise source.error("all records", no_such_field("tag_column", reading.tag_column, fields))
    if not reading.unlabelled and reading.format != "text":
        with source.at("its text"):
            check_no_inline_labels([answer.document.text for answer in answers if answer.bare])
    if "label-studio" in tools and not reading.unlabelled:  # Its flat exports give such a task no mark of their own.
        tools, annotated = {"label-studio"}, [answer for answer in answers if not answer.bare]
        reading.skip("tasks that nobody annotated", len(answers) - len(answers := annotated))
    reading.formats |= tools if container == "json" or "label-studio" in tools else {container} if tools else set()
    return answers


def as_record(value: Any) -> Record:
    """Also spaCy's pair of a text and its annotations, and one annotation as Label Studio's storage writes it."""
    match value:
        case [str(text), dict(fields)]:
            return {"text": text, **fields}
        case {"task": dict(task), "result": list()}:
            return {**task, "annotations": [value]}
    if not isinstance(value, Mapping):
        raise DataError(f"expected a record with text and entities, but found a {type(value).__name__}.")
    return value


def _answers(record: Record, reading: Reading, *, name: str) -> tuple[str, list[Answer]]:
    """The tool that wrote the record, and what it says."""
    if task := label_studio.as_task(record, reading):
        return "label-studio", label_studio.answers_to(task, reading, name=name)
    if str(record.get("status")).lower() == "discarded" and not reading.unlabelled:
        reading.skip("discarded records")
        return "jsonl", []
    wanted = reading.text_field or (reading.fitting_field if reading.fitting_field in record else None)
    text, annotated = text_in(record, wanted), _annotated_labels(record)
    labels = labels_in_record(record, text, reading)
    tool = _tool(record, labels, reading)
    if tool == "prodigy":
        return tool, list(_prodigy(record, text, labels, reading, name=name))
    rejected = _rejected(record, reading)
    if labels is None:
        document = reading.finished(Document(text.text, (), annotated or (), name, rejected), tokenized=not text.raw)
        return tool, [Answer(document, bare=not rejected)]
    identity = (tool, name, text.text) if tool == "doccano" and "id" in record else None
    if ASKED in record and "rejected" in record:
        if not (labels.spans or rejected):
            reading.skip("suggestions that were passed over")
            return tool, []
        identity = (ASKED, "", text.text)
    by_user = groupby(sorted(labels.spans, key=_user), key=_user) if identity and labels.spans else []
    parts = [replace(labels, spans=list(spans)) for _, spans in by_user] or [labels]
    documents = [_document(text, part, reading, tool, annotated, name) for part in parts]
    if rejected:
        own = reading.finished(Document(documents[0].text, rejected=rejected), tokenized=not text.raw).rejected
        documents = [replace(document, rejected=own) for document in documents]
    if record.get("suggested") is True and "id" not in record:  # For doccano, whose exports add an id.
        documents = [replace(d, entities=[replace(e, suggested=True) for e in d.entities]) for d in documents]
    return tool, [Answer(document, identity) for document in documents]


def _rejected(record: Record, reading: Reading) -> list[Entity]:
    spans = decoded(record[field]) if (field := called("rejected", record)) and not reading.unlabelled else None
    return [entity_of(span, reading) for span in spans] if isinstance(spans, list) else []


def _document(text: Text, labels: Labels, reading: Reading, tool: str, annotated: Any, name: str) -> Document:
    words, entities = text.words or text.text.split(), [entity_of(span, reading) for span in labels.spans]
    if labels.tags:
        tags = [reading.tag_name(tag) for tag in labels.tags]
        document = tagged_document(words, tags, id=name, untyped=reading.untyped_label)
    elif counts_words(text, labels, entities, reading.format):
        document = spans_of_words(words, entities, inclusive=reading.format != "token-spans")
    else:
        in_a_browser = tool in ("doccano", "ner-annotator") and not _from_python(labels, tool)
        countings = [utf16_units, code_points] if in_a_browser else [code_points, utf16_units]
        entities = entities if tool == "jsonl" else in_code_points(text.text, entities, [*countings, short_line_ends])
        return reading.finished(Document(text.text, entities, annotated, name), tokenized=not text.raw)
    return reading.finished(replace(document, annotated_labels=annotated, id=name), tokenized=True)


def _from_python(labels: Labels, tool: str) -> bool:
    """doccano writes no list of three under this name, but spaCy's users do."""
    return tool == "doccano" and labels.field == "entities" and not all(isinstance(s, Mapping) for s in labels.spans)


def _prodigy(record: Record, text: Text, labels: Labels | None, reading: Reading, *, name: str) -> Iterator[Answer]:
    """A binary task asked about its spans, and not about the rest of the text."""
    binary, answer, labels = record.get("_view_id") == "ner", record.get("answer"), labels or Labels("spans", None)
    identity = ("prodigy", str(record["_input_hash"]), text.text) if "_input_hash" in record else None

    def answered(*answers: str | None) -> Document:
        spans = [s for s in labels.spans if (s.get("answer", answer) if isinstance(s, Mapping) else answer) in answers]
        annotated = () if binary else _annotated_labels(record)
        return _document(text, replace(labels, spans=spans), reading, "prodigy", annotated, name)

    if answer in ("reject", "ignore") and not reading.unlabelled:
        if binary and answer == "reject":
            yield Answer(_as_rejected(answered("reject")), identity)
        else:
            reading.skip(f"answered {answer}")
        return
    accepted, rejected = answered("accept", None), answered("reject").entities
    kept = [entity for entity in accepted.entities if entity not in rejected]
    standing = (True, "") if "versions" in record else None  # A review.
    yield Answer(replace(accepted, entities=kept, rejected=rejected), identity, standing)
    reading.skip("spans answered ignore", len(answered("ignore").entities))


def _as_rejected(document: Document) -> Document:
    return replace(document, entities=(), rejected=document.entities)


def _tool(record: Record, labels: Labels | None, reading: Reading) -> str:
    if reading.format in ("doccano", "prodigy", "gliner", "token-spans", "ner-annotator"):
        return reading.format
    if "_input_hash" in record or record.get("answer") in ("accept", "reject", "ignore"):
        return "prodigy"
    if labels is None or labels.tags:
        return "jsonl"
    if "tokenized_text" in record or isinstance(record, AnnotatorRecord):
        return "gliner" if "tokenized_text" in record else "ner-annotator"
    first, own = next(iter(labels.spans), None), labels.field.lower().endswith(("entities", "ents"))
    if labels.field.lower() == "spans":
        return "prodigy"
    if isinstance(first, Mapping):
        return "doccano" if "start_offset" in first or not own else "jsonl"
    return "doccano" if first or not own or "Comments" in record else "jsonl"


def _annotated_labels(record: Record) -> Any:
    labels = decoded(record.get("annotated_labels"))
    if not isinstance(labels, list | None) and labels != "":
        raise DataError(f"annotated_labels must be a list, not {labels!r}.")
    return None if labels == "" else labels


def _user(span: Any) -> str:
    return str(span.get("user")) if isinstance(span, Mapping) else ""
