"""Faster float32 linear layers on AMD's processors, where MKL, torch's usual library for them, is slow.

Only the order of the sums changes. On Intel's processors MKL is as fast, or faster.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from .devices import is_amd_cpu

FEW_ROWS = 256


def project(layer: Any, rows: Tensor) -> Tensor:
    """`layer(rows)`: (..., inputs) to (..., outputs)."""
    return _linear(rows, layer.weight, layer.bias) if type(layer) is nn.Linear else layer(rows)


def fast_projections(model: nn.Module) -> AbstractContextManager[Any]:
    """Within it, and in this thread alone, the model's linear layers work as `project` does."""
    return _FastProjections() if _gains(next(model.parameters())) else nullcontext()


class _FastProjections(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return (_linear if func is nn.functional.linear else func)(*args, **(kwargs or {}))


def _gains(weight: Tensor) -> bool:
    plain = weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu") and not torch.is_grad_enabled()
    return plain and is_amd_cpu(weight.device) and not torch.compiler.is_exporting()


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not _gains(weight):
        return nn.functional.linear(input, weight, bias)
    rows = input.reshape(-1, input.shape[-1])
    if len(rows) > 1 and _has_wide_vectors():  # With AVX-512, oneDNN is up to twice as fast as MKL.
        result = nn.functional.linear(rows.to_mkldnn(), weight, bias).to_dense()
    elif len(rows) <= FEW_ROWS:
        result = _weights_first(rows, weight, bias)
    else:
        result = nn.functional.linear(rows, weight, bias)
    return result.view(*input.shape[:-1], -1)


def _has_wide_vectors() -> bool:
    return torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx512_f", False)


def _weights_first(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """With few rows the time goes into reading the weights, which is faster on the left, in a block for each thread."""
    blocks = math.gcd(torch.get_num_threads(), len(weight))
    columns = torch.bmm(weight.unflatten(0, (blocks, -1)), rows.T.expand(blocks, -1, -1))
    result = columns.flatten(0, 1).T.contiguous()
    return result if bias is None else result.add_(bias)
