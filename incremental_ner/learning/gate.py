"""What is measured of a step: its scores on the types that it taught, and what became of the old ones."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from incremental_ner.core import Document, StepRefusedError, labels_in, option
from incremental_ner.evaluation import retention
from incremental_ner.evaluation.retention import LOW_AGREEMENT, MIN_EVIDENCE, Predictions, compare_steps, why_refused
from incremental_ner.evaluation.scoring import Counts, score_documents
from incremental_ner.inference import predict_texts
from incremental_ner.methods.base import Method
from incremental_ner.methods.capabilities import parents_of

from .plan import Plan

logger = logging.getLogger(__name__)

EXAMPLES = 5
_MORE_TEXT = f"{option('check', 'FILE')} more text that mentions the old types"


@dataclass(frozen=True)
class Check:
    """The previous step's types, and its entities in the plan's `checked` documents and in the labelled `dev`."""

    plan: Plan
    old_labels: Sequence[str]
    checked: Predictions
    dev: Sequence[Document]
    in_dev: Predictions

    @classmethod
    def before(cls, plan: Plan, previous: Method) -> "Check":
        old, request = previous.labels, plan.request
        if not old:
            return cls(plan, old, [], [], [])
        checked = retention.unclaimed(plan.checked, _predict(previous, plan.checked))
        dev = request.dev if request.dev and set(old) & set(labels_in(request.dev)) else []
        return cls(plan, old, checked, dev, _predict(previous, dev))

    def warn_of_a_shut_gate(self) -> None:
        """Missing evidence is known before the training."""
        gate, old = self.plan.request.max_forgetting, compare_steps(self.checked, self.checked, self.old_labels, [])
        if gate is not None and (unseen := why_refused(old["old"], gate)):
            logger.warning("The gate will refuse this step: %s. Give %s.", unseen, _MORE_TEXT)

    def after(self, method: Method) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """The step's `scores`, `retention` and `check`, which hold no text; and examples of changes, which do."""
        plan, old, gate = self.plan, self.old_labels, self.plan.request.max_forgetting
        held_out = _predict(method, plan.held_out)
        scores = (
            score_documents(plan.held_out, held_out, plan.labels, parents_of(method)).to_dict() if held_out else None
        )
        if not old:
            return {"scores": scores, "retention": {}, "check": None}, []
        checked = held_out if plan.checked is plan.held_out else _predict(method, plan.checked)
        in_dev = held_out if self.dev and plan.has_dev else _predict(method, self.dev)
        checked, in_dev = (retention.coarsened(found, plan.request.refines) for found in (checked, in_dev))
        checked = retention.unclaimed(plan.checked, checked, but=plan.new_labels)
        check = {"source": plan.checked_on, **compare_steps(self.checked, checked, old, plan.new_labels)}
        check["true_f1"] = retention.true_scores(self.dev, self.in_dev, in_dev, old)
        refused = [] if gate is None else list(retention.gate_failures(check["old"], gate))
        check.update(max_forgetting=gate, refused=refused)
        if not check["refused"]:
            self._warn_of_fallen_types(checked)
        kept = {label: facts["agreement"] for label, facts in check["old"].items()}
        found = retention.changes([document.text for document in plan.checked], self.checked, checked, old)
        examples = [change.to_dict() for change in islice(found, EXAMPLES)]
        return {"scores": scores, "retention": kept, "check": check}, examples

    def _warn_of_fallen_types(self, checked: Predictions) -> None:
        if not (fallen := retention.fallen_types(self.checked, checked, self.old_labels)):
            return
        remedy = f"{option('rehearse', 'FILE')}, unlabelled text that mentions these types"
        if self.plan.rehearsed:  # Only so much is rehearsed, so more would not help.
            remedy = "some examples that are labelled for these types too"
        logger.warning(
            "Agreement with the previous step has fallen below %s: %s. The step is kept. If the changes are wrong, "
            "undo it with `rollback`, and learn it again with %s.",
            f"{LOW_AGREEMENT:.0%}",
            "; ".join(_fall(label, counts) for label, counts in fallen.items()),
            remedy,
        )


def _fall(label: str, counts: Counts) -> str:
    """As in the check's table, too few mentions give no percentage."""
    lost, gained = counts.support - counts.correct, counts.predicted - counts.correct
    change = f"lost {lost:,} of its {counts.support:,} mentions, and gained {gained:,}"
    return f"{label} agrees at {counts.f1:.1%} (it {change})" if counts.support >= MIN_EVIDENCE else f"{label} {change}"


def refusal(result: dict[str, Any], *, place: Path | None) -> StepRefusedError:
    """place: where the step is set aside. There is none for a step that the model had before this check."""
    step, old = result["step"], result["check"]["old"]
    failed = f"Step {step} is refused: {why_refused(old, result['check']['max_forgetting'])}."
    if place is None:
        return StepRefusedError(
            f"{failed} It was accepted earlier, and stays in the model. To take it out, roll back to step {step - 1}.",
            result,
        )
    unseen = any(facts["agreement"] is None for facts in old.values())
    remedy = f"give {_MORE_TEXT}" if unseen else f"give a higher {option('max_forgetting')}"
    return StepRefusedError(
        f"{failed} The model is as it was, and the step lies in {place}, which opens as a model. To check it again "
        f"without training, repeat this and {remedy}. To accept it as it is, repeat this with no gate.",
        result,
    )


def _predict(method: Method, documents: Sequence[Document]) -> Predictions:
    return predict_texts(method, [document.text for document in documents], progress="Checking")
