"""What a prefix's student is asked, and what its teacher answers."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from incremental_ner.text import Distribution, Span
from incremental_ner.text.spans import without_overlaps

from ...targets import Target
from ..teaching import Answer, corrected, pseudo_distributions
from .codec import PrefixCodec


def asking(target: Target, taught: Collection[str], codec: PrefixCodec) -> Target:
    """Where the end competes with the words of the text, the teacher has a say in every choice of an outer entity.

    A mention that itself reads like the output has further choices inside it. Such a target is taught as it stands.
    """
    allowed, choices = target.allowed or [], _choices(target, codec)
    if not taught or not codec.late_end or len(choices) != len(_outer_spans(target)) + 1:
        return target
    return replace(target, asked={position: allowed[position] for position in choices}, taught=taught)


def soft_labels(
    target: Target, answer: Answer, codec: PrefixCodec, offsets: Mapping[str, float]
) -> dict[int, Distribution]:
    soft = pseudo_distributions(target, answer, end=codec.end)
    if not target.asked:
        return soft
    distributions, starts = answer.decoded.distributions, codec.starts(target.window)
    ending = [position for position, distribution in enumerate(distributions) if codec.end in distribution]
    outer = [(span, positions) for span, positions in answer.spans if span.distributions]
    firsts = [next(position for position in ending if position in positions) for _, positions in outer]
    chances = starts.read([span for span, _ in outer], [distributions[n] for n in [*firsts, ending[-1]]])
    choices = starts.teach(target, _outer_spans(target), _choices(target, codec), corrected(chances, target, offsets))
    return {**soft, **choices}


def _outer_spans(target: Target) -> list[Span]:
    return without_overlaps(sorted(target.spans, key=lambda span: (span.first, -span.last)))


def _choices(target: Target, codec: PrefixCodec) -> list[int]:
    """The position of each outer mention's first token, and of the end."""
    return [position for position, allowed in enumerate(target.allowed or []) if codec.end in allowed]
