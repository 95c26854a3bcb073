"""The order of an epoch's examples."""

import math
import random
from collections.abc import Callable, Collection, Iterator, Sequence

from torch.utils.data import Sampler

BATCHES_A_POOL = 50


class LikeLengthSampler(Sampler[int]):
    """Random batches whose sources are of like length, and whose targets are too.

    Sorting by the source alone, as transformers does, leaves half of the decoder's positions as padding.

    lengths: each example's source and target length.
    epoch: gives the current epoch. With the seed it fixes the order, for every process and for a resumed run.
    rehearsed: examples that take turns. An epoch has at most as many of them as of the step's own.
    background: examples for which an epoch has half as many places. `negatives` says which of them fill those in the
        current epoch. While it names none, the other examples do.
    """

    def __init__(
        self,
        lengths: Sequence[tuple[int, int]],
        *,
        batch_size: int,
        seed: int,
        epoch: Callable[[], int],
        rehearsed: Collection[int] = (),
        background: Collection[int] = (),
        negatives: Callable[[], Sequence[int]] = list,
    ) -> None:
        self._lengths, self._batch_size, self._seed, self._epoch = lengths, batch_size, seed, epoch
        self._own = sorted(set(range(len(lengths))) - {*rehearsed, *background})
        self._rehearsed = random.Random(seed).sample(sorted(rehearsed), len(rehearsed))
        self._places, self._negatives = math.ceil(min(len(self._own), len(background)) / 2), negatives

    def __len__(self) -> int:
        return len(self._own) + min(len(self._own), len(self._rehearsed)) + self._places

    def __iter__(self) -> Iterator[int]:
        chance, size = random.Random(f"{self._seed} {self._epoch()}"), self._batch_size
        due = [*self._own, *self._in_turn(self._rehearsed, min(len(self._own), len(self._rehearsed)))]
        if self._places:
            negatives = self._negatives()
            due += self._in_turn(negatives, self._places) if negatives else chance.sample(due, self._places)
        order = chance.sample(due, len(self))
        # The short batch is drawn first and comes last, because the loader cuts after every `size` examples.
        short, order = order[: len(self) % size], order[len(self) % size :]
        batches = []
        for pool in _cut(order, size * BATCHES_A_POOL):
            pool.sort(key=lambda index: self._lengths[index][0])
            for strip in _cut(pool, size * round(math.sqrt(len(pool) / size))):
                batches += _cut(sorted(strip, key=lambda index: self._lengths[index][1]), size)
        chance.shuffle(batches)
        return (index for batch in [*batches, short] for index in batch)

    def _in_turn(self, pool: Sequence[int], count: int) -> list[int]:
        return [pool[(self._epoch() * count + number) % len(pool)] for number in range(count)]


def _cut(indices: list[int], size: int) -> list[list[int]]:
    return [indices[first : first + size] for first in range(0, len(indices), size)]
