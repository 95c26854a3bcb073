"""`history` and `rollback`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from typer import Argument

from incremental_ner.evaluation.evidence import entities_in, scored_on, told
from incremental_ner.evaluation.retention import why_refused
from incremental_ner.storage import timeline
from incremental_ner.storage.history import described

from . import options as o
from .display import say, show, show_json, show_table


def history(model: o.Model, json: o.Json = False, revision: o.Revision = None) -> None:
    """List a model's steps."""
    _show_history(timeline.read_history(model, revision=revision), json=json)


def rollback(
    model: o.Folder,
    step: Annotated[str, Argument(metavar="STEP", help="A step's number, or the id of one that was set aside.")],
    json: o.Json = False,
) -> None:
    """Go back to a step. Later steps are set aside, not deleted."""
    facts = timeline.rollback(model, step)
    say(f"{model} now ends at step {len(facts['steps'])}.")
    _show_history(facts, json=json)


def _show_history(facts: Mapping[str, Any], *, json: bool) -> None:
    if json:
        show_json(facts)
        return
    show(f"Method: {facts['method']}. Backbone: {facts['backbone']}.")
    _show_steps(facts["steps"])
    if facts["set_aside"]:
        show("")
        show("Set aside. To bring one back, give its id to rollback.")
        _show_steps(facts["set_aside"])


def _show_steps(steps: Sequence[Mapping[str, Any]]) -> None:
    def row(step: Mapping[str, Any]) -> list[Any]:
        documents, scores = step["training"].get("train_documents", ""), step["scores"]
        f1 = [told(scores["micro_f1"], entities_in(scores)), entities_in(scores)] if scores else ["", ""]
        return [step["step"], step["id"], (step["date"] or "")[:10], documents, *f1, described(step)]

    header = ["Step", "Id", "Date", "Documents", "F1", "Entities", "Types"]
    show_table(header, map(row, steps), numbers=["Step", "Documents", "F1", "Entities"])
    for step in steps:
        if step["scores"]:
            show(f"Step {step['step']} was scored on {scored_on(step)}.")
        if (check := step["check"]) and check["refused"]:
            show(f"The gate refused {step['id']}: {why_refused(check['old'], check['max_forgetting'])}.")
