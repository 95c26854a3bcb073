"""What one attention of a decoder looks at, for one new position in each row.

Queries and results are (rows, heads, head width); scores and weights are (rows, heads, positions). Rows that have ended
are left at the back of every tensor, so a memory reads only as many rows as it is given queries.
"""

import torch
from torch import Tensor, nn

_FIRST_CAPACITY = 8


class KeysAndValues:
    """Each row's own. keys, values: (rows, heads, positions, head width)."""

    def __init__(self, keys: Tensor, values: Tensor) -> None:
        self._keys, self._values, self._length = keys.contiguous(), values.contiguous(), keys.shape[2]

    def append(self, keys: Tensor, values: Tensor) -> None:
        """keys, values: (rows, heads, head width). The room doubles when it is full."""
        rows, length = len(keys), self._length
        if length == self._keys.shape[2]:
            room = (0, 0, 0, max(length, _FIRST_CAPACITY))
            self._keys, self._values = (nn.functional.pad(kept[:rows], room) for kept in (self._keys, self._values))
        self._keys[:rows, :, length], self._values[:rows, :, length] = keys, values
        self._length += 1

    def move(self, sources: Tensor, targets: Tensor) -> None:
        for kept in (self._keys, self._values):
            kept[targets, :, : self._length] = kept[sources, :, : self._length]

    def scores(self, queries: Tensor) -> Tensor:
        return (queries[:, :, None] @ self._keys[: len(queries), :, : self._length].mT)[:, :, 0]

    def mix(self, weights: Tensor) -> Tensor:
        return (weights[:, :, None] @ self._values[: len(weights), :, : self._length])[:, :, 0]


class SourceStates:
    """The encoder's states, never projected: q·(Ks) = (Kᵀq)·s, and Σp(Vs) = V(Σps).

    An output is much shorter than its source, so projecting the queries and the results is less work. All layers share
    the one tensor of states, (rows, source, width), and so a batch can be large.
    """

    def __init__(self, states: Tensor, *, key: nn.Linear, value: nn.Linear, heads: int) -> None:
        self._states = states
        self._key, self._value = (linear.weight.unflatten(0, (heads, -1)) for linear in (key, value))
        self._key_bias, self._value_bias = (
            None if linear.bias is None else linear.bias.view(heads, -1) for linear in (key, value)
        )

    def scores(self, queries: Tensor) -> Tensor:
        scores = _by_head(queries, self._key) @ self._states[: len(queries)].mT
        return scores if self._key_bias is None else scores + (queries * self._key_bias).sum(-1, keepdim=True)

    def mix(self, weights: Tensor) -> Tensor:
        mixed = _by_head(weights @ self._states[: len(weights)], self._value.mT)
        return mixed if self._value_bias is None else mixed + weights.sum(-1, keepdim=True) * self._value_bias


class Prefixes:
    """Keys and values that all rows share. prefixes: (prefixes, 2, heads * head width)."""

    def __init__(self, prefixes: Tensor, *, heads: int) -> None:
        self._keys, self._values = prefixes.unflatten(2, (heads, -1)).permute(1, 2, 0, 3).contiguous()

    def scores(self, queries: Tensor) -> Tensor:
        return _by_head(queries, self._keys.mT)

    def mix(self, weights: Tensor) -> Tensor:
        return _by_head(weights, self._values)


Memory = KeysAndValues | SourceStates | Prefixes


def attend(queries: Tensor, memory: Memory, *, bias: Tensor | None, prefixes: Memory | None) -> Tensor:
    """One softmax over the memory, whose scores get `bias`, and the prefixes: (rows, heads * head width)."""
    scores = memory.scores(queries)
    scores = scores if bias is None else scores + bias
    if prefixes is None:
        return memory.mix(scores.softmax(-1)).flatten(1)
    weights, length = torch.cat([scores, prefixes.scores(queries)], dim=-1).softmax(-1), scores.shape[-1]
    return (memory.mix(weights[..., :length]) + prefixes.mix(weights[..., length:])).flatten(1)


def _by_head(vectors: Tensor, matrices: Tensor) -> Tensor:
    """(rows, heads, a) times (heads, a, b)."""
    return torch.bmm(vectors.transpose(0, 1), matrices).transpose(0, 1)
