"""What an encoder makes of each word of a batch. An export to ONNX is this module's graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

LAYERS = 7


class WordEncoder(nn.Module):
    """It takes what `TaggerCodec.batches` gives, and returns `outputs` by name, each with a row for each word:

    probabilities: those of the tags. states: those of up to `LAYERS` layers, side by side.
    """

    def __init__(self, classifier: Any, outputs: Sequence[str]) -> None:
        super().__init__()
        self.classifier, self.outputs = classifier, outputs

    def forward(self, input_ids: Tensor, attention_mask: Tensor, first: Tensor, last: Tensor) -> dict[str, Tensor]:
        wanted = {"output_hidden_states": True} if "states" in self.outputs else {}
        output, length = (
            self.classifier(input_ids=input_ids, attention_mask=attention_mask, **wanted),
            input_ids.shape[1],
        )
        found = {}
        if "probabilities" in self.outputs:
            found["probabilities"] = output.logits[:, :length].flatten(0, 1)[first].float().softmax(-1)
        if "states" in self.outputs:
            layers = [layer[:, :length].flatten(0, 1) for layer in _spread(output.hidden_states, length)]
            words = torch.stack([layer[first] + layer[last] for layer in layers], dim=1)
            found["states"] = nn.functional.layer_norm(words, words.shape[-1:]).flatten(1)
        return found


def _spread(layers: Sequence[Tensor], length: int) -> list[Tensor]:
    """Evenly spaced, from the embeddings to the top. Some encoders pool or narrow their middle layers."""
    whole = [layer for layer in layers if layer.shape[1] >= length and layer.shape[2] == layers[-1].shape[2]]
    return [whole[number] for number in np.unique(np.linspace(0, len(whole) - 1, LAYERS).round().astype(int))]
