"""`IncrementalNER`: a model, and the steps by which it learned its types."""

import copy
import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import islice
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from .data.rows import as_documents
from .devices import choose_device, choose_dtype
from .documents import Document, Entity
from .errors import DataError, ModelError, SettingsError
from .evaluation.scoring import Scores, score_documents
from .inference import predict_texts
from .methods import Method, method_for_backbone
from .methods.backbone import Backbone
from .storage.folder import add_step, copy_steps, load_last_step
from .storage.history import MANIFEST, History
from .training.arguments import IncrementalTrainingArguments
from .training.step import CHOOSE_CHECKPOINT, default_arguments, train_step
from .training.step_labels import choose_labels, dev_for_step, for_step
from .training.validation import agreement

MIN_UPDATES = 120
MIN_DOCUMENTS_TO_HOLD_OUT = 50
MIN_EVIDENCE = 30
_TEXTS_AT_ONCE = 1024

Device = str | torch.device | None
DType = str | torch.dtype | None


class IncrementalNER:
    """Make one with `from_backbone` or `from_pretrained`.

    By default it runs on an accelerator if there is one, predicts in float32, and trains in mixed precision where
    bfloat16 is faster. A `dtype` of float32 or bfloat16 sets both.
    """

    def __init__(self, history: History, folder: Path, *, device: Device = None, dtype: DType = None) -> None:
        self._device = choose_device(device)
        self._dtype = None if dtype is None else choose_dtype(dtype)
        self._history = history
        self._sources = [folder.resolve()] * len(history.steps)
        self._unsaved: TemporaryDirectory[str] | None = None
        self._method = self._load(folder, history)

    @classmethod
    def from_backbone(
        cls,
        backbone: str | Path,
        *,
        method: str | None = None,
        revision: str | None = None,
        device: Device = None,
        dtype: DType = None,
        **options: Any,
    ) -> "IncrementalNER":
        """A model with no types yet. T5 takes `prefix` and BART `pointer`; `options` are the method's."""
        if Path(backbone, MANIFEST).exists():
            raise ModelError(f"{backbone} is a saved model, not a backbone. Open it with from_pretrained.")
        pinned = Backbone.pinned(backbone, revision)
        chosen = method_for_backbone(pinned.config(), method)
        history = History(chosen.name, pinned, asdict(chosen.make_options(options)))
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
    ) -> "IncrementalNER":
        """A saved model, as it was after `step`, by default the last. `backbone` says where a moved one now is."""
        history = History.read(Path(folder))
        if step is not None and not (isinstance(step, int) and 1 <= step <= len(history.steps)):
            raise ModelError(f"{folder} has the steps 1 to {len(history.steps)}, and no step {step!r}.")
        found = history.backbone if backbone is None else Backbone.pinned(backbone)
        return cls(
            replace(history, backbone=found, steps=history.steps[:step]), Path(folder), device=device, dtype=dtype
        )

    @property
    def labels(self) -> tuple[str, ...]:
        """The known types, in the order in which they were learned."""
        return self._method.labels

    def learn(
        self,
        documents: Iterable[Document],
        *,
        labels: Sequence[str] | None = None,
        dev: Iterable[Document] | None = None,
        epochs: float | None = None,
        seed: int = 0,
        **training: Any,
    ) -> dict[str, Any]:
        """Learn one step. If it fails, the model stays as it was.

        labels: the types that the documents are fully annotated for; by default, the new types in them.
        dev: chooses the checkpoint and is scored. Without it, a tenth of the documents is held out for the scores.
        training: any other of `IncrementalTrainingArguments`.
        """
        train = as_documents(documents)
        annotated = choose_labels(train, labels, known=self.labels)
        train = for_step(train, annotated, known=self.labels)
        if dev is None:
            train, held_out = _hold_out(train, seed)
        else:
            held_out = dev_for_step(as_documents(dev), annotated, known=self.labels)
        before = list(self.predict_many(d.text for d in held_out)) if self.labels else [[] for _ in held_out]
        self._unsaved = self._unsaved or TemporaryDirectory(prefix="incremental-ner-")
        folder = Path(self._unsaved.name)
        with TemporaryDirectory(dir=folder) as checkpoints:
            settings = {**({"save_strategy": "no"} if dev is None else CHOOSE_CHECKPOINT), "seed": seed, **training}
            reach = self._method.reach_after([d.text for d in train])
            probe = copy.copy(self._method)
            probe.reach = reach
            count = len(probe.windows([d.text for d in train]))
            student, report = train_step(
                self._method if self._method.exact else self._as_saved(),
                [label for label in annotated if label not in self.labels],
                train=train,
                dev=None if dev is None else held_out,
                arguments=self._arguments(settings, epochs=epochs, documents=count, output_dir=checkpoints),
                reach=reach,
                quiet=True,
            )
        history = add_step(folder, self._history, student, {k: v for k, v in report.items() if k != "log"})
        old_labels = self.labels
        self._method, self._history, self._sources = self._load(folder, history), history, [*self._sources, folder]
        self._method.reach = reach
        after = list(self.predict_many(document.text for document in held_out))
        kept = agreement(held_out, before, after, old_labels).per_label
        return {
            "step": len(history.steps),
            "labels": annotated,
            "scores": score_documents(held_out, after, annotated).to_dict() if held_out else None,
            "retention": {
                label: counts.f1 if counts.support >= MIN_EVIDENCE else None for label, counts in kept.items()
            },
            "training": report,
        }

    def predict(self, text: str, *, min_score: float = 0.0) -> list[Entity]:
        """The entities in one text, sorted by start."""
        return next(self.predict_many([text], min_score=min_score))

    def predict_many(self, texts: Iterable[str], *, min_score: float = 0.0) -> Iterator[list[Entity]]:
        """Each text's entities, in the texts' order. It reads about a thousand texts ahead."""
        if isinstance(texts, str):
            raise DataError("predict_many takes several texts. For one, call predict.")
        if isinstance(texts, Mapping) or hasattr(texts, "columns"):  # Iterating would give the columns' names.
            raise DataError('predict_many takes texts, not a table. Give it one column, such as rows["text"].')
        if not isinstance(texts, Iterable) and not hasattr(texts, "__getitem__"):
            raise DataError(f"predict_many takes several texts, not {type(texts).__name__}.")
        if not isinstance(min_score, Real) or not 0 <= min_score <= 1:
            raise SettingsError(f"min_score is {min_score!r}, but scores run from 0 to 1.")
        if not self.labels:
            raise ModelError("The model knows no types yet. Call learn first.")
        return _predict_in_chunks(self._method, iter(texts), min_score)

    def evaluate(self, documents: Iterable[Document], *, min_score: float = 0.0) -> Scores:
        """Score the types that the model knows and the documents are annotated for."""
        gold = as_documents(documents)
        scores = score_documents(gold, self.predict_many((d.text for d in gold), min_score=min_score), self.labels)
        if not scores.per_label:
            others = [label for label in scores.unscored_labels if label not in self.labels]
            raise DataError(f"Nothing can be scored: the model knows {list(self.labels)}, and the data has {others}.")
        return scores

    def save_pretrained(self, folder: str | Path) -> None:
        """Write every step that the folder lacks. A folder with other steps in it is refused."""
        copy_steps(self._sources, Path(folder), self._history)

    def _load(self, folder: Path, history: History) -> Method:
        method = load_last_step(folder, history)
        method.prepare_for_prediction(self._device, self._dtype)
        return method

    def _as_saved(self) -> Method:
        """A fresh copy, so that rounding or merging for prediction never reaches the next step's frozen weights."""
        return load_last_step(self._sources[-1] if self._sources else Path(), self._history)

    def _arguments(
        self, settings: dict[str, Any], *, epochs: float | None, documents: int, output_dir: str
    ) -> IncrementalTrainingArguments:
        if "output_dir" in settings:
            raise SettingsError("learn takes no output_dir. Call save_pretrained after it.")
        values = default_arguments(type(self._method), self._method.options, self._device)
        if self._dtype is not None:
            values["bf16"] = self._dtype == torch.bfloat16
        if epochs is not None:
            settings = {**settings, "num_train_epochs": epochs}
        arguments = IncrementalTrainingArguments.from_values({**values, **settings, "output_dir": output_dir})
        if unknown := [label for label in arguments.deltas if label not in self.labels]:
            raise SettingsError(
                f"confidence_thresholds names {unknown[0]!r}, but the old types are {list(self.labels)}."
            )
        if "num_train_epochs" not in settings:
            updates = math.ceil(documents / (arguments.train_batch_size * arguments.gradient_accumulation_steps))
            arguments.num_train_epochs = max(arguments.num_train_epochs, math.ceil(MIN_UPDATES / updates))
        return arguments


def _hold_out(documents: list[Document], seed: int) -> tuple[list[Document], list[Document]]:
    count = min(len(documents) // 10, 300) if len(documents) >= MIN_DOCUMENTS_TO_HOLD_OUT else 0
    held = set(random.Random(seed).sample(range(len(documents)), count))
    return [d for n, d in enumerate(documents) if n not in held], [documents[n] for n in sorted(held)]


def _predict_in_chunks(method: Method, texts: Iterator[str], min_score: float) -> Iterator[list[Entity]]:
    while chunk := list(islice(texts, _TEXTS_AT_ONCE)):
        if others := [text for text in chunk if not isinstance(text, str)]:
            hint = " For a list, call predict_many." if isinstance(others[0], list) else ""
            raise DataError(f"A text must be a string, not {type(others[0]).__name__}.{hint}")
        for entities in predict_texts(method, chunk):
            yield [entity for entity in entities if (entity.score or 0.0) >= min_score]
