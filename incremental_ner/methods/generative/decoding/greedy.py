"""The decoding loop. It scores only the symbols that each row's grammar allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Protocol

import torch
from torch import Tensor

from incremental_ner.text import Distribution

from ...kernels import fast_projections
from .stepping import SteppingDecoder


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


def likeliest(distribution: Distribution) -> int:
    return max(distribution, key=distribution.__getitem__)


def allowed_along(grammar: Grammar, symbols: Sequence[int]) -> list[list[int]]:
    """Walk `grammar` through `symbols`, and return what it allowed in the place of each."""
    allowed = []
    for symbol in symbols:
        allowed.append(grammar.allowed())
        grammar.advance(symbol)
    return allowed


def as_pairs(allowed: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """The row of each allowed symbol, and the symbol: both (pairs,)."""
    rows = torch.repeat_interleave(torch.tensor([len(symbols) for symbols in allowed], device=device))
    return rows, torch.tensor(list(chain(*allowed)), device=device)


def distributions_over(scores: Tensor, allowed: Sequence[Sequence[int]]) -> list[dict[int, float]]:
    """Each row's softmax over its allowed symbols. scores: (pairs,), in the order of `as_pairs`."""
    counts = [len(symbols) for symbols in allowed]
    used = torch.arange(max(counts)) < torch.tensor(counts)[:, None]
    probabilities = torch.full(used.shape, -torch.inf).masked_scatter(used, scores.float().cpu()).softmax(-1)
    values = iter(probabilities[used].tolist())
    return [{symbol: next(values) for symbol in symbols} for symbols in allowed]


CPU_ENCODER_TOKENS = 1024


class Symbols(Protocol):
    """What a batch's output symbols mean to the decoder. `rows` are the numbers of those that still go on."""

    def embed(self, rows: Tensor, symbols: Tensor) -> Tensor:
        """The decoder's input for each row's symbol: (rows, width)."""

    def score(self, states: Tensor, rows: Tensor, previous: Tensor, places: Tensor, symbols: Tensor) -> Tensor:
        """Each symbol's logit. states: (rows, width), after reading `previous`. places: each symbol's among `rows`."""


def encode(encoder: Any, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
    """The states of a batch that is padded on the right: (batch, source, width).

    The decoder wants many rows at once. A CPU runs the encoder faster on a few, each with only their own padding.
    """
    batch, length = input_ids.shape
    rows = max(CPU_ENCODER_TOKENS // length, 1) if input_ids.device.type == "cpu" else batch
    parts = []
    for ids, mask in zip(input_ids.split(rows), attention_mask.split(rows), strict=True):
        longest = int(mask.sum(1).max())
        with fast_projections(encoder):
            states = encoder(input_ids=ids[:, :longest], attention_mask=mask[:, :longest])[0]
        parts.append(torch.nn.functional.pad(states, (0, 0, 0, length - longest)))
    return torch.cat(parts)


def decode_greedily(
    decoder: SteppingDecoder,
    symbols: Symbols,
    grammars: Sequence[Grammar],
    *,
    start: int,
    max_length: int | None = None,
    choose: Callable[[Distribution], int] = likeliest,
) -> list[Decoded]:
    """Decode a batch, one grammar a row. A row leaves the batch when it ends."""
    outputs = [Decoded() for _ in grammars]
    rows, allowed = list(range(len(grammars))), [grammar.allowed() for grammar in grammars]
    while rows and decoder.position != max_length:
        numbers = torch.tensor(rows, device=decoder.device)
        previous = numbers.new_tensor([outputs[row].symbols[-1] if outputs[row].symbols else start for row in rows])
        states = decoder.step(symbols.embed(numbers, previous))
        places, candidates = as_pairs(allowed, decoder.device)
        scores = symbols.score(states, numbers, previous, places, candidates)
        for row, distribution in zip(rows, distributions_over(scores, allowed), strict=True):
            symbol = choose(distribution)
            outputs[row].symbols.append(symbol)
            outputs[row].distributions.append(distribution)
            grammars[row].advance(symbol)
        allowed = [grammars[row].allowed() for row in rows]
        order = decoder.keep([bool(following) for following in allowed])
        rows, allowed = [rows[place] for place in order], [allowed[place] for place in order]
    return outputs
