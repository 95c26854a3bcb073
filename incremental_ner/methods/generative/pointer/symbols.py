"""What each output index means for one batch of sources."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .config import END, FIRST_POSITION, JOIN, START


@dataclass(frozen=True)
class IndexSymbols:
    """What the decoder reads for an index (GenCNER, eq. 2), and the key that scores it (eq. 6).

    inputs, keys: (batch, slots, width). The slots are the special indices, the source's positions, and the types.
    Scores are always in float32: these products are too large for bfloat16.

    present: (batch, source), false at padding. It is given if entities come from left to right.
    ends_triplet: the slot, E or T, after which the next start comes.
    """

    inputs: Tensor
    keys: Tensor
    source_length: int
    first_type_index: int
    joins: bool
    nearest_end: bool
    present: Tensor | None = None
    ends_triplet: str = "T"

    def embed(self, rows: Tensor, symbols: Tensor) -> Tensor:
        return self.inputs[rows, self._slots(symbols)]

    def score(self, states: Tensor, rows: Tensor, previous: Tensor, places: Tensor, symbols: Tensor) -> Tensor:
        return self._by_slot(states[:, None], rows, previous[:, None])[places, 0, self._slots(symbols)]

    def score_all(self, states: Tensor, previous: Tensor, attention_mask: Tensor | None) -> Tensor:
        """(batch, target, width) to (batch, target, indices). An index that stands for nothing gets the least score."""
        never, first_type = torch.finfo(torch.float32).min, FIRST_POSITION + self.source_length
        scores = self._by_slot(states, slice(None), previous)
        end, positions, types = scores[..., END:].tensor_split([FIRST_POSITION - END, first_type - END], dim=-1)
        if attention_mask is not None:
            positions = positions.masked_fill(attention_mask[:, None, :] == 0, never)
        known = nn.functional.pad(torch.cat([end, positions], dim=-1), (END, self._unused), value=never)
        if self.joins:
            known[..., JOIN] = scores[..., JOIN]
        return torch.cat([known, types], dim=-1)

    def _by_slot(self, states: Tensor, rows: Tensor | slice, previous: Tensor) -> Tensor:
        """(batch, target, slots). previous: (batch, target), the indices that the decoder has read."""
        with torch.autocast(states.device.type, enabled=False):
            scores = states.float() @ self.keys[rows].float().mT
        if self.present is not None:
            scores = scores + self._nearest_start(scores, self.present[rows], previous)
        return scores - self._nearest_end(scores, previous) if self.nearest_end else scores

    def _nearest_start(self, scores: Tensor, present: Tensor, previous: Tensor) -> Tensor:
        """What makes each token in turn start the next entity, with the odds of its score against the end symbol's.

        A token's chance is its own, times that none before it started one; the end gets the chance that none did. Over
        the end's, that is the token's odds divided by the chance that none after it would. So it holds from whichever
        token the grammar goes on, and an unsure entity does not have to outscore a sure one further on.
        """
        after = scores.shape[-1] - FIRST_POSITION - self.source_length
        tokens = nn.functional.pad(present, (FIRST_POSITION, after))[:, None]
        stops = nn.functional.softplus(scores - scores[..., END, None]) * tokens
        later = stops.flip(-1).cumsum(-1).flip(-1) - stops
        is_type = previous >= self.first_type_index
        choosing = (previous == START) | (is_type if self.ends_triplet == "T" else ~is_type)
        return later * tokens * choosing[..., None]

    def _nearest_end(self, scores: Tensor, previous: Tensor) -> Tensor:
        """What makes each token from the `previous` position on stop the entity, with the odds of its score against
        the end symbol's. Its logit becomes the end symbol's, plus the log of its chance to be the first to.
        """
        slots, start = torch.arange(scores.shape[-1], device=scores.device), previous[..., None]
        ahead = (start >= FIRST_POSITION) & (start <= slots) & (slots < FIRST_POSITION + self.source_length)
        return (nn.functional.softplus(scores - scores[..., END, None]) * ahead).cumsum(-1) * ahead

    @property
    def _unused(self) -> int:
        return self.first_type_index - FIRST_POSITION - self.source_length

    def _slots(self, symbols: Tensor) -> Tensor:
        return torch.where(symbols >= self.first_type_index, symbols - self._unused, symbols)
