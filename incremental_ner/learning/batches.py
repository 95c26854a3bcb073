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
    rehearsed, background: examples that take turns. An epoch has at most as many of each as of the step's own, so
        each adds at most as many updates again.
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
    ) -> None:
        self._lengths, self._batch_size, self._seed, self._epoch = lengths, batch_size, seed, epoch
        self._own = sorted(set(range(len(lengths))) - {*rehearsed, *background})
        self._pools = [random.Random(seed).sample(sorted(pool), len(pool)) for pool in (rehearsed, background)]

    def __len__(self) -> int:
        return len(self._own) + sum(min(len(self._own), len(pool)) for pool in self._pools)

    def __iter__(self) -> Iterator[int]:
        chance, size = random.Random(f"{self._seed} {self._epoch()}"), self._batch_size
        turns = [(pool, min(len(self._own), len(pool))) for pool in self._pools]
        due = [pool[(self._epoch() * turn + n) % len(pool)] for pool, turn in turns for n in range(turn)]
        order = chance.sample([*self._own, *due], len(self))
        # The short batch is drawn first and comes last, because the loader cuts after every `size` examples.
        short, order = order[: len(self) % size], order[len(self) % size :]
        batches = []
        for pool in _cut(order, size * BATCHES_A_POOL):
            pool.sort(key=lambda index: self._lengths[index][0])
            for strip in _cut(pool, size * round(math.sqrt(len(pool) / size))):
                batches += _cut(sorted(strip, key=lambda index: self._lengths[index][1]), size)
        chance.shuffle(batches)
        return (index for batch in [*batches, short] for index in batch)


def _cut(indices: list[int], size: int) -> list[list[int]]:
    return [indices[first : first + size] for first in range(0, len(indices), size)]
