"""Copies of a step's own windows, with the new types' mentions cut out.

Data for a new type has that type in nearly every sentence, from which a generator learns to find one in any sentence.
The copies show it sentences of the same kind in which there is none.
"""

import random
from collections.abc import Collection, Sequence

from incremental_ner.text import Span, Window


def negative_copies(
    windows: Sequence[Window], gold: Sequence[Collection[Span]], *, share: float, seed: int
) -> list[Window]:
    """Copies, without the words of any gold span, of a `share` of the windows that have one."""
    candidates = [number for number, spans in enumerate(gold) if spans]
    copies = []
    for number in sorted(random.Random(seed).sample(candidates, round(share * len(candidates)))):
        window = windows[number]
        cut = {word for span in gold[number] for first, last in span.pieces for word in range(first, last + 1)}
        if kept := [word for word in range(len(window.offsets)) if word not in cut]:
            copies.append(window.keeping(kept))
    return copies
