"""The small model that a step adds: from the words' states to a logit for each span and type."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.nn import functional

from ..kernels import project
from .states import Packed

CONVOLUTIONS = 2
INPUT_DROPOUT, DROPOUT = 0.3, 0.1
TOPIC_REACH = 20
"""Words on each side. Their mean state tells a ship's name from a car's."""


class Shape(NamedTuple):
    """groups: `rows`, or 1 if the rows share one score for being an entity, and compete for it.

    longest: in words. pairing: the width at which a span's two ends are matched, which only nested entities need.
    """

    features: int
    width: int
    groups: int
    rows: int
    longest: int
    pairing: int = 0

    @property
    def competing(self) -> bool:
        return self.groups < self.rows


class Head(nn.Module):
    """A table of spans has the shape (first words, lengths, ...). A new head says `prior` of every span."""

    def __init__(self, shape: Shape, prior: float = 0.0) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        # The outputs past the width tell the types apart. With few examples of each, no deeper model does as well.
        self.projection = nn.Linear(shape.features, width + shape.rows * (1 + shape.competing))
        self.projection.weight.data[width:] = self.projection.bias.data[width:] = 0
        self.convolutions = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(CONVOLUTIONS))
        self._sizes = [shape.groups] * 3 + [shape.groups * shape.pairing] * 2 + [shape.rows]
        self.output = nn.Linear(width, sum(self._sizes[:-1]))
        self.by_length = nn.Parameter(torch.full((shape.longest, shape.groups), prior))
        self._scaling: tuple[Tensor, Tensor] | None = None
        self.input_dropout = INPUT_DROPOUT

    @classmethod
    def from_bytes(cls, saved: bytes) -> Self:
        weights = load(saved)
        with torch.device("meta"):
            head = cls(Shape(*weights.pop("shape").tolist()))
        head.load_state_dict({name: weight.clone() for name, weight in weights.items()}, assign=True)
        return head.eval().requires_grad_(False)

    def to_bytes(self) -> bytes:
        return save({"shape": torch.tensor(self.shape), **{n: w.cpu() for n, w in self.state_dict().items()}})

    def start_training(self, mean: Tensor, deviation: Tensor) -> None:
        """Encoders have a few features of far greater size than the rest, so each is standardised."""
        self._scaling = mean, 1 / deviation.clamp(min=0.2)
        self.train()

    @torch.no_grad()
    def finish_training(self) -> None:
        """The standardising becomes a part of the projection."""
        assert self._scaling is not None
        (mean, scale), self._scaling = self._scaling, None
        self.projection.weight.mul_(scale)
        self.projection.bias.sub_(self.projection.weight @ mean)
        self.eval().requires_grad_(False)

    def forward(self, batch: Packed, blur: Tensor | None = None) -> Tensor:
        """What `spans` needs of each word. blur: (words, 1), how much of a random word's state is added to each."""
        real, inputs = batch.room[:, None] > 0, self._inputs(batch)
        if blur is not None:
            others = torch.multinomial(real[:, 0].float(), len(inputs), replacement=True)
            inputs = inputs.addcmul(blur.to(inputs), inputs[others])
        projected = project(self.projection, inputs)
        hidden, kind = functional.gelu(projected[:, : self.shape.width]), projected[:, self.shape.width :].float()
        if self.shape.competing:
            own, topic = kind.chunk(2, dim=1)
            kind = own + batch.around(topic, TOPIC_REACH)
        for convolution in self.convolutions:
            shown = functional.dropout(hidden * real, DROPOUT, self.training)
            hidden = hidden + functional.gelu(convolution(torch.cat([shown.roll(1, 0), shown, shown.roll(-1, 0)], 1)))
        return torch.cat([self.output(hidden).float(), kind], dim=1)

    def spans(self, words: Tensor, longest: int) -> tuple[Tensor, Tensor]:
        """Two tables: how much a span is an entity of each group, by its edges, and of each row, by its mean word."""
        start, end, inside, opening, closing, kind = words.split(self._sizes, dim=1)
        lengths = torch.arange(longest, device=words.device)
        edges = start[:, None] + _along(end, longest) + _along(functional.logsigmoid(inside), longest).cumsum(1)
        if self.shape.pairing:
            pairs = opening[:, None] * _along(closing, longest)
            edges = edges + pairs.unflatten(2, (self.shape.groups, -1)).sum(3) / self.shape.pairing**0.5
        by_length = self.by_length[lengths.clamp(max=self.shape.longest - 1)]
        return edges + by_length, _along(kind, longest).cumsum(1) / (lengths[:, None] + 1)

    def logits(self, words: Tensor, longest: int) -> Tensor:
        """The table of each row. Where rows compete, that is the lead over the next best, or over no entity."""
        edges, kinds = self.spans(words, longest)
        if not self.shape.competing:
            return edges + kinds
        logits = edges + kinds.log_softmax(2)
        best, second = logits.topk(2).values.clamp(min=0).split(1, dim=2)
        return logits - torch.where(logits >= best, second, best)

    def _inputs(self, batch: Packed) -> Tensor:
        """In training a feature is dropped for a whole window, or the neighbouring words would give it away."""
        if self._scaling is None:
            return batch.states if torch.is_autocast_enabled(batch.states.device.type) else batch.states.float()
        (mean, scale), states = self._scaling, batch.states
        dropout = self.input_dropout * self.training
        kept = torch.rand(len(batch.starts) + 1, len(scale), device=scale.device) >= dropout
        empty = (batch.room == 0).long()
        window = (empty.cumsum(0) - empty).clamp(max=len(batch.starts))
        inputs = (states - mean.to(states)).mul_((kept * scale / (1 - dropout)).to(states)[window])
        return inputs if torch.is_autocast_enabled(states.device.type) else inputs.float()


@torch.no_grad()
def tables_of(heads: Mapping[str, Head], batch: Packed, longest: Mapping[str, int]) -> dict[str, np.ndarray]:
    """For `Finder`, in one copy to the host."""
    tables = {part: heads[part].logits(heads[part](batch), most) for part, most in longest.items()}
    together = torch.cat([table.flatten() for table in tables.values()]).cpu().numpy()
    parts = np.split(together, np.cumsum([table.numel() for table in tables.values()])[:-1])
    return {part: own.reshape(table.shape) for (part, table), own in zip(tables.items(), parts, strict=True)}


def _along(words: Tensor, longest: int) -> Tensor:
    """(words, values) to (words, longest, values): those of each word, and of the words that follow it."""
    padded = functional.pad(words, (0, 0, 0, longest - 1))
    if torch.compiler.is_exporting():  # `unfold` would fix the length.
        return padded[torch.arange(words.shape[0])[:, None] + torch.arange(longest)]
    return padded.unfold(0, longest, 1).transpose(1, 2)
