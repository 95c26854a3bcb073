"""What the frozen encoder makes of each word."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from incremental_ner.text import Span, Window

from ..kernels import fast_projections
from ..memory import MEMORY
from ..tagger.method import TaggerMethod
from ..targets import Sample

LAYERS = 7
ROUND_TO = 64
"""In bfloat16 a CPU compiles its kernels anew for each shape, so batches come in few sizes."""


class Read(NamedTuple):
    """One window. states: (words, features). finds: the checkpoint's own entities, with its own names for them."""

    states: Tensor
    finds: Sequence[Span]


Example = tuple[Sample, Read]


@dataclass(frozen=True)
class Packed:
    """Windows one after the other, each followed by an empty word, across which nothing is passed.

    room: for each word, how many its window has from there on. starts: where each window begins.
    """

    states: Tensor
    room: Tensor
    starts: Sequence[int]
    finds: Sequence[Span]

    @classmethod
    def of(cls, windows: Sequence[Read], device: torch.device) -> "Packed":
        *starts, words = accumulate((len(window.states) + 1 for window in windows), initial=0)
        states = windows[0].states.new_zeros(words - words % -ROUND_TO, windows[0].states.shape[1])
        room, finds = np.zeros(len(states), dtype=np.int64), list[Span]()
        for start, (own, found) in zip(starts, windows, strict=True):
            states[start : start + len(own)], room[start : start + len(own)] = own, range(len(own), 0, -1)
            finds += [moved(span, start) for span in found]
        return cls(states.to(device), torch.from_numpy(room).to(device), starts, finds)

    def around(self, values: Tensor, reach: int) -> Tensor:
        """For each word, the mean of the values of its window's words within `reach` of it."""
        words = torch.arange(len(values), device=values.device)
        sums = nn.functional.pad(values.cumsum(0), (0, 0, 1, 0))
        first = torch.where(self.room.roll(1) == 0, words, 0).cummax(0).values.maximum(words - reach)
        stop = words + self.room.clamp(1, reach + 1)
        return (sums[stop] - sums[first]) / (stop - first)[:, None]

    def fits(self, longest: int) -> Tensor:
        """(words, longest): whether a span that starts at a word and is so much longer than it ends in its window."""
        return torch.arange(longest, device=self.room.device) < self.room[:, None]


def moved(span: Span, words: int) -> Span:
    return replace(span, first=span.first + words, last=span.last + words)


def read(encoder: TaggerMethod, windows: Sequence[Window], *, keep: bool = True) -> Iterator[list[Read]]:
    """The windows in their order, as many at a time as the device is fastest on. `keep`: for `reading_once`."""
    if (memory := MEMORY.get()) is None:
        yield from _encoded(encoder, windows)
        return
    known = [memory.get(window) for window in windows]
    fresh = chain.from_iterable(_encoded(encoder, [w for w, own in zip(windows, known, strict=True) if own is None]))
    every = (own or next(fresh) for own in known)
    for some, _ in encoder.batches(windows):
        batch = list(islice(every, len(some)))
        for window, own in zip(some, batch, strict=True) if keep else ():
            memory.keep(window, own, own.states.nbytes)
        yield batch


def _encoded(encoder: TaggerMethod, windows: Sequence[Window]) -> Iterator[list[Read]]:
    for some, inputs in encoder.batches(windows):
        with fast_projections(encoder.model):
            output = encoder.model(**inputs, output_hidden_states=True)
        length, starts = inputs["input_ids"].shape[1], [np.array(window.token_starts) for window in some]
        places = [row * length + len(encoder.codec.before) + own for row, own in enumerate(starts)]
        first, stop = (np.concatenate([own[part] for own in places]) for part in (slice(-1), slice(1, None)))
        layers = [layer[:, :length].flatten(0, 1) for layer in _spread(output.hidden_states, length)]
        words = torch.stack([layer[first] + layer[stop - 1] for layer in layers], dim=1)
        words = nn.functional.layer_norm(words, words.shape[-1:]).flatten(1)
        finds: list[list[Span]] = [[] for _ in some]
        if encoder.labels:
            finds = [
                encoder.codec.spans(*pair) for pair in zip(some, encoder.by_word(some, output.logits), strict=True)
            ]
        yield [Read(*pair) for pair in zip(words.split([len(window.tokens) for window in some]), finds, strict=True)]


def remove_capturing_hooks(encoder: nn.Module) -> None:
    """transformers collects the layers' states with hooks that cannot be pickled. It adds them again when needed."""
    for module in encoder.modules():
        vars(module).pop("_output_capturing_hooks_installed", None)
        for key, hook in list(module._forward_hooks.items()):
            if getattr(hook, "__module__", "").startswith("transformers."):
                del module._forward_hooks[key]


def _spread(layers: Sequence[Tensor], length: int) -> list[Tensor]:
    """Evenly spaced, from the embeddings to the top. Some encoders pool or narrow their middle layers."""
    whole = [layer for layer in layers if layer.shape[1] >= length and layer.shape[2] == layers[-1].shape[2]]
    return [whole[number] for number in np.unique(np.linspace(0, len(whole) - 1, LAYERS).round().astype(int))]
