"""The triplet grammar as a logits processor for stock `generate`."""

import torch
from torch import Tensor
from transformers import LogitsProcessor

from .config import END, FIRST_POSITION, PointerBartConfig
from .grammar import TripletGrammar, triplet_limit


def grammar_for(config: PointerBartConfig, starts: list[int], ends: list[int]) -> TripletGrammar:
    """The grammar of a source in which entities may start and end at these token positions."""
    starts = [position for position in starts if ends and position <= ends[-1]]
    return TripletGrammar(
        starts=[FIRST_POSITION + position for position in starts],
        ends=[FIRST_POSITION + position for position in ends],
        types=range(config.first_type_index, config.first_type_index + len(config.entity_types)),
        order=config.triplet_order,
        limit=triplet_limit(words=len(starts), max_length=config.max_position_embeddings),
        joins=config.joins_fragments,
        disjoint=config.disjoint_entities,
        ordered=config.is_ordered,
    )


class TripletConstraint(LogitsProcessor):
    """starts, ends: (batch, source), true where an entity may start and end."""

    def __init__(self, config: PointerBartConfig, starts: Tensor, ends: Tensor) -> None:
        self._config = config
        self._bounds = [
            (first.nonzero().flatten().tolist(), last.nonzero().flatten().tolist())
            for first, last in zip(starts, ends, strict=True)
        ]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        beams = len(input_ids) // len(self._bounds)
        constrained = torch.full_like(scores, -torch.inf)
        for row, symbols in enumerate(input_ids[:, 1:].tolist()):
            grammar = grammar_for(self._config, *self._bounds[row // beams])
            for symbol in symbols:
                grammar.advance(symbol)
            allowed = grammar.allowed() or [END]
            constrained[row, allowed] = scores[row, allowed].log_softmax(-1)
        return constrained
