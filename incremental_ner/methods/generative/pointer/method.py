"""The `pointer` method: GenCNER."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from torch import Tensor, nn
from transformers import AutoTokenizer, BartModel, PreTrainedConfig, PreTrainedTokenizerBase

from incremental_ner.core import SettingsError
from incremental_ner.text import Distribution, Span, Window

from ...backbone import Backbone, in_own_memory
from ...base import IGNORE, Method, Rescorer, Target, pad
from ...kernels import fast_projections
from ...tuning import TuningOptions, load_adapter, save_adapter
from ..decoding.distributions import Decoded, Grammar
from ..decoding.greedy import decode_greedily, encode
from ..decoding.stepping import SteppingBart
from ..margins import lowering, standing
from ..teaching import Answer, leaving_open
from . import teaching
from .codec import PointerCodec
from .config import END, START, TRIPLET_ORDERS, PointerBartConfig
from .modeling import PointerBartForEntityTriplets

_HEADS = ["key_projection", "type_embeddings"]


@dataclass(frozen=True)
class PointerOptions(TuningOptions):
    triplet_order: str = field(default="SET", metadata={"help": "SET, STE or TSE: (S)tart, (E)nd and (T)ype."})
    average_keys: bool = field(default=True, metadata={"help": "Mix each token's embedding into its pointer key."})
    contextual_inputs: bool = field(default=True, metadata={"help": "Let the decoder read a position in its context."})
    primed_decoder: bool = field(default=True, metadata={"help": "Start the decoder with BART's own two tokens."})
    nearest_end: bool = field(default=True, metadata={"help": "End an entity at the first token that looks like one."})
    left_to_right: bool = field(default=True, metadata={"help": "Write all types in the text's order, not old first."})
    disjoint_entities: bool = field(default=True, metadata={"help": "Point at no word twice, until the data does."})

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.triplet_order not in TRIPLET_ORDERS:
            raise SettingsError(f"triplet_order is {self.triplet_order!r}. Choose from {', '.join(TRIPLET_ORDERS)}.")


class PointerMethod(Method):
    name = "pointer"
    options_class = PointerOptions
    can_nest = True
    can_join = True
    can_calibrate = True
    batches_like_targets = False

    def __init__(
        self, model: Any, tokenizer: PreTrainedTokenizerBase, labels: Sequence[str], options: Any = None
    ) -> None:
        if list(labels) != list(model.config.entity_types):
            raise SettingsError(
                f"The labels are {list(labels)}, but the model has {model.config.entity_types}. "
                "Add types with model.add_entity_types, and name all of them, in that order."
            )
        super().__init__(model, tokenizer, labels, options)

    @classmethod
    def training_defaults(cls, options: Any) -> dict[str, Any]:
        return {
            "learning_rate": 5e-4 if options.tuning == "lora" else 7e-5,
            "num_train_epochs": 4,
            "calibration": 6.0,
            "made_up_rehearsal": 0.5,
            "distillation": True,
        }

    @classmethod
    def paper_recipe(cls, *, types_a_step: int) -> dict[str, Any]:
        return {
            "learning_rate": 5e-5,
            "per_device_train_batch_size": 8,
            "num_train_epochs": 10,
            "warmup_steps": 0.1,
            "loss_average": "sentence",
            "distillation_weight": 1.0,
            "gold_weight": 0.5,
            "confidence_filtering": True,
            "distillation": True,
            "self_entropy": False,
            "constrained_loss": False,
            "average_keys": False,
            "contextual_inputs": False,
            "primed_decoder": False,
            "nearest_end": False,
            "left_to_right": False,
            "disjoint_entities": False,
            "train_word_embeddings": True,
        }

    @classmethod
    def drives(cls, model: Any) -> bool:
        return isinstance(getattr(model, "config", None), PointerBartConfig)

    @classmethod
    def suits(cls, config: PreTrainedConfig) -> bool:
        return config.model_type == "bart"

    @classmethod
    def from_backbone(cls, backbone: Backbone, options: Any) -> Self:
        config = backbone.load(
            PointerBartConfig,
            triplet_order=options.triplet_order,
            average_keys=options.average_keys,
            contextual_inputs=options.contextual_inputs,
            primed_decoder=options.primed_decoder,
            nearest_end=options.nearest_end,
            left_to_right=options.left_to_right,
            disjoint_entities=options.disjoint_entities,
        )
        return cls(_with_new_heads(backbone, config), backbone.tokenizer(), (), options)

    @classmethod
    def load(cls, folder: Path, backbone: Backbone, labels: Sequence[str], options: Any) -> Self:
        if options.tuning == "lora":
            base = _with_new_heads(backbone, PointerBartConfig.from_pretrained(folder))
            return cls(load_adapter(base, folder), backbone.tokenizer(), labels, options)
        model = PointerBartForEntityTriplets.from_pretrained(folder, use_safetensors=True, dtype=torch.float32)
        return cls(
            in_own_memory(model), AutoTokenizer.from_pretrained(folder, trust_remote_code=False), labels, options
        )

    def save(self, folder: Path) -> None:
        if isinstance(self.model, PeftModel):
            save_adapter(self.model, folder)
            self.model.config.save_pretrained(folder)
        else:
            self.model.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)

    def extended(self, new_labels: Sequence[str]) -> Self:
        model = copy.deepcopy(self.model).float()
        carried = {}
        if isinstance(model, PeftModel):
            # The adapter is cumulative: the next one starts from this one's weights, with a longer table of types.
            carried = {name: weight for name, weight in model.state_dict().items() if ".lora_" in name}
            heads = {name: getattr(model, name).modules_to_save["default"] for name in _HEADS}
            model = model.unload()
            for name, head in heads.items():
                setattr(model, name, head)
        model.add_entity_types(new_labels, self.tokenizer)
        model.config.type_offsets = None  # The student learns from the entities that they let through.
        model.requires_grad_(True)
        model.get_input_embeddings().requires_grad_(self.options.train_word_embeddings)
        if self.options.tuning == "lora":
            rank = self.options.lora_rank
            targets = r".*\.(q_proj|k_proj|v_proj|out_proj|fc1|fc2)"
            config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets, modules_to_save=_HEADS)
            model = get_peft_model(model, config, revision=getattr(model.model, "backbone_revision", None))
            model.load_state_dict(carried, strict=False)
        return type(self)(model, self.tokenizer, [*self.labels, *new_labels], self.options)

    @property
    def nested(self) -> bool:
        return self._nested

    @nested.setter
    def nested(self, nested: bool) -> None:
        """The config follows, because stock `generate` knows of nothing else."""
        self._nested = nested
        if nested:
            self.model.config.disjoint_entities = False

    def allow_fragments(self) -> None:
        self.model.config.joins_fragments, self.model.config.disjoint_entities = True, False

    def prepare_for_prediction(self, device: torch.device, dtype: torch.dtype | None = None) -> None:
        if isinstance(self.model, PeftModel):
            self.model, self.exact = self.model.merge_and_unload(), False
        super().prepare_for_prediction(device, dtype)

    @property
    def window_budget(self) -> int:
        return min(self.options.window_tokens, self.model.config.max_position_embeddings - 2)

    def encode(self, window: Window, gold: Sequence[Span], pseudo: Sequence[Span] = ()) -> Target:
        return PointerCodec(self.model.config, window).encode(gold, pseudo)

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
        if not inserted and {*annotated, *taught} >= set(self.labels):
            return teaching.asking(self.encode(window, gold, pseudo), taught, self.model.config)
        target = self.encode(window, [], pseudo).only_pseudo()
        return teaching.without_earlier_starts(target) if self.model.config.is_ordered else target

    def leave_open(self, target: Target, doubted: Sequence[Span], *, constrained: bool) -> Target:
        symbols = PointerCodec(self.model.config, target.window).starts.symbols
        return leaving_open(target, doubted if constrained else (), symbols, end=END)

    def collate(self, targets: Sequence[Target]) -> dict[str, Tensor]:
        labels = pad([target.labels for target in targets], IGNORE)
        return {
            **super().collate(targets),
            "decoder_input_ids": self.model.prepare_decoder_input_ids_from_labels(labels),
        }

    def predict(self, windows: Sequence[Window]) -> list[list[Span]]:
        return [rescore(self.model.config.type_offsets or {}) for rescore in self.rescorers(windows)]

    def rescorers(self, windows: Sequence[Window]) -> list[Rescorer]:
        return [partial(standing, [span for span, _ in answer.spans], end=END) for answer in self._answers(windows)]

    def add_offsets(self, offsets: Mapping[str, float]) -> None:
        """They replace any earlier ones, as in `rescorers`."""
        self.model.config.type_offsets = lowering(offsets)

    @torch.no_grad()
    def decode(self, sources: Sequence[Sequence[int]], grammars: Sequence[Grammar]) -> list[Decoded]:
        inputs = self.pad_inputs(sources)
        source, mask = (inputs[name].to(self.model.device) for name in ("input_ids", "attention_mask"))
        states = encode(self.model.get_encoder(), source, mask)
        with fast_projections(self.model):
            symbols = self.model.index_symbols(source, states)
        decoder = SteppingBart(self.model.get_decoder(), states, mask)
        if self.model.config.primed_decoder:
            decoder.step(symbols.inputs[:, END])
        return decode_greedily(decoder, symbols, grammars, start=START)

    def soft_labels(self, targets: Sequence[Target]) -> list[dict[int, Distribution]]:
        answers = self._answers([target.window for target in targets])
        return [teaching.soft_labels(*pair, self.model.config) for pair in zip(targets, answers, strict=True)]

    def _answers(self, windows: Sequence[Window]) -> list[Answer]:
        codecs = [PointerCodec(self.model.config, window) for window in windows]
        grammars = [codec.grammar() for codec in codecs]
        outputs = self.decode([codec.input_ids for codec in codecs], grammars)
        return [PointerCodec.answer(*read) for read in zip(codecs, grammars, outputs, strict=True)]


def _with_new_heads(backbone: Backbone, config: PointerBartConfig) -> PointerBartForEntityTriplets:
    """The backbone under heads of zeros, without the report of missing weights that `from_pretrained` would print."""
    with torch.device("meta"):
        model = PointerBartForEntityTriplets(config)
    model.model = backbone.model(BartModel, config)
    model.name_or_path = backbone.name
    for name in _HEADS:
        for weight in getattr(model, name).to_empty(device="cpu").parameters():
            nn.init.zeros_(weight)
    return model.eval()
