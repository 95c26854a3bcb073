"""Documents as Label Studio and doccano import them. Each counts in `lost` what it cannot hold."""

import re
from bisect import bisect_left
from collections import Counter
from typing import Any

from incremental_ner.core import Document, Entity

from .certainty import Name, meaning

_OURS = ("id", "text", "text_field", "suggested", "answer", "status")


def label_studio_task(document: Document, lost: Counter[str]) -> dict[str, Any]:
    """For its template for named entities. A model's entities are predictions, which count only once submitted."""
    entities = _whole(document, lost)
    results = [label_studio_result(n, entity, "text", "label", entity.label) for n, entity in enumerate(entities)]
    if any(entity.suggested or entity.score is not None for entity in entities):
        return {"data": _data(document), "predictions": [{"model_version": "incremental-ner", "result": results}]}
    unlabelled = not entities and document.annotated_labels == frozenset()
    return {"data": _data(document), **({} if unlabelled else {"annotations": [{"result": results}]})}


def doccano_record(document: Document, lost: Counter[str]) -> dict[str, Any]:
    """Its editor counts UTF-16 units. Its exports have an `id`, which tells answers from these suggestions."""
    wide = [match.start() for match in re.finditer("[\U00010000-\U0010ffff]", document.text)]
    spans = [[*(n + bisect_left(wide, n) for n in (e.start, e.end)), e.label] for e in _whole(document, lost)]
    suggested = any(entity.suggested for entity in document.entities)
    return {**_data(document), "label": spans, **({"suggested": True} if suggested else {})}


def label_studio_result(number: int, entity: Entity, to_name: str, from_name: str, label: str) -> dict[str, Any]:
    """The names are the template's: of its `Text` tag, its `Labels` tag, and the type."""
    value = {"start": entity.start, "end": entity.end, "text": entity.text, "labels": [label]}
    score = {} if entity.score is None else {"score": entity.score}
    return {"id": str(number), "from_name": from_name, "to_name": to_name, "type": "labels", "value": value, **score}


def _data(document: Document) -> dict[str, Any]:
    """The text and the record's plain fields, but none that would be read as labels on the way back."""
    plain = {k: v for k, v in document.to_dict().items() if isinstance(v, str | int | float) and k not in _OURS}
    others = {name: value for name, value in plain.items() if meaning(name) > Name.LABELS}
    return {"text": document.text, **({} if document.id is None else {"source_id": document.id}), **others}


def _whole(document: Document, lost: Counter[str]) -> list[Entity]:
    lost.update(["discontinuous entities"] * sum(bool(entity.fragments) for entity in document.entities))
    if document.annotated_labels is not None and (document.entities or document.annotated_labels):
        lost["annotated_labels, so each text counts as complete for every type"] += 1
    return [entity for entity in document.entities if not entity.fragments]
