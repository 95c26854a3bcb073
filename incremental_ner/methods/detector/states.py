"""What the frozen encoder makes of each word."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import torch
from torch import Tensor, nn

from incremental_ner.text import Span, Window

from ..memory import MEMORY
from ..tagger.codec import by_window
from ..tagger.method import TaggerMethod
from ..targets import Sample
from .layout import ROUND_TO, Layout, laid_out


class Read(NamedTuple):
    """One window. states: (words, features). finds: the checkpoint's own entities, with its own names for them."""

    states: Tensor
    finds: Sequence[Span]


Example = tuple[Sample, Read]


@dataclass(frozen=True)
class Packed(Layout):
    """With the words' states, and with `rooms` as `room`, on a device."""

    states: Tensor
    room: Tensor

    @classmethod
    def of(cls, windows: Sequence[Read], device: torch.device) -> "Packed":
        layout = laid_out([len(window.states) for window in windows], [window.finds for window in windows])
        empty = windows[0].states.new_zeros(ROUND_TO, windows[0].states.shape[1])
        rows, last = [part for window in windows for part in (window.states, empty[:1])], len(windows[-1].states)
        states = torch.cat([*rows, empty[: len(layout.rooms) - layout.starts[-1] - last - 1]])
        return cls(**vars(layout), states=states.to(device), room=torch.from_numpy(layout.rooms).to(device))

    def around(self, values: Tensor, reach: int) -> Tensor:
        """For each word, the mean of the values of its window's words within `reach` of it."""
        words = torch.arange(values.shape[0], device=values.device)
        sums = nn.functional.pad(values.cumsum(0), (0, 0, 1, 0))
        earlier = (words[:, None] - torch.arange(1, reach + 1, device=words.device)).clamp(min=-1)
        first = words - ((self.room[earlier] == 0).cumsum(1) == 0).sum(1)  # The last word is always empty.
        stop = words + self.room.clamp(1, reach + 1)
        return (sums[stop] - sums[first]) / (stop - first)[:, None]

    def fits(self, longest: int) -> Tensor:
        """(words, longest): whether a span that starts at a word and is so much longer than it ends in its window."""
        return torch.arange(longest, device=self.room.device) < self.room[:, None]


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
        words = encoder.by_word(inputs, ["states", "probabilities"] if encoder.labels else ["states"])
        finds: list[list[Span]] = [[] for _ in some]
        if encoder.labels:
            finds = list(map(encoder.codec.spans, some, by_window(words["probabilities"].cpu().numpy(), some)))
        yield list(map(Read, by_window(words["states"], some), finds))


def remove_capturing_hooks(encoder: nn.Module) -> None:
    """transformers collects the layers' states with hooks that cannot be pickled. It adds them again when needed."""
    for module in encoder.modules():
        vars(module).pop("_output_capturing_hooks_installed", None)
        for key, hook in list(module._forward_hooks.items()):
            if getattr(hook, "__module__", "").startswith("transformers."):
                del module._forward_hooks[key]
