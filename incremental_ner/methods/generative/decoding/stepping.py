"""The decoders of T5 and BART, run a position at a time through their own modules.

Unlike `generate`, this copies no cache at a step, and a row that has ended costs nothing more.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn

from ...kernels import project
from .memories import KeysAndValues, Memory, Prefixes, SourceStates, attend
from .writing import Dropping


class SteppingDecoder(ABC):
    """One batch's decoding state. It takes over `states`, (batch, source, width), and reorders their rows.

    prefixes: for each attention module that has them, (prefixes, 2, heads * head width).
    """

    _HEADS: str
    _projections: attrgetter  # An attention's query, key, value and output layers.

    def __init__(
        self, stack: Any, states: Tensor, attention_mask: Tensor, prefixes: Mapping[nn.Module, Tensor] | None = None
    ) -> None:
        self.position, self.device, self.stack, self._states = 0, states.device, stack, states
        self._padding = states.new_zeros(attention_mask.shape).masked_fill(attention_mask == 0, -torch.inf)[:, None]
        self._heads = getattr(stack.config, self._HEADS)
        self._prefixes = {
            module: Prefixes(tensor.to(states.dtype), heads=self._heads) for module, tensor in (prefixes or {}).items()
        }
        self._caches: dict[nn.Module, KeysAndValues] = {}
        self._sources: dict[nn.Module, Memory] = {}

    def step(self, embeddings: Tensor) -> Tensor:
        """The last layer's states at the next position: (rows, width) to (rows, width)."""
        states = self._layers(embeddings)
        self.position += 1
        return states

    def drop(self, dropping: Dropping) -> None:
        self._states, self._padding = dropping(self._states), dropping(self._padding)
        for cache in self._caches.values():
            cache.move(dropping.sources, dropping.targets)

    @abstractmethod
    def _layers(self, hidden: Tensor) -> Tensor: ...

    def _attend_to_output(self, module: Any, hidden: Tensor, bias: Tensor | None = None) -> Tensor:
        _, key, value, _ = self._projections(_unwrapped(module))
        keys, values = self._split(project(key, hidden)), self._split(project(value, hidden))
        if self.position:
            self._caches[module].append(keys, values)
        else:
            self._caches[module] = KeysAndValues(keys[:, :, None], values[:, :, None])
        return self._attend(module, hidden, self._caches[module], bias)

    def _attend_to_source(self, module: Any, hidden: Tensor) -> Tensor:
        if not self.position:
            _, key, value, _ = self._projections(_unwrapped(module))
            # A lone row would spend its time reading these weights at every step, and LoRA has no one weight.
            if len(hidden) > 1 and type(key) is type(value) is nn.Linear:
                self._sources[module] = SourceStates(self._states, key=key, value=value, heads=self._heads)
            else:
                projected = (self._split(project(linear, self._states)).transpose(1, 2) for linear in (key, value))
                self._sources[module] = self._caches[module] = KeysAndValues(*projected)
        return self._attend(module, hidden, self._sources[module], self._padding)

    def _attend(self, module: Any, hidden: Tensor, memory: Memory, bias: Tensor | None) -> Tensor:
        attention = _unwrapped(module)
        query, _, _, output = self._projections(attention)
        queries = self._split(project(query, hidden)) * attention.scaling
        return project(output, attend(queries, memory, bias=bias, prefixes=self._prefixes.get(module)))

    def _split(self, vectors: Tensor) -> Tensor:
        return vectors.unflatten(-1, (self._heads, -1))


class SteppingBart(SteppingDecoder):
    _HEADS, _projections = "decoder_attention_heads", attrgetter("q_proj", "k_proj", "v_proj", "out_proj")

    def _layers(self, hidden: Tensor) -> Tensor:
        position = torch.arange(self.position, self.position + 1, device=self.device)
        hidden = self.stack.layernorm_embedding(hidden + self.stack.embed_positions(None, position_ids=position)[0])
        for layer in self.stack.layers:
            hidden = layer.self_attn_layer_norm(hidden + self._attend_to_output(layer.self_attn, hidden))
            hidden = layer.encoder_attn_layer_norm(hidden + self._attend_to_source(layer.encoder_attn, hidden))
            inner = layer.activation_fn(project(layer.fc1, hidden))
            hidden = layer.final_layer_norm(hidden + project(layer.fc2, inner))
        return hidden


class SteppingT5(SteppingDecoder):
    _HEADS, _projections = "num_heads", attrgetter("q", "k", "v", "o")
    _biases = torch.empty(0)

    def _layers(self, hidden: Tensor) -> Tensor:
        # A bias depends only on the distance, so one row serves many steps.
        if self._biases.shape[-1] <= self.position:
            first, length = _unwrapped(self.stack.block[0].layer[0].SelfAttention), 2 * self.position + 32
            self._biases = first.compute_bias(1, length, past_seen_tokens=length - 1)[:, :, 0]
        bias = self._biases[..., -self.position - 1 :]
        for block in self.stack.block:
            own, cross, feed_forward = block.layer
            hidden = hidden + self._attend_to_output(own.SelfAttention, own.layer_norm(hidden), bias)
            hidden = hidden + self._attend_to_source(cross.EncDecAttention, cross.layer_norm(hidden))
            hidden = hidden + self._feed_forward(feed_forward.DenseReluDense, feed_forward.layer_norm(hidden))
        return self.stack.final_layer_norm(hidden)

    def _feed_forward(self, dense: Any, hidden: Tensor) -> Tensor:
        if self.stack.config.is_gated_act:
            inner = dense.act(project(dense.wi_0, hidden)) * project(dense.wi_1, hidden)
        else:
            inner = dense.act(project(dense.wi, hidden))
        return project(dense.wo, inner.to(dense.wo.weight.dtype))


def _unwrapped(module: Any) -> Any:
    return getattr(module, "base_layer", module)
