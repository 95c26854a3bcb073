"""Outputs whose lengths are the gold targets', so that untrained weights cost what trained ones do."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from incremental_ner import Document, Window
from incremental_ner.methods.generative.decoding.writing import Dropping, Masks
from incremental_ner.methods.tensors import pad


class Scripted:
    """A batch's grammar that takes the symbols of `scripts`, whichever the model prefers."""

    def __init__(self, masks: Masks, scripts: Sequence[Sequence[int]]) -> None:
        self._masks, self._scripts = masks, pad(scripts, scripts[0][-1]).to(masks.symbols.device)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._masks, name)

    def offered(self) -> Tensor:
        self._offered = self._masks.offered()
        return self._offered

    def choose(self, probabilities: Tensor) -> tuple[Tensor, Tensor]:
        _, ending = self._masks.choose(probabilities)
        wanted, self._scripts = self._scripts[:, :1], self._scripts[:, int(self._scripts.shape[1] > 1) :]
        found, columns = (self._offered & (self.symbols == wanted)).to(torch.uint8).max(1, keepdim=True)
        return columns.where(found.bool(), self.end), ending

    def drop(self, dropping: Dropping) -> None:
        self._scripts = dropping(self._scripts)
        self._masks.drop(dropping)


def with_gold_outputs(method: Any, documents: Sequence[Document]) -> Any:
    """The method, made to write the documents' own entities. The model still scores every choice."""
    scripts = {}
    for window in method.reader.windows([document.text for document in documents]):
        entities = documents[window.document].restricted_to(method.labels).entities
        scripts[window.tokens] = method.encode(window, [span for e in entities if (span := window.span_of(e))]).labels

    def masks(windows: Sequence[Window]) -> Scripted:
        return Scripted(method.masks(windows), [scripts[window.tokens] for window in windows])

    scripted = copy.copy(method)
    scripted.masks = masks
    return scripted
