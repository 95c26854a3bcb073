"""Rehearsal for a method whose input lists the types, and whose target cannot leave a word open."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from incremental_ner.text import Span

from ...targets import CONFIDENT, Sample

ENOUGH_MENTIONS = 30
ENOUGH_SHARE = 0.25
WORDS_AFTER = 8


def scarce_types(samples: Sequence[Sample]) -> set[str]:
    """The old types with under `ENOUGH_MENTIONS`, or under `ENOUGH_SHARE` of the commonest gold type's mentions."""
    real = [sample for sample in samples if sample.origin not in ("made-up", "background")]
    gold = Counter(span.label for sample in real for span in sample.gold)
    mentions = gold + Counter(span.label for sample in real for span in sample.pseudo)
    enough = max(ENOUGH_MENTIONS, ENOUGH_SHARE * max(gold.values(), default=0))
    return {label for sample in samples for label in sample.taught if mentions[label] < enough}


def without_needless_names(samples: Sequence[Sample]) -> list[Sample]:
    """Made-up text keeps a type's recall at the price of its precision, which is worth paying only for a scarce one."""
    scarce = scarce_types(samples)
    return [s for s in samples if s.origin != "made-up" or any(span.label in scarce for span in s.pseudo)]


def without_unlabelled_names(sample: Sample) -> Sample:
    """A made-up name that the teacher passes over may be of a new type. The target would deny that, so it is cut."""
    labelled = {word for span in [*sample.gold, *sample.pseudo] for word in range(span.first, span.last + 1)}
    kept = [word for word in range(len(sample.window.offsets)) if word in labelled or word not in sample.inserted]
    place = {word: number for number, word in enumerate(kept)}

    def moved(spans: Sequence[Span]) -> list[Span]:
        return [replace(span, first=place[span.first], last=place[span.last]) for span in spans]

    return replace(sample, window=sample.window.keeping(kept), gold=moved(sample.gold), pseudo=moved(sample.pseudo))


def excerpts(samples: Sequence[Sample]) -> Iterator[Sample]:
    """For each confident outer pseudo-label in rehearsed text, its window from there on, with all types listed.

    Rehearsed text lists only the old types, so it never shows that a name is a person and not a dish. Listing the new
    ones there would teach that they are absent before the name. An excerpt has nothing before it.
    """
    for sample in (sample for sample in samples if sample.origin == "rehearsal"):
        for span in sorted(sample.pseudo, key=lambda span: span.first):
            if span.score >= CONFIDENT and not any(other is not span and other.covers(span) for other in sample.pseudo):
                words = range(len(sample.window.offsets))[span.first : span.last + 1 + WORDS_AFTER]
                window = sample.window.keeping(words)
                yield Sample(window, pseudo=[replace(span, first=0, last=span.last - span.first)], origin="excerpt")
