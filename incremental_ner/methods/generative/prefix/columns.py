"""The language-model head of T5 or BART, read only at the tokens that a batch can write."""

from typing import Any

import torch
from torch import Tensor

from ..decoding.writing import Dropping


class TokenColumns:
    """symbols: (rows, columns), of which the first `shared` columns are the same in every row."""

    def __init__(self, model: Any, symbols: Tensor, shared: int) -> None:
        config, weight = model.config, model.get_output_embeddings().weight
        self._embedding, self._start = model.get_decoder().embed_tokens, config.decoder_start_token_id
        self._scale = config.d_model**-0.5 if config.model_type == "t5" and config.scale_decoder_outputs else 1.0
        self._symbols = symbols.clone()
        self._shared, self._own = weight[symbols[0, :shared]].float(), weight[symbols[:, shared:]].float()
        self._bias = model.final_logits_bias[0][symbols] if config.model_type == "bart" else None

    def read(self, columns: Tensor | None) -> Tensor:
        if columns is None:
            return self._embedding(torch.full_like(self._symbols[:, 0], self._start))
        return self._embedding(self._symbols.gather(1, columns)[:, 0])

    def score(self, states: Tensor, previous: Tensor | None) -> Tensor:
        with torch.autocast(states.device.type, enabled=False):
            states = states.float() * self._scale
            scores = torch.cat([states @ self._shared.T, (states[:, None] @ self._own.mT)[:, 0]], dim=1)
        return scores if self._bias is None else scores + self._bias

    def drop(self, dropping: Dropping) -> None:
        self._symbols, self._own = dropping(self._symbols), dropping(self._own)
        self._bias = None if self._bias is None else dropping(self._bias)
