"""Rows of ids as tensors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .padding import padded, padded_inputs


def pad(rows: Sequence[Sequence[int]], value: int) -> Tensor:
    """rows, padded on the right: (rows, longest)."""
    return torch.from_numpy(padded(rows, value))


def pad_inputs(rows: Sequence[Sequence[int]], tokenizer: Any) -> dict[str, Tensor]:
    return {name: torch.from_numpy(table) for name, table in padded_inputs(rows, tokenizer.pad_token_id).items()}
