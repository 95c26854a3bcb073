"""What the two generators do alike."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from torch import Tensor

from incremental_ner.text import Span, Window

from ..base import Method
from ..targets import IGNORE, Target, pad, pad_inputs
from .decoding.greedy import encode
from .margins import standing
from .starts import Starts
from .teaching import Answer


class GenerativeMethod(Method):
    """A decoder writes a window's entities one after another, and then the symbol `_end`."""

    nested = False
    _end: int

    @property
    @abstractmethod
    def _config(self) -> Any:
        """The saved config that holds `type_offsets`."""

    @abstractmethod
    def _answers(self, windows: Sequence[Window]) -> list[Answer]: ...

    @abstractmethod
    def _starts(self, window: Window) -> Starts: ...

    def allow_nesting(self) -> None:
        self.nested = True

    def leave_open(self, target: Target, pruned: Sequence[Span], *, constrained: bool) -> Target:
        """There is no loss on the end symbol, and the pruned spans are out of the choice of a next entity."""
        symbols, last = self._starts(target.window).symbols, len(target.labels) - 1
        starts = {symbols[span.first] for span in pruned if constrained} - {
            symbols[span.first] for span in target.spans
        }
        allowed = [[s for s in row if s not in starts] if self._end in row else row for row in target.allowed or []]
        asked = {position: allowed[position] for position in target.asked if position != last}
        return replace(target, labels=[*target.labels[:last], IGNORE], allowed=allowed, asked=asked)

    def collate(self, targets: Sequence[Target]) -> dict[str, Tensor]:
        shifted = self.model.prepare_decoder_input_ids_from_labels(pad([target.labels for target in targets], IGNORE))
        return {**super().collate(targets), "decoder_input_ids": shifted}

    def predict(self, windows: Sequence[Window]) -> list[list[Span]]:
        return [rescore(self._config.type_offsets or {}) for rescore in self.rescorers(windows)]

    def rescorers(self, windows: Sequence[Window]) -> list[Any]:
        return [
            partial(standing, [span for span, _ in answer.spans], end=self._end) for answer in self._answers(windows)
        ]

    def add_offsets(self, offsets: Mapping[str, float]) -> None:
        """They replace any earlier ones. One above 0 could bring nothing back."""
        self._config.type_offsets = {label: offset for label, offset in offsets.items() if offset < 0} or None

    def _read(self, sources: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor, Tensor]:
        """The padded sources, their mask, and the encoder's states."""
        source, mask = (tensor.to(self.model.device) for tensor in pad_inputs(sources, self.tokenizer).values())
        return source, mask, encode(self.model.get_encoder(), source, mask)
