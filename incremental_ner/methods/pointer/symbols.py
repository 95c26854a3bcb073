"""What each output index means for one batch of sources."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .config import END, FIRST_POSITION, JOIN


@dataclass(frozen=True)
class IndexSymbols:
    """What the decoder reads for an index (GenCNER, eq. 2), and the key that scores it (eq. 6).

    inputs, keys: (batch, slots, width). The slots are the special indices, the source's positions, and the types.
    Scores are always in float32: these products are too large for bfloat16.
    """

    inputs: Tensor
    keys: Tensor
    source_length: int
    first_type_index: int
    joins: bool
    nearest_end: bool

    def embed(self, rows: Tensor, symbols: Tensor) -> Tensor:
        return self.inputs[rows, self._slots(symbols)]

    def score(self, states: Tensor, rows: Tensor, previous: Tensor, places: Tensor, symbols: Tensor) -> Tensor:
        return self._by_slot(states[:, None], self.keys[rows], previous[:, None])[places, 0, self._slots(symbols)]

    def score_all(self, states: Tensor, previous: Tensor, attention_mask: Tensor | None) -> Tensor:
        """(batch, target, width) to (batch, target, indices). An index that stands for nothing gets the least score."""
        never, first_type = torch.finfo(torch.float32).min, FIRST_POSITION + self.source_length
        scores = self._by_slot(states, self.keys, previous)
        end, positions, types = scores[..., END:].tensor_split([FIRST_POSITION - END, first_type - END], dim=-1)
        if attention_mask is not None:
            positions = positions.masked_fill(attention_mask[:, None, :] == 0, never)
        known = nn.functional.pad(torch.cat([end, positions], dim=-1), (END, self._unused), value=never)
        if self.joins:
            known[..., JOIN] = scores[..., JOIN]
        return torch.cat([known, types], dim=-1)

    def _by_slot(self, states: Tensor, keys: Tensor, previous: Tensor) -> Tensor:
        """(batch, target, slots). previous: (batch, target), the indices that the decoder has read.

        With `nearest_end`, each token from the `previous` position on stops the entity with the odds of its score
        against the end symbol's. Its logit becomes the end symbol's, plus the log of its chance to be the first to.
        """
        with torch.autocast(states.device.type, enabled=False):
            scores = states.float() @ keys.float().mT
        if not self.nearest_end:
            return scores
        slots, start = torch.arange(scores.shape[-1], device=scores.device), previous[..., None]
        ahead = (start >= FIRST_POSITION) & (start <= slots) & (slots < FIRST_POSITION + self.source_length)
        passed = (nn.functional.softplus(scores - scores[..., END, None]) * ahead).cumsum(-1)
        return scores - passed * ahead

    @property
    def _unused(self) -> int:
        return self.first_type_index - FIRST_POSITION - self.source_length

    def _slots(self, symbols: Tensor) -> Tensor:
        return torch.where(symbols >= self.first_type_index, symbols - self._unused, symbols)
