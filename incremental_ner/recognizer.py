"""`IncrementalNER`: a model, and the steps by which it learned its types."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from .core import DataError, Document, Entity, ModelError, option
from .core.files import writing_to
from .core.settings import ByType, check_min_score, plain_numbers
from .evaluation.mistakes import mistakes_in
from .evaluation.scoring import Scores, check_scorable, score_documents
from .formats.rows import as_documents
from .inference import check_several, predict_stream
from .learning import edits
from .learning.isolation import isolated
from .learning.plan import Plan, Request
from .learning.run import Learner, finished_result
from .learning.suggestions import suggestions
from .methods.backbone import Backbone
from .methods.base import Method, options_for
from .methods.capabilities import Editable, Overlapping, parents_of
from .methods.devices import choose_device, choose_dtype
from .methods.registry import method_for_backbone
from .methods.tokens import tokenizing_once
from .pages.mistakes import check_errors_file, write_mistakes
from .storage.export import export
from .storage.folder import ModelFolder, Origin, copy_steps, history_in
from .storage.history import MANIFEST, History
from .storage.hub import is_plain_classifier, locate
from .storage.publishing import push
from .storage.scratch import ScratchFolder
from .storage.weights import add_step, load_last_step, without_progress_bars

Device = str | torch.device | None
DType = str | torch.dtype | None
Token = str | bool | None
Progress = Callable[[float], Any] | None


class IncrementalNER:
    """Make one with `from_backbone` or `from_pretrained`.

    By default it runs on an accelerator if there is one, predicts in float32, and trains in mixed precision where
    bfloat16 is faster. A `dtype` of float32 or bfloat16 sets both.
    """

    _history: History
    _method: Method
    _origins: list[Origin]

    def __init__(self, history: History, folder: Path | Origin, *, device: Device = None, dtype: DType = None) -> None:
        self._device = choose_device(device)
        self._dtype = None if dtype is None else choose_dtype(dtype)
        self._unsaved: ScratchFolder | None = None
        self._open(history, ModelFolder(folder.absolute()) if isinstance(folder, Path) else folder)

    @classmethod
    def from_backbone(
        cls,
        backbone: str | Path,
        *,
        method: str | None = None,
        revision: str | None = None,
        device: Device = None,
        dtype: DType = None,
        token: Token = None,
        cache_dir: str | Path | None = None,
        local_files_only: bool = False,
        **options: Any,
    ) -> "IncrementalNER":
        """A new model. T5 takes `prefix`, BART `pointer` and an encoder `detector`; `options` are the method's.

        A token classifier's own types become step 1.

        >>> ner = IncrementalNER.from_backbone("facebook/bart-base", tuning="lora")
        """
        if Path(backbone, MANIFEST).exists():
            raise ModelError(f"{backbone} is a saved model, not a backbone. Give it as MODEL, or to from_pretrained.")
        access = {"token": token, "cache_dir": cache_dir, "local_files_only": local_files_only}
        pinned = Backbone.pinned(backbone, revision, **access)
        chosen = method_for_backbone(pinned.config(), method)
        history = History(chosen.name, pinned, asdict(options_for(chosen, plain_numbers(options))))
        return cls(history, Path(), device=device, dtype=dtype)

    @classmethod
    def from_pretrained(
        cls,
        folder: str | Path,
        *,
        step: int | None = None,
        backbone: str | Path | None = None,
        device: Device = None,
        dtype: DType = None,
        revision: str | None = None,
        token: Token = None,
        cache_dir: str | Path | None = None,
        local_files_only: bool = False,
    ) -> "IncrementalNER":
        """The model in a folder or on the Hub, as it was after `step`, by default the last.

        `backbone` says where a moved one now is. From the Hub, only what that step needs is downloaded. A plain token
        classifier opens as a `detector` of one step.

        >>> ner = IncrementalNER.from_pretrained("model", step=1)
        """
        access: dict[str, Any] = {"token": token, "cache_dir": cache_dir, "local_files_only": local_files_only}
        try:
            origin = locate(folder, revision=revision, **access)
            history = origin.history()
        except ModelError:
            if step not in (None, 1) or not is_plain_classifier(folder, revision=revision, **access):
                raise
            return cls.from_backbone(folder, revision=revision, device=device, dtype=dtype, **access)
        history = history if step is None else history.at(step, name=folder)
        found = replace(history.backbone, access=access) if backbone is None else Backbone.pinned(backbone, **access)
        return cls(replace(history, backbone=found), origin, device=device, dtype=dtype)

    def __repr__(self) -> str:
        step = len(self._history.steps) or int(bool(self.labels))
        return f"<IncrementalNER {self._history.method}, step {step}, labels={self.labels}>"

    def __getstate__(self) -> dict[str, Any]:
        """A copy puts the steps that it goes on to learn into a folder of its own."""
        return {**self.__dict__, "_unsaved": None}

    @property
    def labels(self) -> tuple[str, ...]:
        """The known types, in the order in which they were learned."""
        return self._method.labels

    @property
    def parents(self) -> Mapping[str, str]:
        """For each finer type of a detector, the type that it refines."""
        return parents_of(self._method)

    @property
    def device(self) -> torch.device:
        return self._device

    def to(self, device: Device) -> "IncrementalNER":
        """Move the model, in place, as in `ner.to("cuda:1")`."""
        self._device = choose_device(device)
        self._method.model.to(self._device)
        return self

    def learn(
        self,
        documents: Iterable[Document],
        *,
        labels: Sequence[str] | None = None,
        refines: Mapping[str, str] | None = None,
        dev: Iterable[Document] | None = None,
        rehearse: Iterable[str | Document] | None = None,
        check: Iterable[str | Document] | None = None,
        max_forgetting: ByType | None = None,
        negatives: bool = True,
        epochs: float | None = None,
        seed: int = 0,
        save_to: str | Path | None = None,
        **training: Any,
    ) -> dict[str, Any]:
        """Learn one step. If it fails, the model stays as it was.

        labels: the types that the documents are fully annotated for; by default, the new types in them, or else
            the known ones. With [], they are only examples of known types.
        refines: for a detector, the known type that each finer new one lies within, as in {"COUNTRY": "LOC"}.
        dev: is scored, and chooses the checkpoint of any method but `detector`. Without it, a tenth of large data is.
        rehearse: unlabelled texts of the kind that the model meets in use. They keep the old types, and show how
            rare the new ones are.
        negatives: whether to learn that rarity, from `rehearse` or else from built-in English sentences.
        check: unlabelled texts on which to compare the step with the previous one. By default, some that are held out.
        max_forgetting: raise `StepRefusedError` if an old type agrees there at under 1 minus this, or has no evidence.
            With a value by type, only those types count.
        save_to: a model folder for the step and its checkpoints. The same call again resumes an unfinished step, and
            does not repeat a finished one, though it applies `check` and `max_forgetting` to it.
        training: any other of `IncrementalTrainingArguments`.

        >>> ner.learn(read_documents("examples/data/drugs.jsonl"), epochs=5)["scores"]
        """
        if refines:
            self._check_can(Overlapping, option("refines"))
        training.update(labels=labels, refines=refines, max_forgetting=max_forgetting, epochs=epochs, seed=seed)
        request = Request(documents, dev=dev, rehearse=rehearse, check=check, negatives=negatives, **training)
        if save_to is None:
            self._adopt()
            return self._learn(Plan.of(request, known=self.labels), self._scratch(), resumable=False)
        with writing_to(folder := Path(save_to).absolute()):
            self._adopt(there := history_in(folder), folder)
            if there is not None and (done := there.step_for(request.id)) and self._history.leads_to(there):
                finished = replace(there.until(done.step), backbone=self._history.backbone)
                result = finished_result(request, folder, finished, self._device, self._dtype)
                if done.step > len(self._history.steps):
                    self._open(finished, ModelFolder(folder))
                return result
            plan = Plan.of(request, known=self.labels)
            if self._history.steps or (there is not None and there.steps):
                copy_steps(self._origins, folder, self._history)
            return self._learn(plan, ModelFolder(folder), resumable=True)

    def rename(self, old: str, new: str, *, save_to: str | Path | None = None) -> dict[str, Any]:
        """Give a detector's type another name. Like `drop` and `merge`, it is a step, and `save_to` is as in `learn`.

        >>> ner.rename("drug", "DRUG")
        """
        return self._edit("rename", lambda: edits.rename(self._method, old, new), save_to)

    def drop(self, *labels: str, save_to: str | Path | None = None) -> dict[str, Any]:
        """Take types out of a detector.

        >>> ner.drop("MISC")
        """
        return self._edit("drop", lambda: edits.drop(self._method, labels), save_to)

    def merge(
        self,
        other: str | Path,
        *,
        labels: Sequence[str] | None = None,
        revision: str | None = None,
        token: Token = None,
        save_to: str | Path | None = None,
    ) -> dict[str, Any]:
        """Take types from another detector on the same encoder, in a folder or on the Hub.

        labels: by default, those that it has learned since the last step that the two share.

        >>> ner.merge("colleague/dates")
        """

        if not isinstance(other, str | Path):
            raise ModelError("merge takes a model's folder or its id on the Hub. Save the other model first.")

        def merged() -> edits.Edit:
            origin = locate(other, **{**self._history.backbone.access, "revision": revision, "token": token})
            return edits.merge(self._method, self._history, origin, labels, name=other)

        return self._edit("merge", merged, save_to)

    def predict(self, text: str, *, min_score: ByType = 0.0, keep_overlaps: bool = False) -> list[Entity]:
        """The entities in one text, sorted by start. With `keep_overlaps`, a detector gives every type's own.

        >>> [(entity.text, entity.label) for entity in ner.predict("Ida took ibuprofen.")]
        """
        return next(self.predict_many([text], min_score=min_score, keep_overlaps=keep_overlaps))

    def predict_many(
        self,
        texts: Iterable[str],
        *,
        min_score: ByType = 0.0,
        keep_overlaps: bool = False,
        on_progress: Progress = None,
    ) -> Iterator[list[Entity]]:
        """Each text's entities, in the texts' order. It reads at most about a thousand texts ahead.

        on_progress: is called after each batch, with the number of characters that it stood for.

        >>> found = list(ner.predict_many(["Ida took ibuprofen.", "Omar left."], min_score=0.5))
        """
        check_several(texts, "predict_many")
        check_min_score(min_score, self.labels)
        if not self.labels:
            raise ModelError("The model knows no types yet. Call learn first.")
        if keep_overlaps:
            self._check_can(Overlapping, option("keep_overlaps"))
        settings = {"min_score": min_score, "keep_overlaps": keep_overlaps, "on_progress": on_progress}
        return predict_stream(self._method, iter(texts), **settings)

    def evaluate(
        self,
        documents: Iterable[Document],
        *,
        errors: str | Path | None = None,
        min_score: ByType = 0.0,
        keep_overlaps: bool = False,
        on_progress: Progress = None,
    ) -> Scores:
        """Score the types that the model knows and the documents are annotated for.

        errors: a .jsonl or .html file that gets each error in its context.

        >>> ner.evaluate(read_documents("examples/data/test.conll")).micro_f1
        """
        gold = as_documents(documents)
        texts = (document.text for document in gold)
        found = self.predict_many(texts, min_score=min_score, keep_overlaps=keep_overlaps, on_progress=on_progress)
        check_scorable(gold, self.labels)
        if errors is None:
            return score_documents(gold, found, self.labels, self.parents)
        check_errors_file(Path(errors))
        compared = gold, list(found), self.labels, self.parents
        scores = replace(score_documents(*compared), errors=list(mistakes_in(*compared)))
        write_mistakes(Path(errors), scores.errors, scores, documents=len(gold))
        return scores

    def suggest(
        self,
        texts: Iterable[str | Document],
        *,
        label: str,
        count: int = 25,
        names: Iterable[str] | None = None,
        on_progress: Progress = None,
    ) -> list[Document]:
        """The texts whose labels for one type would teach most, the best first, with `suggested` entities.

        names: to look for as well. With them, `label` may be a type that the model does not know yet.

        >>> ner.suggest(["Ida took ibuprofen.", "Omar left."], label="medicine", names=["ibuprofen"])
        """
        check_several(texts, "suggest")
        if isinstance(names, str | Path):
            raise DataError("names takes a list of names. For a file, give it the file's lines.")
        return suggestions(self._method, texts, label, count, names, on_progress)

    def save_pretrained(self, folder: str | Path) -> None:
        """Write every step that the folder lacks. A folder with other steps in it is refused.

        >>> ner.save_pretrained("copy")
        """
        with writing_to(path := Path(folder).absolute()):
            self._adopt(history_in(path), path)
            copy_steps(self._origins, path, self._history)

    def export(self, folder: str | Path) -> None:
        """Write this step for deployment, into a new folder that needs no other and no network.

        A `tagger` becomes a plain token classifier, which transformers opens without this package. Every other
        method's folder opens with `from_pretrained`.

        >>> ner.export("deployed")
        """
        self._adopt()
        export(self._origins, self._history, self._as_saved, Path(folder))

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        token: Token = None,
        commit_message: str | None = None,
        force: bool = False,
    ) -> str:
        """Upload the steps that the repository lacks, each with a revision `step-N`, and return its address.

        A repository with other steps in it is refused. `force` replaces them.

        >>> ner.push_to_hub("me/pharmacy-ner", private=True)
        """
        self._adopt()
        return push(self._origins, self._history, repo_id, private, token, commit_message, force)

    def _learn(self, plan: Plan, folder: ModelFolder, *, resumable: bool) -> dict[str, Any]:
        learner = Learner(self._history, self._origins, self._method, self._as_saved, self._device, self._dtype)
        with isolated(), without_progress_bars(), tokenizing_once():
            self._history, self._method, self._exact, result = learner.learn(plan, folder.path, resumable=resumable)
        self._origins = [*self._origins, folder]
        return result

    def _edit(self, command: str, make: Callable[[], edits.Edit], save_to: str | Path | None) -> dict[str, Any]:
        self._check_can(Editable, command)
        self._adopt()
        edit, folder = make(), self._scratch() if save_to is None else ModelFolder(Path(save_to).absolute())
        with writing_to(folder.path):
            if save_to is not None:
                copy_steps(self._origins, folder.path, self._history)
            self._history = add_step(folder.path, self._history, edit.method, {}, **edit.record)
        self._method, self._origins = edit.method, [*self._origins, folder]
        return self._history.steps[-1].summary()

    def _check_can(self, capability: type, what: str) -> None:
        if not isinstance(self._method, capability):
            raise ModelError(
                f"{what} needs a detector, which keeps its types apart. This model's method is {self._history.method}, "
                f"in which they share their weights. A new model takes {option('method', 'detector')}."
            )

    def _scratch(self) -> ScratchFolder:
        self._unsaved = self._unsaved or ScratchFolder()
        return self._unsaved

    def _adopt(self, there: History | None = None, folder: Path = Path()) -> None:
        """Write a checkpoint's own types as step 1. That waits until now, because prediction needs no files.

        The same step 1 may be `there` under another id, since its files name the versions that wrote them.
        """
        if self.labels and not self._history.steps:
            self._history = add_step(self._scratch().path, self._history, self._as_saved(), {"inherited": True})
            self._origins = [self._scratch()]
        mine, theirs = self._history.steps, there.steps[:1] if there and self._history.has_options_of(there) else ()
        alike = [(s.labels, s.weights or s.files) for s in mine] == [(s.labels, s.weights or s.files) for s in theirs]
        if alike and mine and mine[0].training.get("inherited") and mine[0].id != theirs[0].id:
            self._history, self._origins = replace(self._history, steps=theirs), [ModelFolder(folder)]

    def _open(self, history: History, origin: Origin) -> None:
        method = load_last_step([origin] * len(history.steps), history)
        self._exact = method.prepare_for_prediction(self._device, self._dtype)
        self._history, self._method, self._origins = history, method, [origin] * len(history.steps)

    def _as_saved(self) -> Method:
        """If need be a fresh copy, so that rounding or merging for prediction never reaches the next step."""
        return self._method if self._exact else load_last_step(self._origins, self._history)
