"""The trainer's arguments."""

import json
import logging
from dataclasses import dataclass
from typing import Literal

import torch
from transformers import Seq2SeqTrainingArguments

from incremental_ner.core import SettingsError
from incremental_ner.core.settings import STATE_MEMORY, check_seed, check_types, setting
from incremental_ner.methods.base import Method
from incremental_ner.methods.capabilities import Calibrating

logger = logging.getLogger(__name__)

MAX_CALIBRATION = 20
_BATCH = ("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps")
_POSITIVE = ("learning_rate", "distillation_temperature", "num_train_epochs", "state_memory", *_BATCH)


@dataclass
class IncrementalTrainingArguments(Seq2SeqTrainingArguments):
    """`Seq2SeqTrainingArguments`, and what keeps old types alive. A switch that is None follows the method.

    >>> arguments = IncrementalTrainingArguments(output_dir="checkpoints", num_train_epochs=1, self_entropy=True)
    """

    label_augmentation: bool = setting(True, "Put the teacher's entities into the target (DPI, eq. 7 and 8).")
    confidence_filtering: bool | None = setting(None, "Prune those that it doubts (GenCNER, eq. 8 and 9).")
    confidence_threshold: float = setting(0.6, "Delta of eq. 8, for a type that confidence_thresholds lacks.")
    confidence_thresholds: dict[str, float] | str | None = setting(None, "Delta by type: person=0.8,date=0.7.")
    distillation: bool | None = setting(None, "Learn the teacher's entities by KL, not by cross-entropy (eq. 10).")
    distillation_weight: float = setting(1.0, "Alpha of GenCNER's eq. 12: the weight of the teacher's positions.")
    distillation_temperature: float = setting(1.0, "Above 1, the teacher's unlikely choices count for more.")
    gold_weight: float = setting(1.0, "Beta of eq. 12: the weight of the gold positions in a step with a teacher.")
    self_entropy: bool | None = setting(None, "Add the entropy of the model's own distributions (DPI, eq. 9).")
    self_entropy_weight: float = setting(0.1, "Lambda of DPI's eq. 11.")
    negative_copies: float = setting(0.0, "The share of sentences that are also taught with their gold mentions cut.")
    list_copies: float = setting(0.0, "Lists of mentions to make up, as a share of the sentences that have one.")
    made_up_rehearsal: float = setting(0.0, "The share of documents that are also rehearsed with names put in.")
    head_learning_rate: float = setting(0.0, "The rate for a tagger's last layer, if it is above learning_rate.")
    frozen_layers: float = setting(0.0, "The lowest share of a tagger's layers, kept when there is a teacher.")
    weight_averaging: float = setting(0.0, "The most that dev may give the step's starting weights in the result.")
    calibration: float = setting(0.0, "The most that dev may move a type's logits by.")
    loss_average: Literal["token", "sentence"] = setting("token", "Weigh positions alike, or by GenCNER's 1/L and 1/G.")
    constrained_loss: bool = setting(True, "Take the softmax over well-formed symbols only, as decoding does.")
    fit_windows: bool = setting(False, "Read text in pieces as long as the training texts. Not the trainer alone.")
    fit_epochs: bool = setting(False, "More epochs for little data, and fewer for much. Not the trainer alone.")
    state_memory: float = setting(STATE_MEMORY, "The most megabytes of the encoder's states that a detector holds.")

    def __post_init__(self) -> None:
        check_types(self, [*IncrementalTrainingArguments.__annotations__, *_POSITIVE])
        check_seed(self.seed)
        if isinstance(self.confidence_thresholds, str):
            self.confidence_thresholds = _parse_thresholds(self.confidence_thresholds)
        for value in [self.confidence_threshold, *self.deltas.values()]:
            if not 0 <= value <= 1:
                raise SettingsError(f"A confidence threshold is a probability from 0 to 1, not {value}.")
        for name in ("negative_copies", "list_copies", "made_up_rehearsal", "weight_averaging", "frozen_layers"):
            if not 0 <= getattr(self, name) <= 1:
                raise SettingsError(f"{name} is {getattr(self, name)}, but is a share from 0 to 1.")
        for name in ("distillation_weight", "gold_weight", "self_entropy_weight", "head_learning_rate", "calibration"):
            if getattr(self, name) < 0:
                raise SettingsError(f"{name} is {getattr(self, name)}, but cannot be negative.")
        if self.calibration > MAX_CALIBRATION:
            raise SettingsError(f"calibration is {self.calibration}, but can be at most {MAX_CALIBRATION} logits.")
        for name in _POSITIVE:
            if not getattr(self, name) > 0:
                raise SettingsError(f"{name} is {getattr(self, name)}, but must be above 0.")
        super().__post_init__()

    def get_warmup_steps(self, num_training_steps: int) -> int:
        """A warm-up starts at a rate of 0, so a lone update would learn nothing."""
        return super().get_warmup_steps(num_training_steps) if num_training_steps > 1 else 0

    def fit_to(self, method: Method) -> None:
        """Settle what depends on the method, and on the data being documents."""
        defaults = method.training_defaults(method.options)
        for switch in ("confidence_filtering", "distillation", "self_entropy"):
            if getattr(self, switch) is None:
                setattr(self, switch, defaults.get(switch, False))
        if self.calibration and not isinstance(method, Calibrating):
            raise SettingsError(f"calibration does not apply to the method {method.name}. Leave it at 0.")
        if self.label_smoothing_factor:
            raise SettingsError("label_smoothing_factor does not apply to entity targets. Leave it at 0.")
        if self.metric_for_best_model in ("loss", "eval_loss"):  # type: ignore[has-type]
            logger.warning("The best checkpoint is chosen by overall_f1: a loss on dev would punish old types.")
            self.metric_for_best_model, self.greater_is_better = "overall_f1", True
        self.remove_unused_columns = False
        self._n_gpu = min(self.n_gpu, 1)  # `DataParallel` breaks adapters, and skips mixed precision.

    def pin_to(self, device: torch.device) -> None:
        """Train on this accelerator alone. transformers would take the first, and size batches for all."""
        if device.index is not None and self.world_size == 1:
            self._setup_devices, self.distributed_state.device, self._n_gpu = device, device, 1
            torch.accelerator.set_device_index(device.index)

    @property
    def has_teacher(self) -> bool:
        return self.label_augmentation or bool(self.distillation)

    @property
    def deltas(self) -> dict[str, float]:
        return self.confidence_thresholds if isinstance(self.confidence_thresholds, dict) else {}


def _parse_thresholds(text: str) -> dict[str, float]:
    try:
        if text.lstrip().startswith("{"):
            return {name: float(value) for name, value in json.loads(text).items()}
        return {name.strip(): float(value) for name, value in (pair.rsplit("=", 1) for pair in text.split(","))}
    except (TypeError, ValueError):
        raise SettingsError(f"confidence_thresholds is {text!r}. Write it as person=0.8,date=0.7.") from None
