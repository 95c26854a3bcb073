"""The `pointer` method: GenCNER."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from incremental_ner.core import SettingsError
from incremental_ner.core.settings import setting
from incremental_ner.text import Distribution, Span, Window

from ...backbone import Backbone
from ...kernels import fast_projections
from ...reader import Reader
from ...targets import Sample, Target
from ...tensors import pad
from ...tokens import WordTokenizer
from ...tuning import TunedMethod, TuningOptions
from ..decoding.greedy import decode_greedily
from ..decoding.stepping import SteppingBart
from ..decoding.writing import Decoded
from ..method import GenerativeMethod
from ..teaching import Answer, Starts
from . import teaching
from .codec import PointerCodec
from .config import END, PointerBartConfig
from .masks import TripletMasks
from .modeling import PointerBartForEntityTriplets


@dataclass(frozen=True)
class PointerOptions(TuningOptions):
    triplet_order: Literal["SET", "STE", "TSE"] = setting("SET", "SET, STE or TSE: (S)tart, (E)nd and (T)ype.")
    average_keys: bool = setting(True, "Mix each token's embedding into its pointer key.")
    contextual_inputs: bool = setting(True, "Let the decoder read a position in its context.")
    primed_decoder: bool = setting(True, "Start the decoder with BART's own two tokens.")
    nearest_end: bool = setting(True, "End an entity at the first token that looks like one.")
    left_to_right: bool = setting(True, "Write all types in the text's order, not old first.")
    disjoint_entities: bool = setting(True, "Point at no word twice, until the data does.")


_IN_CONFIG = [option.name for option in fields(PointerOptions) if not hasattr(TuningOptions, option.name)]


class PointerMethod(TunedMethod, GenerativeMethod):
    name = "pointer"
    options_class = PointerOptions
    _loader = PointerBartForEntityTriplets
    _end = END

    def __init__(self, model: Any, tokenizer: Any, labels: Sequence[str], options: Any = None) -> None:
        if list(labels) != list(model.config.entity_types):
            raise SettingsError(
                f"The labels are {list(labels)}, but the model has {model.config.entity_types}. "
                "Add types with model.add_entity_types, and name all of them, in that order."
            )
        super().__init__(model, tokenizer, labels, options)

    @classmethod
    def training_defaults(cls, options: Any) -> dict[str, Any]:
        schedule = {"learning_rate": 5e-4 if options.tuning == "lora" else 7e-5, "num_train_epochs": 4}
        return {**schedule, "distillation": True, "made_up_rehearsal": 0.5, "calibration": 6.0}

    @classmethod
    def paper_recipe(cls, *, types_a_step: int) -> dict[str, Any]:
        schedule = {"learning_rate": 5e-5, "per_device_train_batch_size": 8, "num_train_epochs": 10}
        loss = {"loss_average": "sentence", "gold_weight": 0.5, "constrained_loss": False, "confidence_filtering": True}
        model = {name: False for name in _IN_CONFIG if name != "triplet_order"}
        return {**schedule, **loss, **model, "train_word_embeddings": True}

    @classmethod
    def drives(cls, model: Any) -> bool:
        return isinstance(getattr(model, "config", None), PointerBartConfig)

    @classmethod
    def suits(cls, config: PreTrainedConfig) -> bool:
        return config.model_type == "bart"

    @classmethod
    def from_backbone(cls, backbone: Backbone, options: Any) -> Self:
        config = backbone.load(PointerBartConfig, **{name: getattr(options, name) for name in _IN_CONFIG})
        return cls(_with_new_heads(backbone, config), backbone.tokenizer(), (), options)

    @cached_property
    def reader(self) -> Reader:
        room = self._config.max_position_embeddings - 2
        return Reader(WordTokenizer(self.tokenizer), min(self.options.window_tokens, room))

    def allow_nesting(self) -> None:
        """The config follows, because stock `generate` knows of nothing else."""
        self.nested, self._config.disjoint_entities = True, False

    def allow_fragments(self) -> None:
        self._config.joins_fragments, self._config.disjoint_entities = True, False

    def encode(self, window: Window, gold: Sequence[Span], pseudo: Sequence[Span] = ()) -> Target:
        return PointerCodec(self._config, window).encode(gold, pseudo)

    def encode_partial(self, sample: Sample) -> Target:
        if sample.knows_all(self.labels):
            return teaching.asking(self.encode(sample.window, sample.gold, sample.pseudo), sample.taught, self._config)
        target = self.encode(sample.window, [], sample.pseudo).only_pseudo()
        return teaching.without_earlier_starts(target) if self._config.is_ordered else target

    def masks(self, windows: Sequence[Window]) -> TripletMasks:
        ends = pad([window.token_starts for window in windows], 0).to(self.model.device)
        edges = ends.new_zeros((len(ends), max(len(window.token_ids) for window in windows) + 2), dtype=torch.bool)
        edges.scatter_(1, ends, True)[:, 0] = False  # The source begins with a special token.
        starts = nn.functional.pad(edges, (1, -1)).scatter_(1, ends.amax(1, keepdim=True) + 1, False)
        starts[:, 1] = edges.any(1)
        return TripletMasks(self._config, starts, edges)

    @torch.inference_mode()
    def decode(self, sources: Sequence[Sequence[int]], masks: Any, *, distributions: bool = False) -> list[Decoded]:
        source, mask, states = self._read(sources)
        with fast_projections(self.model):
            symbols = self.model.index_symbols(source, states)
        decoder, most = SteppingBart(self.model.get_decoder(), states, mask), self._config.max_position_embeddings
        if self._config.primed_decoder:
            decoder.step(symbols.inputs[:, END])
        return decode_greedily(decoder, symbols, masks, max_length=most, distributions=distributions)

    def soft_labels(self, targets: Sequence[Target]) -> list[dict[int, Distribution]]:
        answers = self._answers([target.window for target in targets], distributions=True)
        return [teaching.soft_labels(*pair, self._config) for pair in zip(targets, answers, strict=True)]

    def _answers(self, windows: Sequence[Window], *, distributions: bool = False) -> list[Answer]:
        codecs = [PointerCodec(self._config, window) for window in windows]
        outputs = self.decode([codec.input_ids for codec in codecs], self.masks(windows), distributions=distributions)
        return [codec.answer(output) for codec, output in zip(codecs, outputs, strict=True)]

    def _starts(self, window: Window) -> Starts:
        return PointerCodec(self._config, window).starts

    @property
    def _config(self) -> PointerBartConfig:
        return self.model.config

    @classmethod
    def _under_adapter(cls, backbone: Backbone, folder: Path) -> tuple[Any, PreTrainedTokenizerBase]:
        return _with_new_heads(backbone, PointerBartConfig.from_pretrained(folder)), backbone.tokenizer()

    @classmethod
    def _lora_modules(cls, model: Any) -> tuple[str | list[str], list[str]]:
        return r".*\.(q_proj|k_proj|v_proj|out_proj|fc1|fc2)", ["key_projection", "type_embeddings"]

    def _add_types(self, model: Any, labels: Sequence[str]) -> None:
        model.add_entity_types(labels, self.tokenizer)
        model.config.type_offsets = None  # The student learns from the entities that they let through.


def _with_new_heads(backbone: Backbone, config: PointerBartConfig) -> PointerBartForEntityTriplets:
    model = backbone.model(PointerBartForEntityTriplets, config, new_head=True)
    for weight in model.key_projection.parameters():
        nn.init.zeros_(weight)
    return model
