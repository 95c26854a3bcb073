"""Copies of a step's own windows, with the new types' mentions cut out.

Data for a new type has that type in nearly every sentence, from which a generator learns to find one in any sentence.
The copies show it sentences of the same kind in which there is none.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from incremental_ner.methods.targets import Sample


def negative_copies(samples: Sequence[Sample], *, share: float, seed: int) -> Iterator[Sample]:
    """Copies, without the words of any gold span, of a `share` of the samples that have one."""
    candidates = [number for number, sample in enumerate(samples) if sample.gold]
    for number in sorted(random.Random(seed).sample(candidates, round(share * len(candidates)))):
        sample = samples[number]
        cut = {word for span in sample.gold for first, last in span.pieces for word in range(first, last + 1)}
        if kept := [word for word in range(len(sample.window.offsets)) if word not in cut]:
            yield replace(sample, window=sample.window.keeping(kept), gold=(), origin="negative")
