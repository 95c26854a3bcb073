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

from .errors import SettingsError, TrainingError
from .evaluation.scoring import score_documents
from .inference import predict_texts
from .methods import Method
from .storage.folder import pending_step, place_step
from .storage.history import UNFINISHED, History
from .storage.weights import load_files, write_step
from .training.arguments import IncrementalTrainingArguments
from .training.checkpoints import TimedCheckpoints
from .training.lesson import Lesson
from .training.step import CHOOSE_CHECKPOINT, default_arguments, train_step
from .training.validation import agreement

MIN_UPDATES = 120
MAX_UPDATES = 10_000
MIN_EVIDENCE = 30
LIST_COPIES = 0.1


@dataclass(frozen=True)
class Learner:
    """current: the model as it predicts. exact: gives it as it was saved, to be trained on."""

    history: History
    current: Method
    exact: Callable[[], Method]
    device: torch.device
    dtype: torch.dtype | None

    def learn(self, lesson: Lesson, folder: Path, *, resumable: bool) -> tuple[History, Method, list[Any]]:
        """Add a step to `folder`. Returns the new history, the step ready to predict, and the training log."""
        start = repr((lesson.request.id, self.history.to_dict() | {"steps": [step.id for step in self.history.steps]}))
        checkpoints = folder / UNFINISHED / hashlib.sha256(start.encode()).hexdigest()[:16]
        try:
            student, report = self._train(lesson, checkpoints, resumable=resumable)
            log = report.pop("log")
            with pending_step(folder) as pending:
                history = write_step(pending, self.history, student, report)
                del student
                method = load_files(pending, history)
                method.prepare_for_prediction(self.device, self.dtype)
                step = replace(history.steps[-1], **self._scores(lesson, method), taught=lesson.labels)
                history = replace(history, steps=(*self.history.steps, replace(step, request=lesson.request.id)))
                place_step(folder, pending, history)
        except BaseException as error:
            if isinstance(error, TrainingError) or not resumable or not any(checkpoints.glob("checkpoint-*")):
                shutil.rmtree(checkpoints, ignore_errors=True)
            if checkpoints.parent.is_dir() and not any(checkpoints.parent.iterdir()):
                checkpoints.parent.rmdir()
            raise
        shutil.rmtree(checkpoints.parent, ignore_errors=True)  # Any other unfinished step has lost its parent.
        return history, method, log

    def _train(self, lesson: Lesson, checkpoints: Path, *, resumable: bool) -> tuple[Method, dict[str, Any]]:
        request, texts = lesson.request, [document.text for document in lesson.train]
        reader = copy.copy(self.current)
        reader.reach = self.current.reach_after(texts)
        chosen = {"save_strategy": "no", "save_total_limit": 1} if request.dev is None else CHOOSE_CHECKPOINT
        settings = {**chosen, "seed": request.seed, **request.training}
        if request.epochs is not None:
            settings["num_train_epochs"] = request.epochs
        arguments = self._arguments(settings, windows=len(reader.windows(texts)), output_dir=checkpoints)
        return train_step(
            self.exact(),
            lesson.new_labels,
            train=lesson.train,
            dev=None if request.dev is None else lesson.held_out,
            arguments=arguments,
            reach=reader.reach,
            callbacks=[TimedCheckpoints()] if resumable else [],
            quiet=True,
        )

    def _arguments(
        self, settings: Mapping[str, Any], *, windows: int, output_dir: Path
    ) -> IncrementalTrainingArguments:
        if "output_dir" in settings:
            raise SettingsError("learn takes no output_dir. Give it save_to, or call save_pretrained after it.")
        values = default_arguments(type(self.current), self.current.options, self.device)
        values["list_copies"] = LIST_COPIES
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

    def _scores(self, lesson: Lesson, method: Method) -> dict[str, Any]:
        held_out, old_labels = lesson.held_out, self.current.labels
        texts = [document.text for document in held_out]
        before = predict_texts(self.current, texts) if old_labels else [[] for _ in texts]
        after = predict_texts(method, texts)
        kept = agreement(held_out, before, after, old_labels).per_label
        return {
            "scores": score_documents(held_out, after, lesson.labels).to_dict() if held_out else None,
            "retention": {label: c.f1 if c.support >= MIN_EVIDENCE else None for label, c in kept.items()},
        }
