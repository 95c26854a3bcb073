"""A learned step, as a person reads it."""

from collections.abc import Mapping
from typing import Any

from incremental_ner.evaluation.retention import MIN_EVIDENCE
from incremental_ner.learning.plan import MIN_DOCUMENTS_TO_HOLD_OUT

from .display import percent, say, show, show_entities, show_json, show_scores, show_table

_SOURCES = {
    "check": "texts of --check",
    "rehearsal": "held-out rehearsal texts",
    "dev": "dev documents",
    "held-out": "held-out documents of this step",
}


def show_step(result: Mapping[str, Any], *, json: bool) -> None:
    if json:
        show_json(result)
        return
    show(f"Step {result['step']} ({result['id']}) learned {', '.join(result['labels'])}.")
    if result["scores"] is None:
        show(f"There is no score: under {MIN_DOCUMENTS_TO_HOLD_OUT} documents, none is held out. --dev gives one.")
    else:
        show_scores(result["scores"])
        if missed := [label for label, s in result["scores"]["per_label"].items() if s["support"] and not s["f1"]]:
            say(f"Warning: no held-out entity of {', '.join(missed)} was found. Try more examples, or more --epochs.")
    if check := result["check"]:
        _show_check(check)
        for example in result["examples"]:
            show("")
            for moment in ("before", "after"):
                print(f"{moment.title() + ':':8}", end="", flush=True)
                show_entities(example["text"], example[moment], [*check["old"], *check["firings"]])


def _show_check(check: Mapping[str, Any]) -> None:
    show("")
    show(f"Old types, against the previous step, on {check['texts']:,} {_SOURCES[check['source']]}:")
    rows = [
        [label, percent(facts["agreement"]) or "no evidence", facts["mentions"], _counts(facts["taken_by"])]
        for label, facts in check["old"].items()
    ]
    show_table(["Old type", "Agreement", "Mentions", "Taken by"], rows, numbers=["Agreement", "Mentions"])
    if check["firings"]:
        show(f"New types found there: {_counts(check['firings'])}.")
    if any(facts["agreement"] is None for facts in check["old"].values()):
        show(f"Under {MIN_EVIDENCE} mentions cannot show whether a type was kept. Give --check more unlabelled text.")
    if check["true_f1"]:
        numbers = ["F1 before", "F1 after", "Entities in dev"]
        rows = [
            [label, percent(f["before"]), percent(f["after"]), f["support"]] for label, f in check["true_f1"].items()
        ]
        show("")
        show_table(["Old type", *numbers], rows, numbers=numbers)


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{label} {count:,}" for label, count in counts.items())
