"""Label Studio's tasks as texts, and entities as its predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any
from xml.etree import ElementTree

from incremental_ner.core import DataError, Entity
from incremental_ner.formats.imports import label_studio_result


@dataclass(frozen=True)
class Field:
    """A `Text` tag, and the key of its text in a task.

    labels: for each of the model's types that can be marked there, the `Labels` tag's name and its own for the type.
    """

    name: str
    key: str
    labels: Mapping[str, tuple[str, str]]

    def text_of(self, task: Any) -> str:
        """Until a project's template is saved, the column of an imported text file has no name."""
        value = data = task.get("data") if isinstance(task, dict) else None
        for part in [self.key] if isinstance(data, dict) and self.key in data else self.key.split("."):
            value = value.get(part, value.get("$undefined$")) if isinstance(value, dict) else None
        return value if isinstance(value, str) else ""


def fields_in(config: Any, labels: Sequence[str]) -> list[Field]:
    """A type is matched by its name in any letter case, its alias, or its `predicted_values`. Others are left out."""
    try:
        view = ElementTree.fromstring(config.strip())
    except (AttributeError, ElementTree.ParseError, ValueError):
        raise DataError("label_config must be the project's labelling template, in XML.") from None
    fields = []
    for text in (text for text in view.iter("Text") if _get(text, "valueType") != "url"):
        offered = [
            (name, (_get(tag, "name"), _get(label, "alias") or _get(label, "value")))
            for tag in view.iter("Labels")
            if _get(text, "name") in _get(tag, "toName").split(",")
            for label in tag.iter("Label")
            for name in (_get(label, "value"), _get(label, "alias"), *_get(label, "predicted_values").split(","))
        ]
        exact, alike = dict(offered[::-1]), {name.strip().casefold(): own for name, own in offered[::-1]}
        if known := {label: own for label in labels if (own := exact.get(label) or alike.get(label.casefold()))}:
            fields.append(Field(_get(text, "name"), _get(text, "value").removeprefix("$"), known))
    if not fields:
        raise DataError(
            f"The labelling template offers none of the model's types, {', '.join(labels)}. It needs a Text tag that "
            "holds the text itself, and a Labels tag for it with a Label of one of those names."
        )
    return fields


def prediction(fields: Sequence[Field], found: Sequence[Sequence[Entity]], version: str) -> dict[str, Any]:
    """For one task, from the entities in each field. Label Studio has no discontinuous entities."""
    each = ((field, entity) for field, entities in zip(fields, found, strict=True) for entity in entities)
    marked = [(field, entity) for field, entity in each if entity.label in field.labels and not entity.fragments]
    results = [label_studio_result(n, e, field.name, *field.labels[e.label]) for n, (field, e) in enumerate(marked)]
    return {"model_version": version, "score": fmean([r["score"] for r in results] or [1.0]), "result": results}


def _get(tag: ElementTree.Element, name: str) -> str:
    """Label Studio takes an attribute in any letter case."""
    return next((value for key, value in tag.items() if key.lower() == name.lower()), "")
