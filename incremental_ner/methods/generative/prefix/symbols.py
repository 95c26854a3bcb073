"""The backbone's vocabulary, as the symbols of greedy decoding."""

from typing import Any

from torch import Tensor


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
