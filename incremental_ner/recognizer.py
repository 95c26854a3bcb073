"""`IncrementalNER`: a model, and the steps by which it learned its types. Importing it does not load torch."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .core import DataError, Document, Entity, ModelError, option
from .core.settings import ByType, check_min_score
from .evaluation.mistakes import mistakes_in
from .evaluation.scoring import Scores, check_scorable, score_documents
from .formats.rows import as_documents
from .inference import check_several, predict_stream
from .learning.plan import Request
from .learning.suggestions import suggestions
from .methods.backbone import Backbone
from .methods.capabilities import Editable, Overlapping, Predicting, parents_of
from .methods.onnx.manifest import is_onnx, only_predicts
from .methods.onnx.runtime import OnnxTagger, open_onnx
from .pages.mistakes import check_errors_file, write_mistakes
from .storage.history import MANIFEST
from .storage.hub import is_plain_classifier, locate

if TYPE_CHECKING:
    import torch

    from .learning.model import SteppedModel

Token = str | bool | None
Progress = Callable[[float], Any] | None


class IncrementalNER:
    """Make one with `from_backbone` or `from_pretrained`.

    By default it runs on an accelerator if there is one, predicts in float32, and trains in mixed precision where
    bfloat16 is faster. A `dtype` of float32 or bfloat16 sets both.
    """

    def __init__(self, model: "SteppedModel | OnnxTagger") -> None:
        self._model = model

    @classmethod
    def from_backbone(
        cls,
        backbone: str | Path,
        *,
        method: str | None = None,
        revision: str | None = None,
        device: "str | torch.device | None" = None,
        dtype: "str | torch.dtype | None" = None,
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
        from .learning.model import SteppedModel

        pinned = Backbone.pinned(backbone, revision, **access)
        return cls(SteppedModel.before_any_step(pinned, method, options, device=device, dtype=dtype))

    @classmethod
    def from_pretrained(
        cls,
        folder: str | Path,
        *,
        step: int | None = None,
        backbone: str | Path | None = None,
        device: "str | torch.device | None" = None,
        dtype: "str | torch.dtype | None" = None,
        revision: str | None = None,
        token: Token = None,
        cache_dir: str | Path | None = None,
        local_files_only: bool = False,
    ) -> "IncrementalNER":
        """The model in a folder or on the Hub, as it was after `step`, by default the last.

        `backbone` says where a moved one now is. From the Hub, only what that step needs is downloaded. A plain token
        classifier opens as a `detector` of one step, and a folder that `export` wrote for ONNX opens without torch.

        >>> ner = IncrementalNER.from_pretrained("model", step=1)
        """
        if is_onnx(folder):
            if step is not None or backbone is not None:
                raise ModelError(f"{folder} is an export to ONNX, which is one whole step. Give no step or backbone.")
            return cls(open_onnx(Path(folder).absolute(), device=device, dtype=dtype))
        from .learning.model import SteppedModel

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
        return cls(SteppedModel(replace(history, backbone=found), origin, device=device, dtype=dtype))

    def __repr__(self) -> str:
        if isinstance(self._model, OnnxTagger):
            return f"<IncrementalNER in ONNX, labels={self.labels}>"
        step = len(self._model.history.steps) or int(bool(self.labels))
        return f"<IncrementalNER {self._model.history.method}, step {step}, labels={self.labels}>"

    def __copy__(self) -> Self:
        """It shares the weights, and learns apart."""
        return type(self)(self._model if isinstance(self._model, OnnxTagger) else copy.copy(self._model))

    @property
    def version(self) -> str:
        """The last step's number and id."""
        return self._model.manifest.version if isinstance(self._model, OnnxTagger) else self._model.history.version

    @property
    def labels(self) -> tuple[str, ...]:
        """The known types, in the order in which they were learned."""
        return self._method.labels

    @property
    def parents(self) -> Mapping[str, str]:
        """For each finer type of a detector, the type that it refines."""
        return parents_of(self._method)

    @property
    def device(self) -> "torch.device | str":
        return "cpu" if isinstance(self._model, OnnxTagger) else self._model.device

    def to(self, device: "str | torch.device | None") -> "IncrementalNER":
        """Move the model, in place, as in `ner.to("cuda:1")`."""
        self._stepped.to(device)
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
        negatives: whether to learn that rarity, from `rehearse` and from built-in English sentences.
        check: unlabelled texts on which to compare the step with the previous one. By default, some that are held out.
        max_forgetting: raise `StepRefusedError` if an old type agrees there at under 1 minus this, or has no evidence.
            With a value by type, only those types count.
        save_to: a model folder for the step and its checkpoints. The same call again resumes an unfinished step, and
            does not repeat a finished one, though it applies `check` and `max_forgetting` to it.
        training: any other of `IncrementalTrainingArguments`.

        >>> ner.learn(read_documents("examples/data/drugs.jsonl"), epochs=5)["scores"]
        """
        if refines:
            self._check_can(Overlapping, option("refines"), self._stepped.method)
        training.update(labels=labels, refines=refines, max_forgetting=max_forgetting, epochs=epochs, seed=seed)
        request = Request(documents, dev=dev, rehearse=rehearse, check=check, negatives=negatives, **training)
        return self._stepped.learn(request, save_to)

    def rename(self, old: str, new: str, *, save_to: str | Path | None = None) -> dict[str, Any]:
        """Give a detector's type another name. Like `drop` and `merge`, it is a step, and `save_to` is as in `learn`.

        >>> ner.rename("drug", "DRUG")
        """
        return self._editable("rename").rename(old, new, save_to)

    def drop(self, *labels: str, save_to: str | Path | None = None) -> dict[str, Any]:
        """Take types out of a detector.

        >>> ner.drop("MISC")
        """
        return self._editable("drop").drop(labels, save_to)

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
        return self._editable("merge").merge(other, labels, save_to, revision=revision, token=token)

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
            self._check_can(Overlapping, option("keep_overlaps"), self._method)
        settings = {"min_score": min_score, "keep_overlaps": keep_overlaps, "on_progress": on_progress}
        return predict_stream(self._method, iter(texts), **settings)

    def predict_with_overlaps(
        self, texts: Iterable[str], *, min_score: ByType = 0.0
    ) -> Iterator[tuple[list[Entity], list[Entity]]]:
        """For each text, every type's own entities and those that `predict` gives, from one pass. Any method has it."""
        if not isinstance(method := self._method, Overlapping):
            return ((found, found) for found in self.predict_many(texts, min_score=min_score))
        every = self.predict_many(texts, min_score=min_score, keep_overlaps=True)
        return ((found, method.settled(found, keep_overlaps=False)) for found in every)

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
        self._stepped.save(Path(folder).absolute())

    def export(self, folder: str | Path, *, to: str | None = None, int8: bool = False) -> None:
        """Write this step for deployment, into a new folder that needs no other and no network.

        A `tagger` becomes a plain token classifier, which transformers opens without this package. Every other
        method's folder opens with `from_pretrained`, and with `to="incremental-ner"` so does a tagger's.

        to: "onnx" writes a `detector` or `tagger` for ONNX Runtime, with `int8` weights if you ask for them.

        >>> ner.export("deployed")
        """
        self._stepped.export(Path(folder), to, int8=int8)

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
        return self._stepped.push(repo_id, private, token, commit_message, force)

    @property
    def _method(self) -> Predicting:
        return self._model if isinstance(self._model, OnnxTagger) else self._model.method

    @property
    def _stepped(self) -> "SteppedModel":
        if isinstance(self._model, OnnxTagger):
            raise only_predicts(self._model.folder)
        return self._model

    def _editable(self, command: str) -> "SteppedModel":
        self._check_can(Editable, command, self._stepped.method)
        return self._stepped

    def _check_can(self, capability: type, what: str, method: object) -> None:
        if not isinstance(method, capability):
            name = getattr(method, "name", "")
            raise ModelError(
                f"{what} needs a detector, which keeps its types apart. This model's method is {name}, "
                f"in which they share their weights. A new model takes {option('method', 'detector')}."
            )
