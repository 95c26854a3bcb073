"""Made-up text as fully annotated text.

A name that was put in, and that the teacher passes over, may be of a new type. A target from left to right would teach
that it is not, so it is cut out. What is left can be taught with all types listed, as the model will meet them in use.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from incremental_ner.text import Span, Window


def without_unlabelled_names(
    window: Window, gold: Sequence[Span], pseudo: Sequence[Span], inserted: Collection[int]
) -> tuple[Window, list[Span], list[Span]]:
    """The window less those `inserted` words that are in no span, and the spans at their new places."""
    labelled = {word for span in [*gold, *pseudo] for word in range(span.first, span.last + 1)}
    kept = [word for word in range(len(window.offsets)) if word in labelled or word not in inserted]
    place = {word: number for number, word in enumerate(kept)}

    def moved(spans: Sequence[Span]) -> list[Span]:
        return [replace(span, first=place[span.first], last=place[span.last]) for span in spans]

    return window.keeping(kept), moved(gold), moved(pseudo)
