"""Tuning a backbone, fully or through an adapter."""

import copy
import json
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import torch
from peft import LoraConfig, PeftConfig, PeftModel, get_peft_model
from transformers import AutoTokenizer, PreTrainedTokenizerBase

from incremental_ner.core import SettingsError
from incremental_ner.core.files import write_json
from incremental_ner.core.settings import setting

from .backbone import FINGERPRINT, LOADING, Backbone, fingerprint, in_own_memory, other_backbone
from .base import Method, MethodOptions


@dataclass(frozen=True)
class TuningOptions(MethodOptions):
    tuning: Literal["full", "lora"] = setting("full", "full, or lora for an adapter a step.")
    lora_rank: int = setting(16, "The rank of the LoRA adapter.")
    train_word_embeddings: bool = setting(False, "In full tuning, train these too.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lora_rank < 1:
            raise SettingsError(f"lora_rank is {self.lora_rank}, but must be at least 1.")


class TunedMethod(Method):
    """A step trains all weights and saves them, or goes on training a copy of the previous step's LoRA adapter."""

    _loader: ClassVar[Any]

    @classmethod
    @abstractmethod
    def _under_adapter(cls, backbone: Backbone, folder: Path) -> tuple[Any, PreTrainedTokenizerBase]:
        """The backbone with heads in the shape of the saved step's, and its tokenizer."""

    @classmethod
    @abstractmethod
    def _lora_modules(cls, model: Any) -> tuple[str | list[str], list[str]]:
        """The layers to adapt, and the heads, which are trained whole."""

    @abstractmethod
    def _add_types(self, model: Any, labels: Sequence[str]) -> None: ...

    @classmethod
    def load(cls, folder: Path, backbone: Backbone, labels: Sequence[str], options: Any) -> Self:
        if options.tuning == "lora":
            base, tokenizer = cls._under_adapter(backbone, folder)
            return cls(load_adapter(base, tokenizer, folder), tokenizer, labels, options)
        model = cls._loader.from_pretrained(folder, use_safetensors=True, trust_remote_code=False, **LOADING)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        return cls(in_own_memory(model), tokenizer, labels, options)

    def save(self, folder: Path) -> None:
        if isinstance(self.model, PeftModel):
            save_adapter(self.model, self.tokenizer, folder)
            self.model.config.save_pretrained(folder)
        else:
            self.model.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)

    def extended(self, new_labels: Sequence[str]) -> Self:
        model = copy.deepcopy(self.model).float()
        carried = {name: weight for name, weight in model.state_dict().items() if ".lora_" in name}
        if isinstance(model, PeftModel):
            base, names = model.get_base_model(), model.active_peft_config.modules_to_save
            heads = {name: base.get_submodule(name).modules_to_save["default"] for name in names}
            model = model.unload()
            for name, head in heads.items():
                model.set_submodule(name, head)
        self._add_types(model, new_labels)
        model.requires_grad_(True)
        model.get_input_embeddings().requires_grad_(self.options.train_word_embeddings)
        if self.options.tuning == "lora":
            model = self._with_lora(model, self.options.lora_rank)
            model.load_state_dict(carried, strict=False)
        return type(self)(model, self.tokenizer, [*self.labels, *new_labels], self.options)

    def prepare_for_prediction(self, device: torch.device, dtype: torch.dtype | None = None) -> bool:
        if isinstance(self.model, PeftModel):
            self.model = self.model.merge_and_unload()
        return super().prepare_for_prediction(device, dtype) and self.options.tuning == "full"

    @classmethod
    def _with_lora(cls, model: Any, rank: int) -> PeftModel:
        layers, heads = cls._lora_modules(model)
        return adapted(model, LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=layers, modules_to_save=heads))


def adapted(model: Any, config: PeftConfig) -> PeftModel:
    return get_peft_model(model, config, revision=getattr(model, "backbone_revision", None))


def save_adapter(model: PeftModel, tokenizer: Any, folder: Path) -> None:
    if isinstance(layers := model.active_peft_config.target_modules, set):  # Its order would change the step's id.
        model.active_peft_config.target_modules = sorted(layers)
    model.save_pretrained(str(folder), save_embedding_layers=False)
    (folder / "README.md").unlink()  # peft's blank model card
    if hasattr(model, "backbone_hash"):
        write_json(folder / FINGERPRINT, fingerprint(model, tokenizer))


def load_adapter(base: Any, tokenizer: Any, folder: Path) -> PeftModel:
    """A step that does not say what its backbone was, as in formats 1 and 2, takes any that fits."""
    (folder / "adapter_model.safetensors").stat()  # Without this file peft would unpickle adapter_model.bin.
    other = other_backbone(folder, base.name_or_path)
    if (record := folder / FINGERPRINT).exists() and json.loads(record.read_bytes()) != fingerprint(base, tokenizer):
        raise other
    try:
        model = PeftModel.from_pretrained(base, str(folder), torch_device="cpu", strict_adapter_check="error")
    except RuntimeError as error:
        raise other from error
    model.active_peft_config.base_model_name_or_path = base.name_or_path  # It may have moved.
    return model
