"""The choice of device and precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from peft import PeftModel
from torch import nn

from incremental_ner.core import SettingsError

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16}


def choose_device(device: str | torch.device | None = None) -> torch.device:
    """The device that was asked for, or else an accelerator if there is one."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    try:
        chosen = torch.device(device or accelerator or "cpu")
    except RuntimeError:
        raise SettingsError(f"There is no device called {device!r}. Examples are cpu, cuda and cuda:1.") from None
    if chosen.type != "cpu" and (accelerator is None or chosen.type != accelerator.type):
        raise SettingsError(f"torch finds no {chosen.type} device here. Leave device out to use what there is.")
    if chosen.type in ("cpu", "mps"):
        return torch.device(chosen.type)
    index = torch.accelerator.current_device_index() if chosen.index is None else chosen.index
    if index >= (count := torch.accelerator.device_count()):
        raise SettingsError(f"There is no {chosen}: the last that torch sees is {chosen.type}:{count - 1}.")
    return torch.device(chosen.type, index)


def choose_dtype(dtype: str | torch.dtype) -> torch.dtype:
    name = str(dtype).removeprefix("torch.")
    if name not in _DTYPES:
        raise SettingsError(f"dtype is {dtype!r}. Choose float32 or bfloat16; T5 overflows in float16.")
    return _DTYPES[name]


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is faster than float32. Intel's processors need AMX for that: AVX-512 alone is slower."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    needed = "avx512_bf16" if is_amd_cpu(device) else "amx_bf16"
    return device.type == "cpu" and torch.cpu.get_capabilities().get(needed, False)


def is_amd_cpu(device: torch.device) -> bool:
    """Only AMD's designs have SSE4a, which a virtual machine shows even where it hides the processor's name."""
    return device.type == "cpu" and torch.cpu.get_capabilities().get("sse4a", False)


@contextmanager
def backbone_in_bfloat16(model: Any) -> Iterator[None]:
    """Round an adapter's frozen matrices once, and put the exact ones back afterwards.

    Autocast rounds them in the same way, but keeps only trainable ones, and so does it again at every call. A model
    without an adapter is left alone, because its checkpoints would hold the rounded weights.
    """
    exact = {weight: weight.data.cpu() for weight in _frozen_matrices(model)}
    try:
        for weight in exact:
            weight.data = weight.data.bfloat16()
        yield
    finally:
        for weight, data in exact.items():
            weight.data = data.to(weight.device)


def _frozen_matrices(model: Any) -> list[torch.Tensor]:
    if not isinstance(model, PeftModel) or not hasattr(model.base_model, "prefix"):
        return []
    head = model.get_output_embeddings()  # It may share its weight with the embeddings, which autocast never rounds.
    return [
        module.weight
        for name, module in model.named_modules()
        if type(module) is nn.Linear and module is not head and model.base_model.prefix not in name
        if module.weight.dtype == torch.float32 and not module.weight.requires_grad
    ]
