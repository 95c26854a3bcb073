"""A PEFT adapter as a step."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from peft import PeftModel

from incremental_ner.core import ModelError, SettingsError

from .base import MethodOptions


@dataclass(frozen=True)
class TuningOptions(MethodOptions):
    tuning: str = field(default="full", metadata={"help": "full, or lora for an adapter a step."})
    lora_rank: int = field(default=16, metadata={"help": "The rank of the LoRA adapter."})
    train_word_embeddings: bool = field(default=False, metadata={"help": "In full tuning, train these too."})

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tuning not in ("full", "lora"):
            raise SettingsError(f"tuning is {self.tuning!r}. Choose full or lora.")


def save_adapter(model: PeftModel, folder: Path) -> None:
    model.save_pretrained(str(folder), save_embedding_layers=False)
    (folder / "README.md").unlink()  # peft's blank model card


def load_adapter(base: Any, folder: Path) -> PeftModel:
    # Without this file peft would unpickle adapter_model.bin.
    (folder / "adapter_model.safetensors").stat()
    try:
        return PeftModel.from_pretrained(base, str(folder), torch_device="cpu", strict_adapter_check="error")
    except RuntimeError as error:
        raise ModelError(
            f"{folder} does not fit {base.name_or_path}. Give the backbone that it was trained on."
        ) from error
