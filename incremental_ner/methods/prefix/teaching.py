"""What a prefix's student is asked, and what its teacher answers."""

from collections.abc import Mapping
from dataclasses import replace

from ...data.spans import without_overlaps
from ...data.windows import Distribution
from ..base import Target
from ..decoding.margins import standing
from ..decoding.starts import corrected
from ..decoding.teaching import Answer, pseudo_distributions
from .codec import PrefixCodec


def asking(target: Target, codec: PrefixCodec) -> Target:
    """Where the end competes with the words of the text, the teacher has a say in every choice of an outer entity."""
    allowed = target.allowed or []
    return replace(target, asked={n: allowed[n] for n in _choices(target, codec)}) if codec.late_end else target


def soft_labels(
    target: Target, answer: Answer, codec: PrefixCodec, offsets: Mapping[str, float]
) -> dict[int, Distribution]:
    soft = pseudo_distributions(target, answer, end=codec.end)
    if not target.asked:
        return soft
    starts = codec.starts(target.window)
    outer = [span for span, _ in answer.spans if span.distributions]
    chances = starts.read(outer, [d for d in answer.decoded.distributions if codec.end in d][: len(outer) + 1])
    chances = corrected(chances, target, standing=standing(outer, offsets, end=codec.end), offsets=offsets)
    written = sorted([*target.gold, *(span for span, _ in target.pseudo)], key=lambda span: (span.first, -span.last))
    return {**soft, **starts.teach(target, without_overlaps(written), _choices(target, codec), chances)}


def _choices(target: Target, codec: PrefixCodec) -> list[int]:
    """The position of each outer mention's first token, and of the end."""
    return [position for position, allowed in enumerate(target.allowed or []) if codec.end in allowed]
