"""The `prefix` method: DPI."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from peft import PeftModel
from transformers import AutoModelForSeq2SeqLM, PreTrainedConfig

from incremental_ner.core import SettingsError
from incremental_ner.core.settings import setting
from incremental_ner.text import Distribution, Span, Window

from ...backbone import Backbone
from ...base import MethodOptions
from ...reader import Reader
from ...targets import Sample, Target
from ...tokens import MAX_WORD_TOKENS, WordTokenizer
from ...tuning import adapted, load_adapter, save_adapter
from ..decoding.greedy import decode_greedily
from ..decoding.stepping import SteppingBart, SteppingT5
from ..decoding.writing import Decoded
from ..method import GenerativeMethod
from ..teaching import Answer, Starts
from . import teaching
from .augment import excerpts, without_needless_names, without_unlabelled_names
from .codec import PrefixCodec
from .columns import TokenColumns
from .config import DynamicPrefixConfig
from .layer import active_prefixes
from .masks import BracketMasks
from .tuner import ATTENTIONS

_DECODERS = {"t5": SteppingT5, "bart": SteppingBart}
_DROPOUTS = {"t5": ["dropout_rate"], "bart": ["dropout", "attention_dropout", "activation_dropout"]}


@dataclass(frozen=True)
class PrefixOptions(MethodOptions):
    prefix_length: int = setting(10, "The number of prefixes that a step adds.")
    prefix_hidden_size: int = setting(1024, "The width of the network that trains them.")
    prefix_places: str = setting("encoder,decoder,cross", "The attentions that get them.")
    dynamic_prefix: bool = setting(True, "If false, every step retrains the first block.")
    instruction: str = setting("Find entities. Types: {types}. Text:", "What stands before the text.")
    type_first: bool | None = setting(None, "Write (type: mention). By default a new model writes (mention: type).")
    backbone_dropout: bool = setting(False, "Keep the frozen backbone's dropout on.")
    prefix_key_rate: float = setting(0.25, "The keys' share of the learning rate.")
    prefix_gain: float = setting(1.0, "The factor on the output of the prefixes' network.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.adapter_config()
        if "{types}" not in self.instruction:
            raise SettingsError(f"The instruction {self.instruction!r} needs {{types}}, where the type options go.")

    def adapter_config(self) -> DynamicPrefixConfig:
        return DynamicPrefixConfig(
            task_type="SEQ_2_SEQ_LM",
            block_lengths=[self.prefix_length],
            hidden_size=self.prefix_hidden_size,
            places=[place.strip() for place in self.prefix_places.split(",")],
            late_end=not self.type_first,
            key_rate=self.prefix_key_rate,
            gain=self.prefix_gain,
        )


class PrefixMethod(GenerativeMethod):
    name = "prefix"
    options_class = PrefixOptions
    naive_recipe: ClassVar[Mapping[str, Any]] = {"dynamic_prefix": False, "self_entropy": False}

    def __init__(self, model: Any, tokenizer: Any, labels: Sequence[str], options: Any = None) -> None:
        super().__init__(model, tokenizer, labels, options)
        self._codecs: dict[tuple[str, ...], PrefixCodec] = {}
        self._words = WordTokenizer(tokenizer)
        self.codec = self._codec_for(self.labels)
        self._end = self.codec.end
        if self.reader.budget < MAX_WORD_TOKENS:
            raise SettingsError(
                f"The instruction and the type names take {len(self.codec.prompt)} of the backbone's "
                f"{self.codec.max_length} positions, and leave no room for text. Shorten them, or use T5."
            )

    @classmethod
    def training_defaults(cls, options: Any) -> dict[str, Any]:
        keeping = {"distillation": True, "self_entropy": True, "made_up_rehearsal": 0.5}
        return {"learning_rate": 5e-4, "num_train_epochs": 4, **keeping, "calibration": 6.0}

    @classmethod
    def paper_recipe(cls, *, types_a_step: int) -> dict[str, Any]:
        epochs = 20 if types_a_step == 2 else 10
        schedule = {"learning_rate": 7e-5, "per_device_train_batch_size": 32, "num_train_epochs": epochs}
        return {**schedule, "prefix_gain": 10.0, "distillation": False, "constrained_loss": False}

    @classmethod
    def drives(cls, model: Any) -> bool:
        return isinstance(model, PeftModel) and isinstance(model.active_peft_config, DynamicPrefixConfig)

    @classmethod
    def suits(cls, config: PreTrainedConfig) -> bool:
        return config.model_type in ATTENTIONS

    @classmethod
    def from_backbone(cls, backbone: Backbone, options: Any) -> Self:
        return cls(_frozen(backbone, options), backbone.tokenizer(), (), options)

    @classmethod
    def load(cls, folder: Path, backbone: Backbone, labels: Sequence[str], options: Any) -> Self:
        tokenizer = backbone.tokenizer()
        return cls(load_adapter(_frozen(backbone, options), tokenizer, folder), tokenizer, labels, options)

    def save(self, folder: Path) -> None:
        save_adapter(self.model, self.tokenizer, folder)

    def extended(self, new_labels: Sequence[str]) -> Self:
        model = copy.deepcopy(self.model).float()
        if not isinstance(model, PeftModel):
            model = adapted(model, self.options.adapter_config())
        elif self.options.dynamic_prefix:
            model.add_prefix_block()
        else:
            model.reopen_prefix_block()
        model.active_peft_config.type_offsets = None  # The student learns from the entities that they let through.
        return type(self)(model, self.tokenizer, [*self.labels, *new_labels], self.options)

    @cached_property
    def reader(self) -> Reader:
        longest, most = self.codec.max_length, self.options.window_tokens
        return Reader(self._words, most if longest is None else min(most, longest - len(self.codec.prompt) - 1))

    def augmented(self, samples: Sequence[Sample]) -> list[Sample]:
        return [*without_needless_names(samples), *excerpts(samples)]

    def encode(self, window: Window, gold: Sequence[Span], pseudo: Sequence[Span] = ()) -> Target:
        return self.codec.encode(window, gold, pseudo, nested=self.nested)

    def encode_partial(self, sample: Sample) -> Target:
        """Only the types whose entities are all known are listed as options."""
        if sample.origin == "excerpt":
            return self.encode(sample.window, [], sample.pseudo).only_pseudo()
        listed = tuple(label for label in self.labels if label in sample.taught or label in sample.annotated)
        sample, codec = replace(sample, gold=[s for s in sample.gold if s.label in listed]), self._codec_for(listed)
        sample = without_unlabelled_names(sample) if sample.inserted else sample
        target = codec.encode(sample.window, sample.gold, sample.pseudo, nested=self.nested)
        return teaching.asking(target, sample.taught, codec) if sample.window.tokens else target.only_pseudo()

    def masks(self, windows: Sequence[Window]) -> BracketMasks:
        levels = self.codec.levels(nested=self.nested)
        return BracketMasks(windows, levels, self.codec.end, self.codec.late_end, self.model.device)

    @torch.inference_mode()
    def decode(self, sources: Sequence[Sequence[int]], masks: Any, *, distributions: bool = False) -> list[Decoded]:
        (_, mask, states), stack = self._read(sources), self.model.get_decoder()
        decoder = _DECODERS[self.model.config.model_type](stack, states, mask, active_prefixes(stack))
        columns = TokenColumns(self.model, masks.symbols, masks.shared)
        return decode_greedily(decoder, columns, masks, max_length=self.codec.max_length, distributions=distributions)

    def soft_labels(self, targets: Sequence[Target]) -> list[dict[int, Distribution]]:
        answers = self._answers([target.window for target in targets], distributions=True)
        offsets = self._config.type_offsets or {}
        return [teaching.soft_labels(*pair, self.codec, offsets) for pair in zip(targets, answers, strict=True)]

    def _answers(self, windows: Sequence[Window], *, distributions: bool = False) -> list[Answer]:
        sources = [self.codec.input_ids(window) for window in windows]
        outputs = self.decode(sources, self.masks(windows), distributions=distributions)
        return [self.codec.answer(*pair, nested=self.nested) for pair in zip(windows, outputs, strict=True)]

    def _starts(self, window: Window) -> Starts:
        return self.codec.starts(window)

    @property
    def _config(self) -> DynamicPrefixConfig:
        return self.model.active_peft_config if isinstance(self.model, PeftModel) else self.options.adapter_config()

    def _codec_for(self, labels: tuple[str, ...]) -> PrefixCodec:
        if labels not in self._codecs:
            late_end = self._config.late_end
            self._codecs[labels] = PrefixCodec(self._words, labels, self.model.config, self.options, late_end)
        return self._codecs[labels]


def _frozen(backbone: Backbone, options: PrefixOptions) -> Any:
    config = backbone.config()
    if not options.backbone_dropout:
        config.update(dict.fromkeys(_DROPOUTS[config.model_type], 0.0))
    return backbone.model(AutoModelForSeq2SeqLM, config).requires_grad_(False)
