"""What the page needs a model to run for."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import incremental_ner
from incremental_ner.core import Document, SettingsError
from incremental_ner.evaluation.retention import Change, changes, coarsened, compare_steps
from incremental_ner.evaluation.scoring import check_scorable, score_documents, why_unscored
from incremental_ner.storage.history import SET_ASIDE
from incremental_ner.storage.hub import locate

from .runs import Run

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Comparison:
    """`counts` is that of `compare_steps`. Changes of old types come first."""

    steps: tuple[int, int]
    counts: dict[str, Any]
    changes: list[Change]


def scored_on(run: Run, documents: Sequence[Document], **running: Any) -> Run:
    check_scorable(documents, run.labels)
    steps = []
    for number, step in enumerate(run.steps, start=1):
        ner = _open(run, number, **running)
        found = ner.predict_many(document.text for document in documents)
        scores = score_documents(documents, found, ner.labels, ner.parents)
        f1, entities = ({k: getattr(c, name) for k, c in scores.per_label.items()} for name in ("f1", "support"))
        steps.append(replace(step, f1=f1, entities=entities, micro_f1=scores.micro_f1))
    notes = why_unscored(scores, run.labels)
    for note in notes:
        logger.warning("%s", note)
    scored = f"F1 is measured on {len(documents):,} test documents."
    return replace(run, steps=steps, scored_on=scored, setting="The test documents", notes=[*run.notes, *notes])


def compare(run: Run, texts: Sequence[str], steps: Sequence[int] | None, **running: Any) -> Comparison:
    last = len(run.steps)
    pair = (last - 1, last) if steps is None else tuple(sorted(steps))
    if len(pair) != 2 or not 1 <= pair[0] < pair[1] <= last:
        raise SettingsError(
            f"A check compares two steps, as in 1,2, and {run.name} ends at step {last}. "
            f"For a step that was refused or rolled back, give its folder, MODEL/{SET_ASIDE}/ID."
        )
    models = (_open(run, number, **running) for number in pair)
    (earlier, _, found), (known, parents, after) = ((m.labels, m.parents, [*m.predict_many(texts)]) for m in models)
    names = locate(run.model or "").history().until(pair[1]).names_after(pair[0])
    before = [[replace(entity, label=names.get(entity.label, entity.label)) for entity in own] for own in found]
    old, new = [names.get(label, label) for label in earlier], [label for label in known if label not in names.values()]
    kept = [n for n in range(len(texts)) if not any(changes([texts[n]], [before[n]], [after[n]], old))]
    added = changes([texts[n] for n in kept], [before[n] for n in kept], [after[n] for n in kept], new)
    counts = compare_steps(before, coarsened(after, {k: v for k, v in parents.items() if k in new}), old, new)
    return Comparison((pair[0], pair[1]), counts, [*changes(texts, before, after, old), *added])


def _open(run: Run, step: int, **running: Any) -> "incremental_ner.IncrementalNER":
    if run.model is None:
        raise SettingsError(f"{run.name} has no model beside its results, so nothing can be run. Give a model.")
    return incremental_ner.IncrementalNER.from_pretrained(run.model, step=step, **running)
