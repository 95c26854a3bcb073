"""The `prefix` method: DPI."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from peft import PeftModel, get_peft_model
from torch import Tensor
from transformers import AutoModelForSeq2SeqLM, PreTrainedConfig, PreTrainedTokenizerBase

from incremental_ner.core import SettingsError
from incremental_ner.text import Distribution, Span, Window

from ...backbone import Backbone
from ...base import IGNORE, Method, MethodOptions, Rescorer, Target, pad
from ...tokens import MAX_WORD_TOKENS
from ...tuning import load_adapter, save_adapter
from ..decoding.distributions import Decoded, Grammar
from ..decoding.greedy import decode_greedily, encode
from ..decoding.stepping import SteppingBart, SteppingT5
from ..margins import lowering, standing
from ..teaching import Answer, leaving_open
from . import teaching
from .codec import PrefixCodec
from .config import DynamicPrefixConfig
from .layer import active_prefixes
from .made_up import without_unlabelled_names
from .symbols import TokenSymbols
from .tuner import ATTENTIONS

_DECODERS = {"t5": SteppingT5, "bart": SteppingBart}
_DROPOUTS = {"t5": ["dropout_rate"], "bart": ["dropout", "attention_dropout", "activation_dropout"]}


@dataclass(frozen=True)
class PrefixOptions(MethodOptions):
    prefix_length: int = field(default=10, metadata={"help": "The number of prefixes that a step adds."})
    prefix_hidden_size: int = field(default=1024, metadata={"help": "The width of the network that trains them."})
    prefix_places: str = field(default="encoder,decoder,cross", metadata={"help": "The attentions that get them."})
    dynamic_prefix: bool = field(default=True, metadata={"help": "If false, every step retrains the first block."})
    instruction: str = field(
        default="Find entities. Types: {types}. Text:",
        metadata={"help": "What stands before the text; {types} becomes the options."},
    )
    type_first: bool | None = field(
        default=None, metadata={"help": "Write (type: mention). By default a new model writes (mention: type)."}
    )
    backbone_dropout: bool = field(default=False, metadata={"help": "Keep the frozen backbone's dropout on."})
    prefix_key_rate: float = field(default=0.25, metadata={"help": "The keys' share of the learning rate."})
    prefix_gain: float = field(default=1.0, metadata={"help": "The factor on the output of the prefixes' network."})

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


class PrefixMethod(Method):
    name = "prefix"
    options_class = PrefixOptions
    can_nest = True
    lists_types = True
    can_calibrate = True
    batches_like_targets = False
    naive_recipe: ClassVar[Mapping[str, Any]] = {"dynamic_prefix": False, "self_entropy": False}

    def __init__(
        self, model: Any, tokenizer: PreTrainedTokenizerBase, labels: Sequence[str], options: Any = None
    ) -> None:
        super().__init__(model, tokenizer, labels, options)
        self._codecs: dict[tuple[str, ...], PrefixCodec] = {}
        self.codec = self._codec_for(self.labels)
        if self.window_budget < MAX_WORD_TOKENS:
            raise SettingsError(
                f"The instruction and the type names take {len(self.codec.prompt)} of the backbone's "
                f"{self.codec.max_length} positions, and leave no room for text. Shorten them, or use T5."
            )

    @classmethod
    def training_defaults(cls, options: Any) -> dict[str, Any]:
        return {
            "learning_rate": 5e-4,
            "num_train_epochs": 4,
            "distillation": True,
            "self_entropy": True,
            "calibration": 6.0,
            "made_up_rehearsal": 0.5,
        }

    @classmethod
    def paper_recipe(cls, *, types_a_step: int) -> dict[str, Any]:
        return {
            "learning_rate": 7e-5,
            "per_device_train_batch_size": 32,
            "num_train_epochs": 20 if types_a_step == 2 else 10,
            "self_entropy": True,
            "confidence_filtering": False,
            "distillation": False,
            "constrained_loss": False,
            "prefix_gain": 10.0,
        }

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
        return cls(load_adapter(_frozen(backbone, options), folder), backbone.tokenizer(), labels, options)

    def save(self, folder: Path) -> None:
        save_adapter(self.model, folder)

    def extended(self, new_labels: Sequence[str]) -> Self:
        model = copy.deepcopy(self.model).float()
        if not isinstance(model, PeftModel):
            model = get_peft_model(
                model, self.options.adapter_config(), revision=getattr(model, "backbone_revision", None)
            )
        elif self.options.dynamic_prefix:
            model.add_prefix_block()
        else:
            model.reopen_prefix_block()
        model.active_peft_config.type_offsets = None  # The student learns from the entities that they let through.
        return type(self)(model, self.tokenizer, [*self.labels, *new_labels], self.options)

    @property
    def window_budget(self) -> int:
        if self.codec.max_length is None:
            return self.options.window_tokens
        return min(self.options.window_tokens, self.codec.max_length - len(self.codec.prompt) - 1)

    def encode(self, window: Window, gold: Sequence[Span], pseudo: Sequence[Span] = ()) -> Target:
        return self.codec.encode(window, gold, pseudo, nested=self.nested)

    def encode_partial(
        self,
        window: Window,
        gold: Sequence[Span],
        pseudo: Sequence[Span],
        *,
        annotated: Collection[str],
        taught: Collection[str],
        inserted: Collection[int] = (),
    ) -> Target:
        """Only the types whose entities are all known are listed as options."""
        listed = tuple(label for label in self.labels if label in taught or label in annotated)
        gold = [span for span in gold if span.label in listed]
        if inserted:
            window, gold, pseudo = without_unlabelled_names(window, gold, pseudo, inserted)
        codec = self._codec_for(listed)
        target = codec.encode(window, gold, pseudo, nested=self.nested)
        return teaching.asking(target, taught, codec) if window.tokens else target.only_pseudo()

    def leave_open(self, target: Target, doubted: Sequence[Span], *, constrained: bool) -> Target:
        symbols = self.codec.starts(target.window).symbols
        return leaving_open(target, doubted if constrained else (), symbols, end=self.codec.end)

    def collate(self, targets: Sequence[Target]) -> dict[str, Tensor]:
        labels = pad([target.labels for target in targets], IGNORE)
        return {
            **self.pad_inputs([target.input_ids for target in targets]),
            "decoder_input_ids": self.model.prepare_decoder_input_ids_from_labels(labels),
        }

    def predict(self, windows: Sequence[Window]) -> list[list[Span]]:
        offsets = self._adapter_config.type_offsets or {}
        return [rescore(offsets) for rescore in self.rescorers(windows)]

    def rescorers(self, windows: Sequence[Window]) -> list[Rescorer]:
        answers = self._answers(windows)
        return [partial(standing, [span for span, _ in answer.spans], end=self.codec.end) for answer in answers]

    def add_offsets(self, offsets: Mapping[str, float]) -> None:
        """They replace any earlier ones, as in `rescorers`."""
        self._adapter_config.type_offsets = lowering(offsets)

    @torch.no_grad()
    def decode(self, sources: Sequence[Sequence[int]], grammars: Sequence[Grammar]) -> list[Decoded]:
        inputs = self.pad_inputs(sources)
        source, mask = (inputs[name].to(self.model.device) for name in ("input_ids", "attention_mask"))
        config, stack = self.model.config, self.model.get_decoder()
        states = encode(self.model.get_encoder(), source, mask)
        return decode_greedily(
            _DECODERS[config.model_type](stack, states, mask, active_prefixes(stack)),
            TokenSymbols(self.model),
            grammars,
            start=config.decoder_start_token_id,
            max_length=self.codec.max_length,
            choose=self.codec.choose,
        )

    def soft_labels(self, targets: Sequence[Target]) -> list[dict[int, Distribution]]:
        answers, offsets = self._answers([target.window for target in targets]), self._adapter_config.type_offsets or {}
        return [teaching.soft_labels(*pair, self.codec, offsets) for pair in zip(targets, answers, strict=True)]

    def _answers(self, windows: Sequence[Window]) -> list[Answer]:
        grammars = [self.codec.grammar(window, nested=self.nested) for window in windows]
        outputs = self.decode([self.codec.input_ids(window) for window in windows], grammars)
        return [self.codec.answer(*read) for read in zip(grammars, outputs, strict=True)]

    @property
    def _adapter_config(self) -> DynamicPrefixConfig:
        return self.model.active_peft_config if isinstance(self.model, PeftModel) else self.options.adapter_config()

    def _codec_for(self, labels: tuple[str, ...]) -> PrefixCodec:
        if labels not in self._codecs:
            config, late_end = self.model.config, self._adapter_config.late_end
            type_first = not late_end if self.options.type_first is None else self.options.type_first
            self._codecs[labels] = PrefixCodec(
                self.words,
                labels,
                instruction=self.options.instruction,
                type_first=type_first,
                late_end=late_end and not type_first,
                begin=[config.bos_token_id] if config.model_type == "bart" else [],
                end=config.eos_token_id,
                max_length=getattr(config, "max_position_embeddings", None),
            )
        return self._codecs[labels]


def _frozen(backbone: Backbone, options: PrefixOptions) -> Any:
    config = backbone.config()
    if not options.backbone_dropout:
        config.update(dict.fromkeys(_DROPOUTS[config.model_type], 0.0))
    return backbone.model(AutoModelForSeq2SeqLM, config).requires_grad_(False)
