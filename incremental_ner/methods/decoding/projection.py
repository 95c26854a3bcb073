"""A linear layer for the few rows that are left at the end of a batch."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from ...devices import is_amd_cpu

FEW_ROWS = 256


def project(layer: Any, rows: Tensor) -> Tensor:
    """`layer(rows)`: (rows, inputs) to (rows, outputs).

    With few rows the time goes into reading the weights. On AMD's processors torch reads them about 1.5 times as fast
    when they stand on the left of the product, in a block for each thread. On Intel's that is slower.
    """
    plain = type(layer) is nn.Linear and rows.dtype == layer.weight.dtype == torch.float32
    if not plain or len(rows) > FEW_ROWS or not is_amd_cpu(rows.device) or torch.is_autocast_enabled("cpu"):
        return layer(rows)
    blocks = math.gcd(torch.get_num_threads(), layer.out_features)
    columns = torch.bmm(layer.weight.unflatten(0, (blocks, -1)), rows.T.expand(blocks, -1, -1))
    result = columns.flatten(0, 1).T.contiguous()
    return result if layer.bias is None else result.add_(layer.bias)
