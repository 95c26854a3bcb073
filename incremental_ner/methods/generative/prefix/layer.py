"""One attention layer with its prefixes."""

import copy
from typing import Any

import torch
from peft.tuners.tuners_utils import BaseTunerLayer
from torch import Tensor, nn

from .config import DynamicPrefixConfig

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


class PrefixNetwork(nn.Module):
    """What training adds to a block: a network from a prefix's number to its key and value. It starts at zero.

    `gain` scales its output, and `key_rate` the keys once more. Adam moves each weight by about the learning rate, so
    they scale the prefixes' speed too.
    """

    def __init__(self, config: DynamicPrefixConfig, *, length: int, width: int) -> None:
        super().__init__()
        self._gain, self._key_rate = config.gain, config.key_rate
        self.hidden = nn.Parameter(torch.randn(length, config.hidden_size))
        self.output = nn.Parameter(torch.zeros(2 * width, config.hidden_size))

    def forward(self) -> Tensor:
        """(length, 2, width), rounded alike wherever it runs, so that folding it into the block changes nothing.

        Hence no autocast, and no `linear`, which prediction replaces with one that sums in another order.
        """
        with torch.autocast(self.hidden.device.type, enabled=False):
            keys, values = (self.hidden.tanh() @ self.output.T).chunk(2, dim=1)
            return self._gain * torch.stack([self._key_rate * keys, values], dim=1)


class DynamicPrefixLayer(nn.Module, BaseTunerLayer):
    """Holds, for each adapter, the older blocks (frozen), the newest, and while that is trained its network."""

    adapter_layer_names = ("dynamic_prefix_newest", "dynamic_prefix_network")
    other_param_names = ("dynamic_prefix_older",)
    active_adapters: list[str]

    def __init__(self, base_layer: Any) -> None:
        super().__init__()
        self.base_layer = base_layer
        self.dynamic_prefix_older = nn.ParameterDict()
        self.dynamic_prefix_newest = nn.ParameterDict()
        self.dynamic_prefix_network: Any = nn.ModuleDict()
        # Only this module changes its attention function. The model goes on making its usual masks.
        self._shared_config = base_layer.config
        base_layer.config = copy.copy(base_layer.config)
        base_layer.config._attn_implementation_internal = ATTENTION_NAME

    def set_blocks(self, adapter: str, config: DynamicPrefixConfig, *, older: Tensor, newest: Tensor) -> None:
        """older, newest: (prefixes, 2, width). If `config` trains through one, the newest gets a fresh network."""
        device = self._key_weight.device
        self.dynamic_prefix_older[adapter] = nn.Parameter(older.detach().to(device).clone(), requires_grad=False)
        self.dynamic_prefix_newest[adapter] = nn.Parameter(newest.detach().to(device).clone())
        if adapter in self.dynamic_prefix_network:
            del self.dynamic_prefix_network[adapter]
        if config.hidden_size and not config.inference_mode:
            network = PrefixNetwork(config, length=len(newest), width=newest.shape[-1])
            self.dynamic_prefix_network[adapter] = network.to(device)

    def random_block(self, length: int) -> Tensor:
        """Keys of about the size of a backbone's own, so that the prefixes differ from the start, and small values."""
        return torch.randn(length, 2, len(self._key_weight)) * torch.tensor([[1.0], [0.02]])

    def prefixes(self, adapter: str) -> Tensor:
        """All of an adapter's keys and values, oldest first: (prefixes, 2, width)."""
        newest = self.dynamic_prefix_newest[adapter]
        if adapter in self.dynamic_prefix_network:
            newest = newest + self.dynamic_prefix_network[adapter]()
        return torch.cat([self.dynamic_prefix_older[adapter], newest])

    def in_use(self) -> Tensor | None:
        """The prefixes of all active adapters."""
        active = [name for name in self.active_adapters if name in self.dynamic_prefix_newest]
        return torch.cat([self.prefixes(name) for name in active]) if active and not self.disable_adapters else None

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        return self.base_layer(*arguments, dynamic_prefix=self.in_use(), **keywords)

    def unload_and_optionally_merge_module(self, **_: Any) -> nn.Module:
        self.base_layer.config = self._shared_config
        return self.base_layer

    @property
    def _key_weight(self) -> Tensor:
        attention = self.base_layer
        return (attention.k if hasattr(attention, "k") else attention.k_proj).weight


def active_prefixes(model: nn.Module) -> dict[nn.Module, Tensor]:
    """The prefixes in use, by the layer that holds them."""
    layers = (module for module in model.modules() if isinstance(module, DynamicPrefixLayer))
    return {layer: prefixes for layer in layers if (prefixes := layer.in_use()) is not None}
