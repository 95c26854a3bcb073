"""A model in torch, and the steps that made it: all of `IncrementalNER` but prediction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import torch

from incremental_ner.core import ModelError
from incremental_ner.core.files import writing_to
from incremental_ner.core.settings import plain_numbers
from incremental_ner.methods.backbone import Backbone
from incremental_ner.methods.base import Method, options_for
from incremental_ner.methods.devices import choose_device, choose_dtype
from incremental_ner.methods.registry import method_for_backbone
from incremental_ner.methods.tokens import tokenizing_once
from incremental_ner.storage.export import export
from incremental_ner.storage.folder import ModelFolder, Origin, copy_steps, history_in
from incremental_ner.storage.history import History
from incremental_ner.storage.hub import locate
from incremental_ner.storage.publishing import push
from incremental_ner.storage.scratch import ScratchFolder
from incremental_ner.storage.weights import add_step, load_last_step, without_progress_bars

from . import edits
from .isolation import isolated
from .plan import Plan, Request
from .run import Learner, finished_result

Result = dict[str, Any]


class SteppedModel:
    """`IncrementalNER` documents the calls."""

    history: History
    method: Method
    _origins: list[Origin]

    def __init__(self, history: History, origin: Origin, *, device: Any, dtype: Any) -> None:
        self.device: torch.device = choose_device(device)
        self._dtype = None if dtype is None else choose_dtype(dtype)
        self._unsaved: ScratchFolder | None = None
        self._open(history, origin)

    @classmethod
    def before_any_step(cls, backbone: Backbone, name: str | None, options: Mapping[str, Any], **running: Any) -> Self:
        chosen = method_for_backbone(backbone.config(), name)
        history = History(chosen.name, backbone, asdict(options_for(chosen, plain_numbers(options))))
        return cls(history, ModelFolder(Path().absolute()), **running)

    def __getstate__(self) -> dict[str, Any]:
        """A copy puts the steps that it goes on to learn into a folder of its own."""
        return {**self.__dict__, "_unsaved": None}

    def to(self, device: Any) -> None:
        self.device = choose_device(device)
        self.method.model.to(self.device)

    def learn(self, request: Request, save_to: str | Path | None) -> Result:
        if save_to is None:
            self._adopt()
            return self._learn(Plan.of(request, known=self.method.labels), self._scratch(), resumable=False)
        with writing_to(folder := Path(save_to).absolute()):
            self._adopt(there := history_in(folder), folder)
            if there is not None and (done := there.step_for(request.id)) and self.history.leads_to(there):
                finished = replace(there.until(done.step), backbone=self.history.backbone)
                result = finished_result(request, folder, finished, self.device, self._dtype)
                if done.step > len(self.history.steps):
                    self._open(finished, ModelFolder(folder))
                return result
            plan = Plan.of(request, known=self.method.labels)
            if self.history.steps or (there is not None and there.steps):
                copy_steps(self._origins, folder, self.history)
            return self._learn(plan, ModelFolder(folder), resumable=True)

    def rename(self, old: str, new: str, save_to: str | Path | None) -> Result:
        return self._edit(lambda: edits.rename(self.method, old, new), save_to)

    def drop(self, labels: Sequence[str], save_to: str | Path | None) -> Result:
        return self._edit(lambda: edits.drop(self.method, labels), save_to)

    def merge(
        self, other: str | Path, labels: Sequence[str] | None, save_to: str | Path | None, **access: Any
    ) -> Result:
        if not isinstance(other, str | Path):
            raise ModelError("merge takes a model's folder or its id on the Hub. Save the other model first.")

        def merged() -> edits.Edit:
            origin = locate(other, **{**self.history.backbone.access, **access})
            return edits.merge(self.method, self.history, origin, labels, name=other)

        return self._edit(merged, save_to)

    def save(self, folder: Path) -> None:
        with writing_to(folder):
            self._adopt(history_in(folder), folder)
            copy_steps(self._origins, folder, self.history)

    def export(self, folder: Path, to: str | None, *, int8: bool) -> None:
        self._adopt()
        export(self._origins, self.history, self._as_saved, folder, to, int8=int8)

    def push(self, repo_id: str, private: bool | None, token: Any, message: str | None, force: bool) -> str:
        self._adopt()
        return push(self._origins, self.history, repo_id, private, token, message, force)

    def _learn(self, plan: Plan, folder: ModelFolder, *, resumable: bool) -> Result:
        learner = Learner(self.history, self._origins, self.method, self._as_saved, self.device, self._dtype)
        with isolated(), without_progress_bars(), tokenizing_once():
            self.history, self.method, self._exact, result = learner.learn(plan, folder.path, resumable=resumable)
        self._origins = [*self._origins, folder]
        return result

    def _edit(self, make: Callable[[], edits.Edit], save_to: str | Path | None) -> Result:
        self._adopt()
        edit, folder = make(), self._scratch() if save_to is None else ModelFolder(Path(save_to).absolute())
        with writing_to(folder.path):
            if save_to is not None:
                copy_steps(self._origins, folder.path, self.history)
            self.history = add_step(folder.path, self.history, edit.method, {}, **edit.record)
        self.method, self._origins = edit.method, [*self._origins, folder]
        return self.history.steps[-1].summary()

    def _scratch(self) -> ScratchFolder:
        self._unsaved = self._unsaved or ScratchFolder()
        return self._unsaved

    def _adopt(self, there: History | None = None, folder: Path = Path()) -> None:
        """Write a checkpoint's own types as step 1. That waits until now, because prediction needs no files.

        The same step 1 may be `there` under another id, since its files name the versions that wrote them.
        """
        if self.method.labels and not self.history.steps:
            self.history = add_step(self._scratch().path, self.history, self._as_saved(), {"inherited": True})
            self._origins = [self._scratch()]
        mine, theirs = self.history.steps, there.steps[:1] if there and self.history.has_options_of(there) else ()
        alike = [(s.labels, s.weights or s.files) for s in mine] == [(s.labels, s.weights or s.files) for s in theirs]
        if alike and mine and mine[0].training.get("inherited") and mine[0].id != theirs[0].id:
            self.history, self._origins = replace(self.history, steps=theirs), [ModelFolder(folder)]

    def _open(self, history: History, origin: Origin) -> None:
        method = load_last_step([origin] * len(history.steps), history)
        self._exact = method.prepare_for_prediction(self.device, self._dtype)
        self.history, self.method, self._origins = history, method, [origin] * len(history.steps)

    def _as_saved(self) -> Method:
        """If need be a fresh copy, so that rounding or merging for prediction never reaches the next step."""
        return self.method if self._exact else load_last_step(self._origins, self.history)
