"""A learned step, as a person reads it."""

from collections.abc import Mapping, Sequence
from typing import Any

from incremental_ner.evaluation.evidence import MIN_EVIDENCE, SOURCES, TOO_FEW, scored_on, told

from .display import percent, say, show, show_entities, show_json, show_scores, show_table


def show_step(result: Mapping[str, Any], *, json: bool) -> None:
    if json:
        show_json(result)
        return
    show(f"Step {result['step']} ({result['id']}) learned {', '.join(result['labels'])}.")
    if result["corrections"] is not None:
        _show_corrections(**result["corrections"], failed=result["failed"])
    _show_scores(result)
    if result["finds"]:
        _show_finds(result["finds"], result["found"])
    if check := result["check"]:
        _show_check(check)
        for example in result["examples"]:
            show("")
            for moment in ("before", "after"):
                print(f"{moment.title() + ':':8}", end="", flush=True)
                show_entities(example["text"], example[moment], [*check["old"], *check["firings"]])


def _show_corrections(*, made: int, right: int, failed: Sequence[Mapping[str, Any]]) -> None:
    if not made:
        show("The data corrects nothing: the model agreed with it already.")
        return
    show(f"{right:,} of {made:,} corrections now come out right. The model agreed with the rest of the data already.")
    for failure in failed:
        labels = list(dict.fromkeys(entity["label"] for entity in (*failure["marked"], *failure["entities"])))
        for side, entities in (("Marked:", failure["marked"]), ("Found:", failure["entities"])):
            print(f"{side:8}", end="", flush=True)
            show_entities(failure["text"], entities, labels)
        if failure["marked"] and len(labels) > 1:
            show(f"Another type stands in its place. To correct that too, give --labels {','.join(labels)}.")


def _show_scores(result: Mapping[str, Any]) -> None:
    if (scores := result["scores"]) is None:
        show("No score: the data is too small to hold any out. For a score, give --dev.")
        return
    show(f"Scores on {scored_on(result)}:")
    show_scores(scores)
    if scores.get("source") == "held-out":
        show("Where a type is rarer than in those, its precision is lower.")
    if missed := [label for label, s in scores["per_label"].items() if s["support"] and not s["f1"]]:
        say(f"Warning: no entity of {', '.join(missed)} was found there. Try more examples, or more --epochs.")


def _show_finds(finds: Mapping[str, Any], examples: Any) -> None:
    show("")
    show(f"New types, in {finds['texts']:,} {SOURCES[finds['source']]}:")
    rows = [[label, count, f"{1000 * count / finds['texts']:,.0f}"] for label, count in finds["counts"].items()]
    show_table(["New type", "Found", "Per 1,000 texts"], rows, numbers=["Found", "Per 1,000 texts"])
    for example in examples:
        show_entities(example["text"], example["entities"], list(finds["counts"]))


def _show_check(check: Mapping[str, Any]) -> None:
    show("")
    if not check["texts"]:
        show("The old types were not checked. Give --check some unlabelled text.")
    else:
        show(f"Old types, against the previous step, on {check['texts']:,} {SOURCES[check['source']]}:")
        rows = [
            [label, percent(facts["agreement"]) or TOO_FEW, facts["mentions"], _counts(facts["taken_by"])]
            for label, facts in check["old"].items()
        ]
        show_table(["Old type", "Agreement", "Mentions", "Taken by"], rows, numbers=["Agreement", "Mentions"])
        if any(facts["agreement"] is None for facts in check["old"].values()):
            show(f"Under {MIN_EVIDENCE} mentions cannot show whether a type was kept. Give --check more text.")
    if check["true_f1"]:
        numbers = ["F1 before", "F1 after", "Entities in dev"]
        rows = [
            [label, *(told(f[moment], f["support"]) for moment in ("before", "after")), f["support"]]
            for label, f in check["true_f1"].items()
        ]
        show("")
        show_table(["Old type", *numbers], rows, numbers=numbers)


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{label} {count:,}" for label, count in counts.items())
