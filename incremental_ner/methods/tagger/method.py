"""The `tagger` method. With two heads it is AddNER, and with one ExtendNER (Monaikul et al. 2021)."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from peft import PeftModel
from transformers import AutoConfig, AutoModelForTokenClassification, AutoTokenizer, PreTrainedTokenizerBase

from incremental_ner.core import SettingsError
from incremental_ner.core.settings import setting
from incremental_ner.text import Distribution, Span, Window

from ..backbone import Backbone, repeatable
from ..capabilities import Candidates
from ..kernels import fast_projections
from ..padding import CPU_ENCODER_TOKENS
from ..reader import Reader
from ..targets import Sample, Target
from ..tuning import TunedMethod, TuningOptions
from . import modeling
from .codec import Probabilities, TaggerCodec, by_window
from .tags import OUTSIDE, TagSet, inherited_tags
from .words import WordEncoder

ACCELERATOR_TOKENS = 20_000


@dataclass(frozen=True)
class TaggerOptions(TuningOptions):
    heads: Literal["separate", "shared"] = setting("separate", "separate (AddNER) or shared (ExtendNER).")
    checkpoint_tags: str = setting("", "Names for a checkpoint's tags: O,B-person,I-person.")
    decoding: Literal["auto", "path", "words"] = setting("auto", "path or words. auto is words for a checkpoint.")


class TaggerMethod(TunedMethod):
    """The heads are rows of one linear layer that share the row of O, so the model is always a stock classifier."""

    name = "tagger"
    options_class = TaggerOptions
    _loader = AutoModelForTokenClassification

    def __init__(self, model: Any, tokenizer: Any, labels: Sequence[str], options: Any = None) -> None:
        super().__init__(model, tokenizer, labels, options)
        tags = TagSet.of(model.config)
        if tags.labels != self.labels:
            raise SettingsError(f"The labels are {list(labels)}, but the model has {list(tags.labels)}.")
        probe = tokenizer("a", return_special_tokens_mask=True)
        ids, special = probe["input_ids"], probe["special_tokens_mask"]
        before, after = ids[: special.index(0)], ids[len(ids) - special[::-1].index(0) :]
        inherited = model.config.inherited_types
        by_path = self.options.decoding == "path" or (self.options.decoding == "auto" and not inherited)
        own = [label for label in tags.labels if label not in inherited]  # A checkpoint's entities may begin with I.
        self.codec = TaggerCodec(tags, before, after, inherited, tags.beginnings(own) if by_path else {})

    @classmethod
    def training_defaults(cls, options: Any) -> dict[str, Any]:
        tuned = {"learning_rate": 5e-4} if options.tuning == "lora" else {"learning_rate": 1e-4, "frozen_layers": 0.5}
        schedule = {"head_learning_rate": 2e-3, "per_device_train_batch_size": 16, "num_train_epochs": 8}
        loss = {"distillation": True, "distillation_temperature": 2.0, "gold_weight": 4.0}
        augmentation = {"made_up_rehearsal": 1.0, "negative_copies": 0.0, "list_copies": 0.0}
        return {**tuned, **schedule, **loss, **augmentation, "calibration": 6.0}

    @classmethod
    def paper_recipe(cls, *, types_a_step: int) -> dict[str, Any]:
        return {"label_augmentation": False, "gold_weight": 1.0, "decoding": "words"}

    @classmethod
    def suits(cls, config: Any) -> bool:
        return modeling.can_tag(config)

    @classmethod
    def inherited_labels(cls, config: Any, options: Any) -> tuple[str, ...]:
        return inherited_tags(config, options.checkpoint_tags)[0].labels

    @classmethod
    def from_backbone(cls, backbone: Backbone, options: Any) -> Self:
        config, tokenizer = backbone.config(), _tokenizer(backbone)
        tags, rows = inherited_tags(config, options.checkpoint_tags)
        model = modeling.classifier_from(backbone)
        own = getattr(config, "inherited_types", tags.labels)  # A model that we exported says which they are.
        model.config.inherited_types = [label for label in own if label in tags.labels]
        with repeatable():
            modeling.set_tags(model, tags.completed(), kept=rows or [OUTSIDE], bias=modeling.UNUSED_ROW_BIAS)
            if rows and options.tuning == "lora":
                model = cls._with_lora(model, options.lora_rank)
        return cls(model.eval(), tokenizer, tags.labels, options)

    @cached_property
    def reader(self) -> Reader:
        """What a checkpoint learned to read is unknown, and a few short examples must not narrow it."""
        words = self.codec.word_tokenizer(self.tokenizer)
        positions, most = getattr(self.model.config, "max_position_embeddings", 0), self.options.window_tokens
        room = positions - 2 - len(self.codec.before) - len(self.codec.after)  # RoBERTa counts positions from 2.
        return Reader(words, min(most, room) if room > 0 else most, fixed=bool(self.codec.inherited))

    def plain_model(self) -> Any:
        """A copy without an adapter."""
        model = copy.deepcopy(self.model)
        return model.merge_and_unload() if isinstance(model, PeftModel) else model

    def export(self, folder: Path) -> None:
        model = self.plain_model()
        modeling.name_rows(model, self.codec.tags.as_bio())
        model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def head_parameters(self) -> Sequence[torch.Tensor]:
        return list(self._classifier.get_submodule(modeling.head_name(self._classifier)).parameters())

    def lower_parameters(self, share: float) -> Sequence[torch.Tensor]:
        asked_for = self.model.get_input_embeddings().weight if self.options.train_word_embeddings else None
        return [weight for weight in modeling.lower_weights(self._classifier, share) if weight is not asked_for]

    @property
    def _classifier(self) -> Any:
        return self.model.get_base_model() if isinstance(self.model, PeftModel) else self.model

    def encode(self, window: Window, gold: Sequence[Span], pseudo: Sequence[Span] = ()) -> Target:
        return self.codec.encode(Sample(window, gold, pseudo, self.labels, {s.label for s in pseudo}), separate=False)

    def encode_partial(self, sample: Sample) -> Target:
        return self.codec.encode(sample, separate=self.options.heads == "separate")

    def predict(self, windows: Sequence[Window]) -> list[list[Span]]:
        return [self.codec.spans(*pair) for pair in zip(windows, self._probabilities(windows), strict=True)]

    def candidates(self, windows: Sequence[Window]) -> list[Candidates]:
        return [self.codec.candidates(*pair) for pair in zip(windows, self._probabilities(windows), strict=True)]

    @torch.no_grad()
    def add_offsets(self, offsets: Mapping[str, float]) -> None:
        for bias in (weight for weight in self.head_parameters() if weight.ndim == 1):
            bias += bias.new_tensor([0.0, *(offsets.get(label, 0.0) for label in self.codec.tags.types[1:])])

    def soft_labels(self, targets: Sequence[Target]) -> list[dict[int, Distribution]]:
        probabilities = self._probabilities([target.window for target in targets])
        return [self.codec.soft_labels(*pair) for pair in zip(targets, probabilities, strict=True)]

    def batches(self, windows: Sequence[Window]) -> Iterator[tuple[Sequence[Window], dict[str, np.ndarray]]]:
        """A CPU is fastest on a few windows at a time, each with only their own padding."""
        tokens = CPU_ENCODER_TOKENS if self.model.device.type == "cpu" else ACCELERATOR_TOKENS
        return self.codec.batches(windows, self.tokenizer.pad_token_id, tokens)

    def by_word(self, inputs: Mapping[str, np.ndarray], outputs: Sequence[str]) -> dict[str, torch.Tensor]:
        """`WordEncoder`'s outputs for one of `batches`, on the model's device."""
        tensors = {name: torch.from_numpy(array).to(self.model.device) for name, array in inputs.items()}
        with fast_projections(self.model):
            return WordEncoder(self.model, outputs)(**tensors)

    @torch.no_grad()
    def _probabilities(self, windows: Sequence[Window]) -> list[Probabilities]:
        parts = [self.by_word(inputs, ["probabilities"])["probabilities"] for _, inputs in self.batches(windows)]
        return by_window(torch.cat(parts).cpu().numpy(), windows) if parts else []

    @classmethod
    def _under_adapter(cls, backbone: Backbone, folder: Path) -> tuple[Any, PreTrainedTokenizerBase]:
        saved, base = AutoConfig.from_pretrained(folder, trust_remote_code=False), modeling.classifier_from(backbone)
        base.config.inherited_types = saved.inherited_types
        modeling.set_tags(base, TagSet.of(saved), kept=[OUTSIDE], bias=0.0)
        return base, _tokenizer(backbone)

    @classmethod
    def _lora_modules(cls, model: Any) -> tuple[str | list[str], list[str]]:
        return modeling.linear_layers(model) or "all-linear", [modeling.head_name(model)]

    def _add_types(self, model: Any, labels: Sequence[str]) -> None:
        tags = self.codec.tags
        modeling.set_tags(
            model, tags.with_types(labels), kept=range(len(tags.names)), bias=modeling.NEW_ROW_BIAS, noise=0.02
        )


def _tokenizer(backbone: Backbone) -> PreTrainedTokenizerBase:
    """We put a space before a text's first word too. Saved with this setting, the stock pipeline does the same."""
    tokenizer = backbone.tokenizer()
    if getattr(tokenizer, "add_prefix_space", None) is False and tokenizer.tokenize("a") != tokenizer.tokenize(" a"):
        tokenizer = backbone.load(AutoTokenizer, trust_remote_code=False, add_prefix_space=True)
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer
