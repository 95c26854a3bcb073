"""What the two generators do alike."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf, log
from typing import Any

import numpy as np
from torch import Tensor

from incremental_ner.text import Span, Window

from ..base import Method
from ..capabilities import Candidates
from ..targets import IGNORE, Target
from ..tensors import pad, pad_inputs
from .decoding.greedy import encode
from .decoding.writing import Decoded, Masks
from .teaching import Answer, Starts


class GenerativeMethod(Method):
    """A decoder writes a window's entities one after another, and then the symbol `_end`."""

    nested = False
    _end: int

    @property
    @abstractmethod
    def _config(self) -> Any:
        """The saved config that holds `type_offsets`."""

    @abstractmethod
    def masks(self, windows: Sequence[Window]) -> Masks:
        """The grammar of a batch, on the model's device."""

    @abstractmethod
    def decode(self, sources: Sequence[Sequence[int]], masks: Any, *, distributions: bool = False) -> list[Decoded]: ...

    @abstractmethod
    def _answers(self, windows: Sequence[Window], *, distributions: bool = False) -> list[Answer]: ...

    @abstractmethod
    def _starts(self, window: Window) -> Starts: ...

    def allow_nesting(self) -> None:
        self.nested = True

    def leave_open(self, target: Target, pruned: Sequence[Span], *, constrained: bool) -> Target:
        """There is no loss on the end symbol, and the pruned spans are out of the choice of a next entity."""
        symbols, last = self._starts(target.window).symbols, len(target.labels) - 1
        written = {symbols[span.first] for span in target.spans}
        starts = {symbols[span.first] for span in pruned if constrained} - written
        allowed = [[s for s in row if s not in starts] if self._end in row else row for row in target.allowed or []]
        asked = {position: allowed[position] for position in target.asked if position != last}
        return replace(target, labels=[*target.labels[:last], IGNORE], allowed=allowed, asked=asked)

    def collate(self, targets: Sequence[Target]) -> dict[str, Tensor]:
        shifted = self.model.prepare_decoder_input_ids_from_labels(pad([target.labels for target in targets], IGNORE))
        return {**super().collate(targets), "decoder_input_ids": shifted}

    def predict(self, windows: Sequence[Window]) -> list[list[Span]]:
        offsets, found = self._config.type_offsets or {}, self._generated(windows)
        return [[span for span in spans if margin(span, self._end) >= -offsets.get(span.label, 0)] for spans in found]

    def candidates(self, windows: Sequence[Window]) -> list[Candidates]:
        def of(spans: list[Span]) -> Candidates:
            rows = [[margin(s, self._end) if s.label == label else -inf for label in self.labels] for s in spans]
            margins = np.reshape(rows, (len(spans), len(self.labels)))
            return Candidates(spans, margins, np.zeros(margins.shape, bool))

        return [of(spans) for spans in self._generated(windows)]

    def add_offsets(self, offsets: Mapping[str, float]) -> None:
        """They replace any earlier ones. One above 0 could bring nothing back."""
        self._config.type_offsets = {label: offset for label, offset in offsets.items() if offset < 0} or None

    def _generated(self, windows: Sequence[Window]) -> list[list[Span]]:
        return [[span for span, _ in answer.spans] for answer in self._answers(windows)]

    def _read(self, sources: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor, Tensor]:
        """The padded sources, their mask, and the encoder's states."""
        source, mask = (tensor.to(self.model.device) for tensor in pad_inputs(sources, self.tokenizer).values())
        return source, mask, encode(self.model.get_encoder(), source, mask, list(map(len, sources)))


def margin(span: Span, end: int) -> float:
    """The logit of an entity's first symbol over the end symbol's. It is infinite if the two never competed.

    The entity's confidence says less of whether it is one: that symbol also competes with the entities still to come.
    """
    choice = span.distributions[0] if span.distributions else {}
    return log(max(choice.values()) / choice[end]) if choice.get(end) else inf
