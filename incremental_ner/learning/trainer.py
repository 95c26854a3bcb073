"""The trainer of one step."""

import copy
import json
import logging
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from peft import PeftModel
from torch import Tensor
from transformers import Seq2SeqTrainer
from transformers.trainer_utils import EvalPrediction, PredictionOutput, speed_metrics

from incremental_ner.core import SettingsError, TrainingError
from incremental_ner.core.files import write_errors, write_json
from incremental_ner.formats.rows import as_documents
from incremental_ner.inference import predict_texts
from incremental_ner.methods.base import Method
from incremental_ner.methods.capabilities import Encoding, Generating, Layered
from incremental_ner.methods.devices import backbone_in_bfloat16
from incremental_ner.methods.targets import IGNORE

from .arguments import IncrementalTrainingArguments
from .batches import LikeLengthSampler
from .calibration import calibrate
from .checkpoints import load_trainable, save_trainable, under_own_names
from .examples import DataReport, Example, make_examples
from .losses import loss_terms, supervision
from .negatives import negatives_among
from .selection import Validation, average_with, trainable_weights

logger = logging.getLogger(__name__)

NEGATIVES = "negatives.json"


class IncrementalSeq2SeqTrainer(Seq2SeqTrainer):
    """A `Seq2SeqTrainer` that learns new types while the previous step, its teacher, stands up for the old ones.

    `model` and `teacher` are `Method`s (see `Method.wrap`), and the datasets hold `Document`s or rows that
    `documents_from_dataset` reads. The teacher runs once, when `train` starts, and is then let go. It also labels
    the `rehearsal` texts, in which the new types are unknown. In the `background` texts they are taken to be rare.
    Given a bare model and tokenized rows instead, this is `Seq2SeqTrainer` with the self-entropy switch.

    >>> IncrementalSeq2SeqTrainer(student, arguments, train_dataset=documents).train()
    """

    train_dataset: Any
    control: Any

    def __init__(
        self,
        model: Any = None,
        args: IncrementalTrainingArguments | None = None,
        *others: Any,
        teacher: Method | None = None,
        rehearsal: Sequence[str] = (),
        background: Sequence[str] = (),
        **keywords: Any,
    ) -> None:
        args = copy.copy(args) if args else IncrementalTrainingArguments(output_dir="tmp_trainer")
        if not isinstance(args, IncrementalTrainingArguments):
            raise SettingsError(f"args must be IncrementalTrainingArguments, not {type(args).__name__}.")
        self.method = model if isinstance(model, Method) else None
        if self.method is not None and not isinstance(self.method, Encoding):
            raise SettingsError(
                f"A {self.method.name} has no targets for this trainer. IncrementalNER.learn trains it."
            )
        if teacher is not None:
            _check_teacher(teacher, self.method)
        if self.method is not None:
            args.fit_to(self.method)
            model = self.method.model
            # A copy of a trained model inherits this mark, and would get neither mixed precision nor shared gradients.
            vars(model).pop("_is_accelerate_prepared", None)
            keywords.setdefault("data_collator", self._collate)
        super().__init__(model, args, *others, **keywords)
        self._own_loss = self.method is not None or bool(args.self_entropy)
        if self._own_loss:
            self.model_accepts_loss_kwargs = False  # Our loss is a mean, which accumulation must divide.
        self.teacher, self._rehearsal, self._background = teacher, rehearsal, background
        self._old_labels = teacher.labels if teacher else ()
        self._negatives: list[int] | None = None
        self.data_report: DataReport | None = None
        self.averaged_share = 0.0
        self.offsets: dict[str, float] = {}
        self._has_teacher = teacher is not None and args.has_teacher
        self._validation = Validation()
        self._mean_length = 0.0
        self._frozen: list[torch.nn.Module] = []
        self._terms: dict[str, list[Tensor]] = {}

    def train(self, *arguments: Any, **keywords: Any) -> Any:
        self.prepare_examples()
        if isinstance(self.method, Layered) and self._has_teacher:
            lower = {weight.requires_grad_(False) for weight in self.method.lower_parameters(self.args.frozen_layers)}
            self._frozen = [module for module in self.model.modules() if set() < set(module.parameters()) <= lower]
        most = self.args.weight_averaging
        start = trainable_weights(self.model) if most and self._validation.old_labels else None
        with self._precision():
            output = super().train(*arguments, **keywords)
        if start is not None:
            self.averaged_share = average_with(self.model, start, shares=(0.0, most / 2, most), score=self._dev_score)
        if self.method is not None:  # A copy of a model with the mixed-precision wrapper would still call the original.
            self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)
            self._calibrate(self.method)
        return output

    def prepare_examples(self) -> None:
        """Run the teacher, replace `train_dataset` with the targets, and fill in `data_report`. `train` calls this."""
        if self.method is None or self.data_report is not None:
            return
        teacher, self.teacher = self.teacher, None
        if teacher is not None:
            home = teacher.model.device
            teacher.model.to(self.args.device)
        self.train_dataset, self.data_report = make_examples(
            as_documents(self.train_dataset), self.method, teacher, self.args, self._rehearsal, self._background
        )
        if teacher is not None:
            if self._has_teacher and self.eval_dataset is not None and not isinstance(self.eval_dataset, dict):
                self._validation = Validation(teacher.labels, self._predict(teacher, self.eval_dataset))
            teacher.model.to(home)
        self._mean_length = fmean(sum(x != IGNORE for x in e.target.labels) for e in self.train_dataset)
        if self.data_report.lost_entities and self.is_world_process_zero():
            logger.warning(
                "These gold entities are not learned: %s. They end inside a word or run across a window's edge, or "
                "the method cannot write them: only pointer has fragments, tagger cannot nest, and prefix means the "
                "first of two equal mentions.",
                self.data_report.lost_entities,
            )

    def create_optimizer(self, *arguments: Any, **keywords: Any) -> Any:
        """The head's weights move to groups of their own. An optimizer that the caller brings stays as it is."""
        brought = self.optimizer is not None  # type: ignore[has-type]
        optimizer, rate = super().create_optimizer(*arguments, **keywords), self.args.head_learning_rate
        if isinstance(self.method, Layered) and not brought and rate > self.args.learning_rate:
            head = set(self.method.head_parameters())
            for group in list(optimizer.param_groups):
                if moved := [weight for weight in group["params"] if weight in head]:
                    group["params"] = [weight for weight in group["params"] if weight not in head]
                    optimizer.add_param_group({**group, "params": moved, "lr": rate})
        return optimizer

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        if not self._own_loss:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        for module in self._frozen:  # They get no dropout, which a Mac's attention is reported to refuse there.
            module.eval()
        outputs = model(**{name: value for name, value in inputs.items() if name != "supervision"})
        batch = inputs.get("supervision", inputs)
        mean_length = self._mean_length or float((batch["labels"] != IGNORE).sum(-1).float().mean())
        loss, terms = loss_terms(
            outputs.logits, batch, self.args, has_teacher=self._has_teacher, mean_length=mean_length
        )
        if not torch.isfinite(loss):
            raise TrainingError(
                f"The loss is {loss.item()} at update {self.state.global_step + 1}. "
                "Lower the learning rate, and train in bfloat16 or float32, not float16."
            )
        if model.training:
            for name, term in terms.items():
                self._terms.setdefault(name, []).append(term.detach())
        return (loss, outputs) if return_outputs else loss

    def log(self, logs: dict[str, float], *arguments: Any, **keywords: Any) -> None:
        """Log each term's mean since the last time, beside the loss."""
        if "loss" in logs or "train_loss" in logs:
            for name, terms in self._terms.items():
                logs[name] = self.accelerator.reduce(torch.stack(terms).mean(), "mean").item()
            self._terms = {}
        super().log(logs, *arguments, **keywords)

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval", **keywords: Any
    ) -> dict[str, float]:
        """Score the method's entities; see `Validation.metrics`."""
        dataset = self.eval_dataset if eval_dataset is None else eval_dataset
        if self.method is None:
            return super().evaluate(eval_dataset, ignore_keys, metric_key_prefix, **keywords)
        parts = {f"_{name}": part for name, part in dataset.items()} if isinstance(dataset, dict) else {"": dataset}
        metrics = {}
        for suffix, part in parts.items():
            metrics.update(self.predict(part, metric_key_prefix=metric_key_prefix + suffix).metrics)
        self.log(metrics)
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def predict(
        self, test_dataset: Any, ignore_keys: Any = None, metric_key_prefix: str = "test", **keywords: Any
    ) -> PredictionOutput:
        """The predictions and the label_ids are lists of `Entity`, one list a document, as `compute_metrics` gets."""
        if self.method is None:
            return super().predict(test_dataset, ignore_keys, metric_key_prefix, **keywords)
        started = time.time()
        documents = as_documents(test_dataset)
        with self._precision(), self.accelerator.autocast():
            found = self._predict(self.method, documents)
        validation = self._validation if test_dataset is self.eval_dataset else Validation()
        metrics = validation.metrics(documents, found, self.method.labels)
        gold = [list(document.entities) for document in documents]
        if self.compute_metrics is not None:
            metrics.update(self.compute_metrics(EvalPrediction(found, gold)))
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in metrics.items()}
        return PredictionOutput(found, gold, {**metrics, **speed_metrics(metric_key_prefix, started, len(documents))})

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        super().save_model(output_dir, _internal_call)
        if _internal_call and output_dir and self.args.should_save and isinstance(self.model, PeftModel):
            save_trainable(self.model, Path(output_dir))
        if _internal_call and output_dir and self.args.should_save and self._negatives is not None:
            write_json(Path(output_dir, NEGATIVES), self._negatives)

    def _save_checkpoint(self, *arguments: Any, **keywords: Any) -> None:
        with write_errors(Path(self.args.output_dir)), under_own_names(self.model):
            super()._save_checkpoint(*arguments, **keywords)

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        super()._load_from_checkpoint(resume_from_checkpoint, model)
        load_trainable(model or self.model, Path(resume_from_checkpoint))
        if (chosen := Path(resume_from_checkpoint, NEGATIVES)).exists():
            self._negatives = json.loads(chosen.read_bytes())

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        grouped = self.args.train_sampling_strategy == "group_by_length"
        if self.method is None or not (grouped or self._background):
            return super()._get_train_sampler(train_dataset)
        # A generator's batches mix targets: sorted apart, the few batches with entities have their gradients clipped.
        targets, alike = [example.target for example in self.train_dataset], not isinstance(self.method, Generating)
        return LikeLengthSampler(
            [(len(target.input_ids) * grouped, len(target.labels) * grouped * alike) for target in targets],
            batch_size=self.args.train_batch_size * self.args.gradient_accumulation_steps,
            seed=self.args.seed if self.args.data_seed is None else self.args.data_seed,
            epoch=lambda: int(self.state.epoch or 0),  # `set_epoch` misses a sampler that is shared out and resumed.
            rehearsed=[n for n, each in enumerate(self.train_dataset) if each.rehearsed and not each.background],
            background=[n for n, each in enumerate(self.train_dataset) if each.background],
            negatives=self._due_negatives,
        )

    def _due_negatives(self) -> list[int]:
        """None in the first half of the epochs. Any sooner, a common type would be learned as absent."""
        assert self.method is not None
        if self._negatives is None and int(self.state.epoch or 0) >= max(self.state.num_train_epochs // 2, 1):
            new = self.method.labels[len(self._old_labels) :]
            with self.accelerator.autocast():
                self._negatives = negatives_among(self.train_dataset, self.method, new, **self._batching)
        return self._negatives or []

    def _dev_score(self) -> float:
        return self.predict(self.eval_dataset).metrics["test_overall_f1"]

    def _calibrate(self, method: Method) -> None:
        if not self.args.calibration or isinstance(self.eval_dataset, dict | None):
            return
        dev = as_documents(self.eval_dataset)
        references = self._validation.references(dev, method.labels)
        self.offsets = calibrate(method, dev, references, self.args.calibration, **self._batching)

    @property
    def _batching(self) -> dict[str, Any]:
        return {"batch_size": self.args.per_device_eval_batch_size, "processes": self.args.distributed_state}

    def _precision(self) -> AbstractContextManager[None]:
        whole = not (self.is_fsdp_enabled or self.is_deepspeed_enabled)
        mixed = self.method is not None and self.accelerator.mixed_precision == "bf16"
        return backbone_in_bfloat16(self.model) if mixed and whole else nullcontext()

    def _collate(self, examples: Sequence[Example]) -> dict[str, Any]:
        assert self.method is not None
        return {**self.method.collate([example.target for example in examples]), "supervision": supervision(examples)}

    def _predict(self, method: Method, dataset: Any) -> list[list[Any]]:
        return predict_texts(method, [document.text for document in as_documents(dataset)], **self._batching)


def _check_teacher(teacher: Any, student: Method | None) -> None:
    if not isinstance(teacher, Method) or type(teacher) is not type(student) or student is None:
        raise SettingsError("The model and its teacher must be Methods of one kind. Use Method.wrap on both.")
    if teacher.model is student.model:
        raise SettingsError("The teacher is the very model that is to be trained. Load or copy the previous step.")
    if student.labels[: len(teacher.labels)] != teacher.labels:
        raise SettingsError(f"The model's types {student.labels} must start with the teacher's {teacher.labels}.")
