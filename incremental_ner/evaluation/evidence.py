"""What stands behind a score, in the same words in the terminal, the card and the report."""

from collections.abc import Mapping
from typing import Any

MIN_EVIDENCE = 30
TOO_FEW = "too few to tell"
SOURCES = {
    "check": "texts of --check",
    "rehearsal": "held-out texts of --rehearse",
    "built-in": "built-in synthetic sentences",
    "dev": "dev documents",
    "held-out": "held-out documents of the step's own data",
}


def told(score: float, entities: int) -> str:
    return f"{100 * score:.1f}" if entities >= MIN_EVIDENCE else TOO_FEW


def entities_in(scores: Mapping[str, Any]) -> int:
    return sum(counts["support"] for counts in scores["per_label"].values())


def scored_on(step: Mapping[str, Any]) -> str:
    """The text behind the scores in a step's summary. Steps of formats 1 and 2 did not count it."""
    if not (scores := step["scores"]):
        return ""
    tuned = bool(step["training"].get("dev"))
    text = SOURCES[scores.get("source", "dev" if tuned else "held-out")]
    count = f"{scores['documents']:,} " if "documents" in scores else ""
    return f"{count}{text}{', which also tuned the step' * tuned}"
