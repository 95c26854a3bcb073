"""Rehearsal of the teacher's sure entities among all types, for a method whose input lists the types.

Rehearsed text lists only the old types, so by itself it never shows that a name is a person and not a dish. Listing the
new ones too would teach that they are absent before that name. A copy that starts at the name has nothing before it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from incremental_ner.methods.base import SURE, Method, Target

WORDS_AFTER = 8


def sure_copies(rehearsed: Sequence[Target], student: Method) -> Iterator[Target]:
    """For each sure outer entity, its window from there on, in which only that entity counts."""
    for target in rehearsed:
        window, spans = target.window, [span for span, _ in target.pseudo]
        for span in spans:
            inner = any(other is not span and other.covers(span) for other in spans)
            if span.score >= SURE and not inner:
                words = slice(span.first, span.last + 1 + WORDS_AFTER)
                copy = replace(window, offsets=window.offsets[words], tokens=window.tokens[words], owned=range(0))
                yield student.encode(copy, [], [replace(span, first=0, last=span.last - span.first)]).only_pseudo()
