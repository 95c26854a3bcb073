"""One call of `learn`: the default settings, the training, and the scores that are saved with the step."""

import copy
import hashlib
import math
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from incremental_ner.core import SettingsError
from incremental_ner.core.errors import TrainingError
from incremental_ner.methods.base import Method
from incremental_ner.storage.folder import copy_files, pending_step, place_step, refuse_step, refused_before
from incremental_ner.storage.history import UNFINISHED, History
from incremental_ner.storage.weights import load_files, load_last_step, write_step

from .arguments import IncrementalTrainingArguments
from .checkpoints import TimedCheckpoints
from .gate import Check, refusal
from .plan import Lesson, Request
from .step import CHOOSE_CHECKPOINT, default_arguments, train_step

MIN_UPDATES = 120
MAX_UPDATES = 10_000
LIST_COPIES = 0.1


@dataclass(frozen=True)
class Learner:
    """current: the model as it predicts. exact: gives it as it was saved, to be trained on."""

    history: History
    current: Method
    exact: Callable[[], Method]
    device: torch.device
    dtype: torch.dtype | None

    def learn(self, lesson: Lesson, folder: Path, *, resumable: bool) -> tuple[History, Method, dict[str, Any]]:
        """Add a step to `folder`. Returns the new history, the step ready to predict, and the result.

        A step that a gate refused earlier is not trained again, but only checked.
        """
        start = repr((lesson.request.id, self.history.to_dict() | {"steps": [step.id for step in self.history.steps]}))
        checkpoints = folder / UNFINISHED / hashlib.sha256(start.encode()).hexdigest()[:16]
        refused = refused_before(folder, self.history, lesson.request.id)
        try:
            check = Check.before(lesson, self.current)
            with pending_step(folder) as pending:
                if refused is None:
                    check.warn_of_a_shut_gate()
                    history, log = self._write_trained(lesson, checkpoints, pending, resumable=resumable)
                else:
                    copy_files(refused[0] / refused[1].folder_name, refused[1], pending)
                    history, log = replace(self.history, steps=(*self.history.steps, refused[1])), []
                method = load_files(pending, history)
                method.prepare_for_prediction(self.device, self.dtype)
                facts, examples = check.after(method)
                step = replace(history.steps[-1], **facts, taught=lesson.labels, request=lesson.request.id)
                history = replace(history, steps=(*self.history.steps, step))
                if step.check and step.check["refused"]:
                    place = refuse_step(folder, pending, history)
                else:
                    place_step(folder, pending, history)
        except BaseException as error:
            if isinstance(error, TrainingError) or not resumable or not any(checkpoints.glob("checkpoint-*")):
                _remove_checkpoints(checkpoints)
            raise
        result = {**step.summary(), "examples": examples}
        if not resumable:
            result["training"] = {**step.training, "log": log}
        if step.check and step.check["refused"]:
            _remove_checkpoints(checkpoints)
            raise refusal(result, place=place)
        shutil.rmtree(checkpoints.parent, ignore_errors=True)  # Any other unfinished step has lost its parent.
        if refused is not None:
            shutil.rmtree(refused[0], ignore_errors=True)
        return history, method, result

    def _write_trained(
        self, lesson: Lesson, checkpoints: Path, pending: Path, *, resumable: bool
    ) -> tuple[History, list[Any]]:
        request, texts = lesson.request, [document.text for document in lesson.train]
        reader = copy.copy(self.current)
        reader.reach = self.current.reach_after(texts)
        chosen = CHOOSE_CHECKPOINT if lesson.has_dev else {"save_strategy": "no", "save_total_limit": 1}
        settings = {**chosen, "seed": request.seed, **request.training}
        if request.epochs is not None:
            settings["num_train_epochs"] = request.epochs
        arguments = self._arguments(settings, windows=len(reader.windows(texts)), output_dir=checkpoints)
        student, report = train_step(
            self.exact(),
            lesson.new_labels,
            train=lesson.train,
            dev=lesson.held_out if lesson.has_dev else None,
            arguments=arguments,
            rehearsal=lesson.rehearsed,
            reach=reader.reach,
            callbacks=[TimedCheckpoints()] if resumable else [],
            quiet=True,
        )
        log = report.pop("log")
        return write_step(pending, self.history, student, report), log

    def _arguments(
        self, settings: Mapping[str, Any], *, windows: int, output_dir: Path
    ) -> IncrementalTrainingArguments:
        if "output_dir" in settings:
            raise SettingsError("learn takes no output_dir. Give it save_to, or call save_pretrained after it.")
        values = default_arguments(type(self.current), self.current.options, self.device)
        values.setdefault("list_copies", LIST_COPIES)
        if self.dtype is not None:
            values["bf16"] = self.dtype == torch.bfloat16
        arguments = IncrementalTrainingArguments.from_values({**values, **settings, "output_dir": str(output_dir)})
        if unknown := [label for label in arguments.deltas if label not in self.current.labels]:
            raise SettingsError(
                f"confidence_thresholds names {unknown[0]!r}, but the old types are {list(self.current.labels)}."
            )
        if "num_train_epochs" not in settings:
            updates = math.ceil(windows / (arguments.train_batch_size * arguments.gradient_accumulation_steps))
            epochs = min(arguments.num_train_epochs, MAX_UPDATES // updates)
            arguments.num_train_epochs = max(epochs, math.ceil(MIN_UPDATES / updates))
        return arguments


def finished_result(
    request: Request, folder: Path, history: History, device: torch.device, dtype: torch.dtype | None
) -> dict[str, Any]:
    """`history` ends in the step that `request` made. A check or a gate is run afresh, and nothing is written."""
    step, earlier = history.steps[-1], history.until(len(history.steps) - 1)
    if not earlier.steps or not request.asks_for_a_check:
        return {**step.summary(), "examples": []}

    def opened(steps: History) -> Method:
        method = load_last_step(folder, steps)
        method.prepare_for_prediction(device, dtype)
        return method

    facts, examples = Check.before(Lesson.of(request, known=earlier.labels), opened(earlier)).after(opened(history))
    result = {**step.summary(), **facts, "examples": examples}
    if result["check"]["refused"]:
        raise refusal(result, place=None)
    return result


def _remove_checkpoints(checkpoints: Path) -> None:
    shutil.rmtree(checkpoints, ignore_errors=True)
    if checkpoints.parent.is_dir() and not any(checkpoints.parent.iterdir()):
        checkpoints.parent.rmdir()
