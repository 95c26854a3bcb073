"""What each output index means for one batch of sources."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..decoding.writing import Dropping
from .config import END, FIRST_POSITION, JOIN, START, PointerBartConfig


@dataclass
class IndexSymbols:
    """What the decoder reads for an index (GenCNER, eq. 2), and the key that scores it (eq. 6).

    inputs, keys: (batch, slots, width). The slots are the special indices, the source's positions, and the types.
    Scores are always in float32: these products are too large for bfloat16.

    present: (batch, source), false at padding.
    """

    config: PointerBartConfig
    inputs: Tensor
    keys: Tensor
    present: Tensor

    def embed(self, rows: Tensor, symbols: Tensor) -> Tensor:
        return self.inputs[rows, self._slots(symbols)]

    def read(self, columns: Tensor | None) -> Tensor:
        if columns is None:
            return self.inputs[:, START]
        return self.inputs.take_along_dim(columns[..., None], dim=1)[:, 0]

    def score(self, states: Tensor, previous: Tensor | None) -> Tensor:
        slots = torch.full_like(states[:, :1], START, dtype=torch.long) if previous is None else previous
        return self._by_slot(states[:, None], slots)[:, 0]

    def drop(self, dropping: Dropping) -> None:
        self.inputs, self.keys, self.present = (dropping(rows) for rows in (self.inputs, self.keys, self.present))

    def score_all(self, states: Tensor, previous: Tensor, attention_mask: Tensor | None) -> Tensor:
        """(batch, target, width) to (batch, target, indices). An index that stands for nothing gets the least score."""
        never, first_type = torch.finfo(torch.float32).min, FIRST_POSITION + self.present.shape[1]
        scores = self._by_slot(states, self._slots(previous))
        end, positions, types = scores[..., END:].tensor_split([FIRST_POSITION - END, first_type - END], dim=-1)
        if attention_mask is not None:
            positions = positions.masked_fill(attention_mask[:, None, :] == 0, never)
        known = nn.functional.pad(torch.cat([end, positions], dim=-1), (END, self._unused), value=never)
        if self.config.joins_fragments:
            known[..., JOIN] = scores[..., JOIN]
        return torch.cat([known, types], dim=-1)

    def _by_slot(self, states: Tensor, previous: Tensor) -> Tensor:
        """(batch, target, slots). previous: (batch, target), the slots that the decoder has read."""
        with torch.autocast(states.device.type, enabled=False):
            scores = states.float() @ self.keys.float().mT
        if self.config.is_ordered:
            scores = scores + self._nearest_start(scores, previous)
        nearest = self.config.nearest_end and self.config.triplet_order != "STE"
        return scores - self._nearest_end(scores, previous) if nearest else scores

    def _nearest_start(self, scores: Tensor, previous: Tensor) -> Tensor:
        """What makes each token in turn start the next entity, with the odds of its score against the end symbol's.

        A token's chance is its own, times that none before it started one; the end gets the chance that none did. Over
        the end's, that is the token's odds divided by the chance that none after it would. So it holds from whichever
        token the grammar goes on, and an unsure entity does not have to outscore a sure one further on.
        """
        after = scores.shape[-1] - FIRST_POSITION - self.present.shape[1]
        tokens = nn.functional.pad(self.present, (FIRST_POSITION, after))[:, None]
        stops = nn.functional.softplus(scores - scores[..., END, None]) * tokens
        later = stops.flip(-1).cumsum(-1).flip(-1) - stops
        is_type = previous >= FIRST_POSITION + self.present.shape[1]
        choosing = (previous == START) | (is_type if self.config.triplet_order[-1] == "T" else ~is_type)
        return later * tokens * choosing[..., None]

    def _nearest_end(self, scores: Tensor, previous: Tensor) -> Tensor:
        """What makes each token from the `previous` position on stop the entity, with the odds of its score against
        the end symbol's. Its logit becomes the end symbol's, plus the log of its chance to be the first to.
        """
        slots, start = torch.arange(scores.shape[-1], device=scores.device), previous[..., None]
        ahead = (start >= FIRST_POSITION) & (start <= slots) & (slots < FIRST_POSITION + self.present.shape[1])
        return (nn.functional.softplus(scores - scores[..., END, None]) * ahead).cumsum(-1) * ahead

    @property
    def _unused(self) -> int:
        return self.config.first_type_index - FIRST_POSITION - self.present.shape[1]

    def _slots(self, symbols: Tensor) -> Tensor:
        return torch.where(symbols >= self.config.first_type_index, symbols - self._unused, symbols)
