"""Which of the generated entities stand after calibration.

An entity's confidence says little of whether it is one, because its first symbol competes with those of all the
entities still to come. Its margin over the end symbol does not depend on them.
"""

from collections.abc import Mapping, Sequence
from math import exp

from incremental_ner.text import Span


def standing(spans: Sequence[Span], offsets: Mapping[str, float], *, end: int) -> list[Span]:
    """The spans whose first symbol still beats the end symbol, with their type's offset added to its logit.

    A span's `distributions` start with that symbol's. One that has none never competed with the end.
    """
    return [
        span
        for span in spans
        if all(max(d.values()) * exp(offsets.get(span.label, 0)) >= d.get(end, 0) for d in span.distributions[:1])
    ]
