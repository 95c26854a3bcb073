"""One call of `learn`: the training, the check, and the rename that makes it a step."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from incremental_ner.core import Document, SettingsError, TrainingError
from incremental_ner.inference import Finds
from incremental_ner.methods.base import Method
from incremental_ner.methods.capabilities import Fitting
from incremental_ner.methods.memory import reading_once
from incremental_ner.storage.folder import Origin, copy_files, pending_step, place_step, refuse_step, refused_before
from incremental_ner.storage.history import UNFINISHED, History
from incremental_ner.storage.weights import load_files, load_last_step, write_step

from .arguments import IncrementalTrainingArguments
from .checkpoints import TimedCheckpoints
from .corrections import check_complete, completed
from .gate import Check, refusal
from .plan import Plan, Request
from .recipe import training_arguments
from .step import train_step


@dataclass(frozen=True)
class Learner:
    """current: the model as it predicts. exact: gives it as it was saved, to be trained on."""

    history: History
    origins: Sequence[Origin]
    current: Method
    exact: Callable[[], Method]
    device: torch.device
    dtype: torch.dtype | None

    def learn(self, plan: Plan, folder: Path, *, resumable: bool) -> tuple[History, Method, bool, dict[str, Any]]:
        """Add a step to `folder`. Returns the new history, the step ready to predict, whether its weights
        are as saved, and the result.

        A step that a gate refused earlier is not trained again, but only checked.
        """
        start = repr((plan.request.id, self.history.to_dict() | {"steps": [step.id for step in self.history.steps]}))
        checkpoints = folder / UNFINISHED / hashlib.sha256(start.encode()).hexdigest()[:16]
        refused = refused_before(folder, self.history, plan.request.id)
        try:
            check = Check(plan, self.current)
            with reading_once(plan.request.state_memory / 4), pending_step(folder) as pending:
                if refused is None:
                    check.warn_of_a_shut_gate()
                    history, method, log = self._write_trained(check, checkpoints, pending, resumable=resumable)
                else:
                    copy_files(refused[0] / refused[1].folder_name, refused[1], pending)
                    history, log = self.history.followed_by(refused[1]), []
                    method = load_files(pending, history, self.origins)
                exact = method.prepare_for_prediction(self.device, self.dtype)
                facts, texts = check.after(method)
                step = replace(history.steps[-1], **facts, taught=plan.labels, request=plan.request.id)
                history = self.history.followed_by(step)
                if step.check and step.check["refused"]:
                    place = refuse_step(folder, pending, history)
                else:
                    place_step(folder, pending, history)
        except BaseException as error:
            if isinstance(error, TrainingError) or not resumable or not any(checkpoints.glob("checkpoint-*")):
                _remove_checkpoints(checkpoints)
            raise
        result = {**step.summary(), **texts}
        if not resumable:
            result["training"] = {**step.training, "log": log}
        if step.check and step.check["refused"]:
            _remove_checkpoints(checkpoints)
            raise refusal(result, place=place)
        shutil.rmtree(checkpoints.parent, ignore_errors=True)  # Any other unfinished step has lost its parent.
        if refused is not None:
            shutil.rmtree(refused[0], ignore_errors=True)
        return history, method, exact, result

    def _write_trained(
        self, check: Check, checkpoints: Path, pending: Path, *, resumable: bool
    ) -> tuple[History, Method, list[Any]]:
        """The model is returned as it was saved. A `Fitting` one is so already, and need not load its encoder again."""
        plan = check.plan
        arguments, train = self._arguments(plan, checkpoints), self._corrected(plan, check.before)
        student, report = train_step(
            self.exact(),
            plan.labels,
            train=train,
            dev=plan.held_out if plan.has_dev else None,
            arguments=arguments,
            rehearsal=plan.unlabelled.rehearsed,
            background=plan.unlabelled.background,
            built_in=plan.unlabelled.built_in,
            refines=plan.request.refines,
            callbacks=[TimedCheckpoints()] if resumable else [],
            quiet=True,
        )
        log = report.pop("log")
        history = write_step(pending, self.history, student, report, refines=dict(plan.request.refines))
        return history, student if isinstance(student, Fitting) else load_files(pending, history, self.origins), log

    def _corrected(self, plan: Plan, before: Finds) -> Sequence[Document]:
        """The documents to train on, once the model has said what it finds in them of the types that it knows."""
        if not plan.known_labels:
            return plan.train
        found = before.among(plan.train)
        if plan.request.labels is None and len(plan.labels) > 1:
            unsaid = {d.text for d in plan.request.documents if d.annotated_labels is None}
            open_ones = [document for document in plan.train if document.text in unsaid]
            check_complete(open_ones, before.among(open_ones), plan.labels)
        return plan.train if isinstance(self.current, Fitting) else list(map(completed, plan.train, found))

    def _arguments(self, plan: Plan, checkpoints: Path) -> IncrementalTrainingArguments:
        request, method = plan.request, type(self.current)
        if "output_dir" in request.training:
            raise SettingsError("learn takes no output_dir. Give it save_to, or call save_pretrained after it.")
        given = {"seed": request.seed, **request.training, "output_dir": str(checkpoints)}
        given |= {} if request.epochs is None else {"num_train_epochs": request.epochs}
        given = ({} if self.dtype is None else {"bf16": self.dtype == torch.bfloat16}) | given
        arguments = training_arguments(method, self.current.options, given, device=self.device, has_dev=plan.has_dev)
        if unknown := [label for label in arguments.deltas if label not in self.current.labels]:
            raise SettingsError(
                f"confidence_thresholds names {unknown[0]!r}, but the old types are {list(self.current.labels)}."
            )
        return arguments


def finished_result(
    request: Request, folder: Path, history: History, device: torch.device, dtype: torch.dtype | None
) -> dict[str, Any]:
    """`history` ends in the step that `request` made. A check or a gate is run afresh, and nothing is written."""
    step, earlier = history.steps[-1], history.until(len(history.steps) - 1)
    if not earlier.steps or not request.asks_for_a_check:
        return step.as_result()

    def opened(steps: History) -> Method:
        method = load_last_step(folder, steps)
        method.prepare_for_prediction(device, dtype)
        return method

    with reading_once(request.state_memory / 4):
        facts, texts = Check(Plan.of(request, known=earlier.labels), opened(earlier)).after(opened(history))
    result = {**step.summary(), **facts, **texts}
    if result["check"]["refused"]:
        raise refusal(result, place=None)
    return result


def _remove_checkpoints(checkpoints: Path) -> None:
    shutil.rmtree(checkpoints, ignore_errors=True)
    if checkpoints.parent.is_dir() and not any(checkpoints.parent.iterdir()):
        checkpoints.parent.rmdir()
