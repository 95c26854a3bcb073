"""Attention over prefixes and a layer's own keys and values (DPI, eq. 4)."""

from typing import Any

import torch
from torch import Tensor, nn

ATTENTION_NAME = "dynamic_prefix"


def prefix_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    dropout: float = 0.0,
    scaling: float | None = None,
    position_bias: Tensor | None = None,
    dynamic_prefix: Tensor | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """transformers calls this after the cache's update, so prefixes never enter the cache or shift a position.

    query, key, value: (batch, heads, length, head width). dynamic_prefix: (prefixes, 2, heads * head width).
    attention_mask: as made for sdpa or eager attention: boolean, additive, or None where nothing is padded.
    """
    batch, heads, queries, width = query.shape
    bias = query.new_zeros(1, 1, queries, key.shape[2]) if position_bias is None else position_bias.to(query.dtype)
    if attention_mask is None and module.is_causal and queries > 1:
        attention_mask = torch.ones(queries, key.shape[2], dtype=torch.bool, device=query.device).tril()
    if attention_mask is not None:
        visible = attention_mask if attention_mask.dtype == torch.bool else attention_mask == 0
        bias = torch.where(visible, bias, torch.finfo(bias.dtype).min)
    if dynamic_prefix is not None:
        prefixes = dynamic_prefix.to(key.dtype).view(-1, 2, heads, width).permute(1, 2, 0, 3)
        key = torch.cat([prefixes[0].expand(batch, -1, -1, -1), key], dim=2)
        value = torch.cat([prefixes[1].expand(batch, -1, -1, -1), value], dim=2)
        bias = nn.functional.pad(bias, (len(dynamic_prefix), 0))
    output = nn.functional.scaled_dot_product_attention(
        query, key, value, attn_mask=bias.contiguous(), dropout_p=dropout, scale=scaling
    )
    return output.transpose(1, 2).contiguous(), None
