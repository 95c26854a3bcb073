"""What is measured of a step: its scores on the types that it taught, and what became of the old ones."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from .documents import Document, labels_in
from .errors import option
from .evaluation.retention import Predictions, changes, compare_steps, gate_failures, true_scores, unclaimed
from .evaluation.scoring import score_documents
from .inference import predict_texts
from .methods import Method
from .training.lesson import Lesson

logger = logging.getLogger(__name__)

EXAMPLES = 5


@dataclass(frozen=True)
class Check:
    """The previous step's types, and its entities in the lesson's `checked` documents and in the labelled `dev`."""

    lesson: Lesson
    old_labels: Sequence[str]
    checked: Predictions
    dev: Sequence[Document]
    in_dev: Predictions

    @classmethod
    def before(cls, lesson: Lesson, previous: Method) -> "Check":
        """This runs before training, so that a gate that cannot open is known at once."""
        old, request = previous.labels, lesson.request
        if not old:
            return cls(lesson, old, [], [], [])
        checked = unclaimed(lesson.checked, _predict(previous, lesson.checked))
        if request.max_forgetting is not None and (
            unseen := gate_failures(compare_steps(checked, checked, old, [])["old"], request.max_forgetting)
        ):
            logger.warning(
                "The gate will refuse this step: %s. Give %s more text that mentions them.",
                "; ".join(f"{label} {why}" for label, why in unseen.items()),
                option("check", "FILE"),
            )
        dev = request.dev if request.dev and set(old) & set(labels_in(request.dev)) else []
        return cls(lesson, old, checked, dev, _predict(previous, dev))

    def after(self, method: Method) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """The step's `scores`, `retention` and `check`, which hold no text; and examples of changes, which do."""
        lesson, old, gate = self.lesson, self.old_labels, self.lesson.request.max_forgetting
        held_out = _predict(method, lesson.held_out)
        scores = score_documents(lesson.held_out, held_out, lesson.labels).to_dict() if held_out else None
        if not old:
            return {"scores": scores, "retention": {}, "check": None}, []
        checked = held_out if lesson.checked is lesson.held_out else _predict(method, lesson.checked)
        in_dev = held_out if self.dev and lesson.has_dev else _predict(method, self.dev)
        check = {"source": lesson.checked_on, **compare_steps(self.checked, checked, old, lesson.new_labels)}
        check["true_f1"] = true_scores(self.dev, self.in_dev, in_dev, old)
        check.update(max_forgetting=gate, refused=[] if gate is None else list(gate_failures(check["old"], gate)))
        retention = {label: facts["agreement"] for label, facts in check["old"].items()}
        found = changes([document.text for document in lesson.checked], self.checked, checked, old)
        examples = [change.to_dict() for change in islice(found, EXAMPLES)]
        return {"scores": scores, "retention": retention, "check": check}, examples


def _predict(method: Method, documents: Sequence[Document]) -> Predictions:
    return predict_texts(method, [document.text for document in documents], progress="Checking")
