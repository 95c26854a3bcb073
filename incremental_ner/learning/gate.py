"""What a step is measured on, what became of the old types there, and whether that is allowed."""

import logging
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from incremental_ner.core import Document, StepRefusedError, labels_in, option
from incremental_ner.evaluation import retention
from incremental_ner.evaluation.evidence import MIN_EVIDENCE
from incremental_ner.evaluation.retention import LOW_AGREEMENT, Predictions, compare_steps, why_refused
from incremental_ner.evaluation.scoring import Counts
from incremental_ner.inference import Finds, chunks
from incremental_ner.methods.base import Method
from incremental_ner.methods.capabilities import Fitting
from incremental_ner.methods.memory import reading_once

from .account import corrections_of, finds_of, scores_of
from .plan import Plan

logger = logging.getLogger(__name__)

EXAMPLES, OWN_EXAMPLES = 5, 10
_MORE_TEXT = f"{option('check', 'FILE')} more text that mentions the old types"


class Check:
    """`before` has the previous step's entities."""

    def __init__(self, plan: Plan, previous: Method) -> None:
        self.plan, self.before, self._old = plan, Finds(previous), previous.labels
        dev = plan.request.dev
        self._dev = dev if dev and set(self._old) & set(labels_in(dev)) else []

    def warn_of_a_shut_gate(self) -> None:
        """Missing evidence is known before the training. A method that learns in seconds does not wait for that."""
        if (gate := self.plan.request.max_forgetting) is None or isinstance(self.before.method, Fitting):
            return
        found = self._checked_before() if self._old else []
        if unseen := why_refused(compare_steps(found, found, self._old, [])["old"], gate):
            logger.warning("The gate will refuse this step: %s. Give %s.", unseen, _MORE_TEXT)

    def after(self, method: Method) -> tuple[dict[str, Any], dict[str, Any]]:
        """The step's figures, which hold no text; and its `examples` of changes, what it `found` and what `failed`."""
        plan, after = self.plan, Finds(method)
        if self._old:
            self._read_together([*plan.checked, *self._dev], after)
        if not (plan.held_out or isinstance(method, Fitting)):
            self._warn_of_unlearned_types(after)
        finds, found = finds_of(plan, after)
        corrections, failed = corrections_of(plan, self.before, after)
        facts = {"scores": scores_of(plan, after), "finds": finds, "corrections": corrections}
        texts = {"examples": [], "found": found, "failed": failed}
        if not self._old:
            return {**facts, "retention": {}, "check": None}, texts
        check, examples = self._old_types(after)
        kept = {label: own["agreement"] for label, own in check["old"].items()}
        return {**facts, "retention": kept, "check": check}, {**texts, "examples": examples}

    def _read_together(self, documents: Sequence[Document], after: Finds) -> None:
        """A part at a time, so that two steps on one frozen encoder can share its states."""
        training = self.plan.request.training
        total, scale = sum(len(d.text) for d in documents), 0.1 if isinstance(after.method, Fitting) else 1
        with tqdm(
            desc="Checking", total=total, delay=5, leave=False, disable=bool(training.get("disable_tqdm"))
        ) as bar:
            for some in chunks(documents, size=lambda document: len(document.text), scale=scale):
                with reading_once(self.plan.request.state_memory / 2):
                    self.before.among(some)
                    after.among(some)
                bar.update(sum(len(document.text) for document in some))

    def _warn_of_unlearned_types(self, after: Finds) -> None:
        """Without a score, nothing else would show that the training was too short."""
        for label in self.plan.new_labels:
            own = [document for document in self.plan.train if label in labels_in([document])][:OWN_EXAMPLES]
            if own and not any(entity.label == label for found in after.among(own) for entity in found):
                logger.warning("The model finds no %s even in its own examples. Try more %s.", label, option("epochs"))

    def _checked_before(self) -> Predictions:
        return retention.unclaimed(self.plan.checked, self.before.among(self.plan.checked))

    def _old_types(self, after: Finds) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        plan, old, gate, before = self.plan, self._old, self.plan.request.max_forgetting, self._checked_before()
        checked, in_dev = (retention.coarsened(after.among(d), plan.request.refines) for d in (plan.checked, self._dev))
        checked = retention.unclaimed(plan.checked, checked, but=plan.new_labels)
        check = {"source": plan.checked_on, **compare_steps(before, checked, old, plan.new_labels)}
        check["true_f1"] = retention.true_scores(self._dev, self.before.among(self._dev), in_dev, old)
        refused = [] if gate is None else list(retention.gate_failures(check["old"], gate))
        check.update(max_forgetting=gate, refused=refused)
        if not refused:
            self._warn_of_fallen_types(before, checked)
        changes = retention.changes([document.text for document in plan.checked], before, checked, old)
        return check, [change.to_dict() for change in islice(changes, EXAMPLES)]

    def _warn_of_fallen_types(self, before: Predictions, after: Predictions) -> None:
        """A type that the step is about is meant to change."""
        untaught = [label for label in self._old if label not in self.plan.labels]
        if not (fallen := retention.fallen_types(before, after, untaught)):
            return
        remedy = f"{option('rehearse', 'FILE')}, unlabelled text that mentions these types"
        if self.plan.unlabelled.rehearsed:  # Only so much is rehearsed, so more would not help.
            remedy = "some examples that are labelled for these types too"
        remedy = f"undo it with `rollback`, and learn it again with {remedy}"
        if isinstance(self.before.method, Fitting):
            remedy = f"predict with {option('keep_overlaps')}: new entities have only taken these ones' place"
        logger.warning(
            "Agreement with the previous step has fallen below %s: %s. The step is kept. If the changes are wrong, %s.",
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
    unseen = any(old[label]["agreement"] is None for label in result["check"]["refused"])
    remedy = (
        f"give {_MORE_TEXT}, or name only the other types in the gate"
        if unseen
        else f"give a higher {option('max_forgetting')}"
    )
    return StepRefusedError(
        f"{failed} The model is as it was, and the step lies in {place}, which opens as a model. To check it again "
        f"without training, repeat this and {remedy}. To accept it as it is, repeat this with no gate.",
        result,
    )
