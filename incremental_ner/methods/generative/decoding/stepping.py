"""The decoders of T5 and BART, run a position at a time through their own modules.

Unlike `generate`, this copies no cache at a step, and a row that has ended costs nothing more.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn

from ...kernels import project
from .memories import KeysAndValues, Memory, Prefixes, SourceStates, attend


class SteppingDecoder(ABC):
    """One batch's decoding state. It takes over `states`, (batch, source, width), and reorders their rows.

    prefixes: for each attention module that has them, (prefixes, 2, heads * head width).
    """

    _HEADS: str
    _projections: attrgetter  # An attention's query, key, value and output layers.

    def __init__(
        self, stack: Any, states: Tensor, attention_mask: Tensor, prefixes: Mapping[nn.Module, Tensor] | None = None
    ) -> None:
        self.position, self.device, self._stack, self._states = 0, states.device, stack, states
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

    def keep(self, going: Sequence[bool]) -> list[int]:
        """Drop the rows that have ended, by moving the last rows into their places. Returns each row's old place."""
        order = list(range(sum(going)))
        holes = [place for place in order if not going[place]]
        movers = [place for place in range(len(order), len(going)) if going[place]]
        for hole, mover in zip(holes, movers, strict=True):
            order[hole] = mover
        if holes:
            sources, targets = torch.tensor([movers, holes], device=self.device)
            self._states[targets], self._padding[targets] = self._states[sources], self._padding[sources]
            for cache in self._caches.values():
                cache.move(sources, targets)
        return order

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
        return self._attend(module, hidden, self._sources[module], self._padding[: len(hidden)])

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
        position = torch.tensor([self.position], device=self.device)
        hidden = self._stack.layernorm_embedding(hidden + self._stack.embed_positions(None, position_ids=position)[0])
        for layer in self._stack.layers:
            hidden = layer.self_attn_layer_norm(hidden + self._attend_to_output(layer.self_attn, hidden))
            hidden = layer.encoder_attn_layer_norm(hidden + self._attend_to_source(layer.encoder_attn, hidden))
            inner = layer.activation_fn(project(layer.fc1, hidden))
            hidden = layer.final_layer_norm(hidden + project(layer.fc2, inner))
        return hidden


class SteppingT5(SteppingDecoder):
    _HEADS, _projections = "num_heads", attrgetter("q", "k", "v", "o")

    def _layers(self, hidden: Tensor) -> Tensor:
        first = _unwrapped(self._stack.block[0].layer[0].SelfAttention)
        bias = first.compute_bias(1, self.position + 1, past_seen_tokens=self.position)[:, :, 0]
        for block in self._stack.block:
            own, cross, feed_forward = block.layer
            hidden = hidden + self._attend_to_output(own.SelfAttention, own.layer_norm(hidden), bias)
            hidden = hidden + self._attend_to_source(cross.EncDecAttention, cross.layer_norm(hidden))
            hidden = hidden + self._feed_forward(feed_forward.DenseReluDense, feed_forward.layer_norm(hidden))
        return self._stack.final_layer_norm(hidden)

    def _feed_forward(self, dense: Any, hidden: Tensor) -> Tensor:
        if self._stack.config.is_gated_act:
            inner = dense.act(project(dense.wi_0, hidden)) * project(dense.wi_1, hidden)
        else:
            inner = dense.act(project(dense.wi, hidden))
        return project(dense.wo, inner.to(dense.wo.weight.dtype))


def _unwrapped(module: Any) -> Any:
    return getattr(module, "base_layer", module)


class TokenSymbols:
    """The language-model head of T5 or BART, read only at the rows of the tokens that are asked for."""

    def __init__(self, model: Any) -> None:
        config = model.config
        self._embedding = model.get_decoder().embed_tokens
        self._weight = model.get_output_embeddings().weight
        self._bias = model.final_logits_bias[0] if config.model_type == "bart" else None
        self._scale = config.d_model**-0.5 if config.model_type == "t5" and config.scale_decoder_outputs else 1.0

    def embed(self, rows: Tensor, symbols: Tensor) -> Tensor:
        return self._embedding(symbols)

    def score(self, states: Tensor, rows: Tensor, previous: Tensor, places: Tensor, symbols: Tensor) -> Tensor:
        scores = (states[places].float() * self._weight[symbols].float()).sum(-1) * self._scale
        return scores if self._bias is None else scores + self._bias[symbols]
