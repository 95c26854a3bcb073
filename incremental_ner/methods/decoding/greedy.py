"""Greedy decoding that cannot be wrong in form."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput, Seq2SeqLMOutput

from ..data.windows import Distribution
from .base import pad

# The supported versions of transformers have two names for the decoder's cache.
CACHE = "cache" if "cache" in inspect.signature(Seq2SeqLMOutput).parameters else "past_key_values"


class Grammar(Protocol):
    """The well-formed continuations of one output."""

    def allowed(self) -> list[int]:
        """The symbols that may come next; none once the output has ended."""

    def advance(self, symbol: int) -> None:
        """Take one of the allowed symbols."""


@dataclass
class Decoded:
    """One output, and for each symbol the distribution over the symbols that were allowed in its place."""

    symbols: list[int] = field(default_factory=list)
    distributions: list[Distribution] = field(default_factory=list)

    def confidence(self, positions: range) -> float:
        """The probability of the least likely symbol at `positions` (GenCNER, eq. 8)."""
        return min(self.distributions[position][self.symbols[position]] for position in positions)


def allowed_along(grammar: Grammar, symbols: Sequence[int]) -> list[list[int]]:
    """Walk `grammar` through `symbols`, and return what it allowed in the place of each."""
    allowed = []
    for symbol in symbols:
        allowed.append(grammar.allowed())
        grammar.advance(symbol)
    return allowed


def distributions_over(logits: Tensor, allowed: Sequence[Sequence[int]]) -> list[dict[int, float]]:
    """Each row's softmax over its allowed symbols. logits: (rows, vocabulary)."""
    symbols = pad(allowed, -1).to(logits.device)
    scores = logits.gather(1, symbols.clamp(min=0)).float().masked_fill(symbols < 0, -torch.inf)
    return [dict(zip(*pair, strict=False)) for pair in zip(allowed, scores.softmax(-1).tolist(), strict=True)]


@torch.no_grad()
def decode_greedily(
    model: Any,
    grammars: Sequence[Grammar],
    *,
    input_ids: Tensor,
    start: int,
    inputs: Mapping[str, Tensor],
    max_length: int | None = None,
) -> list[Decoded]:
    """Decode a batch, one grammar a row. A row leaves the batch when it ends.

    input_ids: (batch, source). inputs: the attention mask and whatever else every step needs, each (batch, ...).
    """
    inputs = {name: tensor.to(model.device) for name, tensor in inputs.items()}
    states = model.get_encoder()(input_ids=input_ids.to(model.device), attention_mask=inputs["attention_mask"])[0]
    outputs = [Decoded() for _ in grammars]
    rows, allowed = list(range(len(grammars))), [grammar.allowed() for grammar in grammars]
    cache = None
    while rows and len(outputs[rows[0]].symbols) != max_length:
        previous = [outputs[row].symbols[-1:] or [start] for row in rows]
        step = model(
            encoder_outputs=BaseModelOutput(last_hidden_state=states),
            decoder_input_ids=torch.tensor(previous, device=states.device),
            use_cache=True,
            **inputs,
            **{CACHE: cache},
        )
        cache = step[CACHE]
        for row, distribution in zip(rows, distributions_over(step.logits[:, -1], allowed), strict=True):
            symbol = max(distribution, key=distribution.__getitem__)
            outputs[row].symbols.append(symbol)
            outputs[row].distributions.append(distribution)
            grammars[row].advance(symbol)
        allowed = [grammars[row].allowed() for row in rows]
        going = [place for place, symbols in enumerate(allowed) if symbols]
        if going and len(going) < len(rows):
            keep = torch.tensor(going, device=states.device)
            cache.batch_select_indices(keep)
            states, inputs = states[keep], {name: tensor[keep] for name, tensor in inputs.items()}
        rows, allowed = [rows[place] for place in going], [allowed[place] for place in going]
    return outputs


def without_end(distribution: Distribution, end: int, *, top: int | None = None) -> Distribution:
    """The `top` likeliest symbols other than the end, renormalised: a student goes on where its teacher stops."""
    symbols = sorted((s for s in distribution if s != end), key=distribution.__getitem__, reverse=True)[:top]
    weights = {symbol: max(distribution[symbol], 1e-30) for symbol in symbols}
    total = sum(weights.values())
    return {symbol: weight / total for symbol, weight in weights.items()}
