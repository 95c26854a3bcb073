"""What is measured of the types that a step taught: scores, finds in unlabelled text, and corrections that hold."""

import random
from collections.abc import Sequence
from typing import Any

from incremental_ner.core import Entity
from incremental_ner.evaluation.retention import excerpt
from incremental_ner.evaluation.scoring import score_documents
from incremental_ner.inference import Finds
from incremental_ner.methods.capabilities import parents_of

from .corrections import Correction, corrections
from .plan import Plan

SHOWN_FINDS = 5


def scores_of(plan: Plan, after: Finds) -> dict[str, Any] | None:
    if not plan.held_out:
        return None
    scores = score_documents(plan.held_out, after.among(plan.held_out), plan.labels, parents_of(after.method))
    return {**scores.to_dict(), "source": "dev" if plan.has_dev else "held-out", "documents": len(plan.held_out)}


def finds_of(plan: Plan, after: Finds) -> tuple[dict[str, Any] | None, list[dict[str, Any]]]:
    """How often each new type is found, which holds no text; and a draw of those finds, which does."""
    if not (plan.surveyed and plan.new_labels):
        return None, []
    found: dict[str, list[tuple[str, Entity]]] = {label: [] for label in plan.new_labels}
    for document, entities in zip(plan.surveyed, after.among(plan.surveyed), strict=True):
        for entity in entities:
            found.get(entity.label, []).append((document.text, entity))
    draw = random.Random(plan.request.seed)
    shown = [pair for own in found.values() for pair in draw.sample(own, min(len(own), SHOWN_FINDS))]
    counts = {label: len(own) for label, own in found.items()}
    excerpts = [_shown(text, [entity], entities=[entity]) for text, entity in shown]
    return {"source": plan.surveyed_on, "texts": len(plan.surveyed), "counts": counts}, excerpts


def _shown(text: str, around: Sequence[Entity], **sides: Sequence[Entity]) -> dict[str, Any]:
    """An excerpt that holds the entities of `around`, and each side's entities with their offsets in it."""
    start, end = excerpt(text, min(e.start for e in around), max(e.end for e in around), context=40)
    return {"text": text[start:end], **{k: [e.shifted(-start).to_dict() for e in v] for k, v in sides.items()}}


def corrections_of(plan: Plan, before: Finds, after: Finds) -> tuple[dict[str, int] | None, list[dict[str, Any]]]:
    """How many hold, which has no text; and the first that do not, with what the model now finds in their place."""
    if not (known := plan.known_labels):
        return None, []
    made = list(corrections(plan.train, before.among(plan.train), known))
    every = zip(made, after.among([correction.document for correction in made]), strict=True)
    failed = [(correction, found) for correction, found in every if not correction.holds_in(found)]
    return {"made": len(made), "right": len(made) - len(failed)}, [_failure(*pair) for pair in failed[:SHOWN_FINDS]]


def _failure(correction: Correction, found: Sequence[Entity]) -> dict[str, Any]:
    entity, document = correction.entity, correction.document
    there = [other for other in found if other.start < entity.end and entity.start < other.end]
    marked = [each for each in document.entities if each.key == entity.key]
    return _shown(document.text, [entity, *there], marked=marked, entities=there)
