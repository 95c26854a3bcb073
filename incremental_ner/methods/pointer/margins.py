"""Which of the generated entities stand after calibration.

An entity's confidence says little of whether it is one, because its first symbol competes with those of all the
entities still to come. Its margin over the end symbol does not depend on them.
"""

from collections.abc import Mapping, Sequence
from math import exp

from ...data.windows import Span
from .config import END


def standing(spans: Sequence[Span], offsets: Mapping[str, float]) -> list[Span]:
    """The spans whose first symbol still beats the end symbol, with their type's offset added to its logit."""
    firsts = ((span, span.distributions[0]) for span in spans)
    return [s for s, first in firsts if max(first.values()) * exp(offsets.get(s.label, 0)) >= first.get(END, 0)]
