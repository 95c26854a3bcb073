"""The choice of device and precision."""

import torch

from .errors import SettingsError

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
    return chosen


def choose_dtype(dtype: str | torch.dtype) -> torch.dtype:
    name = str(dtype).removeprefix("torch.")
    if name not in _DTYPES:
        raise SettingsError(f"dtype is {dtype!r}. Choose float32 or bfloat16; T5 overflows in float16.")
    return _DTYPES[name]


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Where it only emulates it, float32 is faster."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
