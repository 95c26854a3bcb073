"""The decoding loop, for every device. Between two looks at which rows have ended, the host waits for nothing."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from ...kernels import fast_projections
from ...padding import CPU_ENCODER_TOKENS
from .stepping import SteppingDecoder
from .writing import Decoded, Dropping, Masks, Writing

STEPS_BETWEEN_LOOKS = 8
WIDE = 256
"""From this width on, a step costs a CPU more than dropping the rows that have ended does, so it looks after each."""


class Columns(Protocol):
    """What the columns of a batch's `Masks` mean to the decoder."""

    def read(self, columns: Tensor | None) -> Tensor:
        """The decoder's input, (rows, width), after each row's column, (rows, 1), or at the start."""

    def score(self, states: Tensor, previous: Tensor | None) -> Tensor:
        """(rows, columns): the logits. states: (rows, width), after reading `previous`."""

    def drop(self, dropping: Dropping) -> None: ...


def encode(encoder: Any, input_ids: Tensor, attention_mask: Tensor, lengths: Sequence[int]) -> Tensor:
    """The states of a batch that is padded on the right: (batch, source, width).

    The decoder wants many rows at once. A CPU runs a wide encoder faster on a few, each with only their own padding.
    """
    batch, length = input_ids.shape
    rows = max(CPU_ENCODER_TOKENS // length, 1) if _is_slow(encoder, input_ids.device) else batch
    parts = []
    for first in range(0, batch, rows):
        part = slice(first, first + rows), slice(longest := max(lengths[first : first + rows]))
        with fast_projections(encoder):
            states = encoder(input_ids=input_ids[part], attention_mask=attention_mask[part])[0]
        parts.append(torch.nn.functional.pad(states, (0, 0, 0, length - longest)))
    return torch.cat(parts)


def decode_greedily(
    decoder: SteppingDecoder, columns: Columns, masks: Masks, *, max_length: int | None, distributions: bool
) -> list[Decoded]:
    """`max_length` counts the decoder's positions."""
    writing, previous, steps = Writing(masks, distributions=distributions), None, 0
    between_looks = 1 if _is_slow(decoder.stack, decoder.device) else STEPS_BETWEEN_LOOKS
    while decoder.position != max_length:
        previous = writing.write(columns.score(decoder.step(columns.read(previous)), previous))
        if (steps := steps + 1) % between_looks == 0 and any(ended := writing.ended.flatten().tolist()):
            if all(ended):
                break
            previous = (dropping := Dropping.of(ended, decoder.device))(previous.clone())
            for part in (decoder, columns, writing):
                part.drop(dropping)
    return writing.outputs()


def _is_slow(stack: Any, device: torch.device) -> bool:
    return device.type == "cpu" and stack.config.d_model >= WIDE
