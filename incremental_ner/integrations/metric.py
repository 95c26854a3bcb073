"""The scores as an `evaluate` metric that needs no network."""

from collections.abc import Mapping, Sequence
from typing import Any

import datasets
import evaluate
from seqeval.metrics.sequence_labeling import get_entities

from incremental_ner.core import DataError, Entity
from incremental_ner.evaluation.scoring import forgetting, score_entities
from incremental_ner.text.tags import to_bio

_TEXT, _NUMBER = datasets.Value("string"), datasets.Value("int64")
_ENTITIES = [{"start": _NUMBER, "end": _NUMBER, "label": _TEXT, "fragments": [[_NUMBER]]}]


class IncrementalNERMetric(evaluate.Metric):
    """Each prediction and reference is one text's tags, in any scheme, or its entities, as `Entity`s or dicts.

    `compute` also takes
        labels: the types to score; by default, all that occur.
        groups: each type's coarse group, for `grouped_macro_f1`.
        history: the earlier steps' results, oldest first, for `forgetting`.

    >>> IncrementalNERMetric().compute(predictions=[["B-person", "O"]], references=[["B-person", "O"]])
    """

    def __init__(self, **keywords: Any) -> None:
        # By default a metric writes its inputs to disk, which it needs to do only to share them between processes.
        keywords.setdefault("keep_in_memory", keywords.get("num_process", 1) == 1)
        super().__init__(**keywords)

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="Exact-match entity F1 (micro, macro, grouped macro, per type) and forgetting.",
            citation="",
            inputs_description=self.__doc__ or "",
            features=datasets.Features({"predictions": _ENTITIES, "references": _ENTITIES}),
        )

    def add(self, *, prediction: Any = None, reference: Any = None) -> None:
        """Add one text's prediction and reference."""
        self.add_batch(predictions=[prediction], references=[reference])

    def add_batch(self, *, predictions: Any = None, references: Any = None) -> None:
        """Add several texts' predictions and references."""
        if len(predictions) != len(references):
            raise DataError(f"There are {len(predictions)} predictions for {len(references)} references.")
        for number, (found, gold) in enumerate(zip(predictions, references, strict=True)):
            if isinstance(found, str) or isinstance(gold, str):
                raise DataError('Give a list for each text, as in [["B-person", "O"]].')
            if (_is_tags(found) or _is_tags(gold)) and len(found) != len(gold):
                raise DataError(f"Text {number} has {len(found)} predicted tags and {len(gold)} gold ones.")
        super().add_batch(predictions=list(map(_records, predictions)), references=list(map(_records, references)))

    def _compute(
        self,
        *,
        predictions: Sequence[Any],
        references: Sequence[Any],
        labels: Sequence[str] | None = None,
        groups: Mapping[str, str] | None = None,
        history: Sequence[Mapping[str, Any]] = (),
    ) -> dict[str, Any]:
        gold, found = ([[_entity(record) for record in text] for text in side] for side in (references, predictions))
        scores = score_entities(gold, found, labels or sorted({e.label for text in [*gold, *found] for e in text}))
        result = {name: value for name, value in scores.to_dict().items() if name != "unscored_labels"}
        if groups is not None:
            result["grouped_macro_f1"] = scores.grouped_macro_f1(groups)
        steps = [{label: row["f1"] for label, row in step["per_label"].items()} for step in [*history, result]]
        return {**result, "forgetting": forgetting(steps)}


def _is_tags(text: Sequence[Any]) -> bool:
    return len(text) > 0 and isinstance(text[0], str)


def _records(text: Sequence[Any]) -> list[dict[str, Any]]:
    if _is_tags(text):
        text = [Entity(first, last + 1, label) for label, first, last in get_entities(to_bio(text))]
    if not all(isinstance(entity, Entity | Mapping) for entity in text):
        raise DataError("Give each text as a list of tags (names, not numbers), or as a list of entities.")
    records = [entity.to_dict() if isinstance(entity, Entity) else entity for entity in text]
    return [{**{k: r[k] for k in ("start", "end", "label")}, "fragments": r.get("fragments") or []} for r in records]


def _entity(record: Mapping[str, Any]) -> Entity:
    return Entity(record["start"], record["end"], record["label"], fragments=tuple(map(tuple, record["fragments"])))
