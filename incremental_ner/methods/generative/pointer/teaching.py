"""What a pointer's student is asked, and what its teacher answers."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from incremental_ner.text import Distribution

from ...targets import Target
from ..teaching import Answer, among, corrected, pseudo_distributions
from .codec import PointerCodec
from .config import END, JOIN, PointerBartConfig


def asking(target: Target, taught: Collection[str], config: PointerBartConfig) -> Target:
    """From left to right, the teacher has a say in every choice of a next entity.

    In GenCNER's order the gold triplets are one-hot (eq. 11), which leaves it the end of a target that has none.
    """
    if not taught or (target.gold and not config.is_ordered):
        return target
    allowed, positions = target.allowed or [], _choices(target) if config.is_ordered else [len(target.labels) - 1]
    return replace(target, asked={position: allowed[position] for position in positions}, taught=taught)


def without_earlier_starts(target: Target) -> Target:
    """For rehearsed text from left to right: an entity of a new type may stand before any of the teacher's."""
    allowed = list(target.allowed or [])
    for _, (first, *_) in target.pseudo:
        allowed[first] = [END, *(symbol for symbol in allowed[first] if symbol >= target.labels[first])]
    return replace(target, allowed=allowed)


def soft_labels(target: Target, answer: Answer, config: PointerBartConfig) -> dict[int, Distribution]:
    """The distributions are those of the one-off prediction, as in the paper: pruning does not rescore what follows."""
    if config.is_ordered:
        return {**pseudo_distributions(target, answer, end=END), **_next_entities(target, answer, config)}
    then = target.labels[max((positions.stop for _, positions in target.pseudo), default=0)]
    endings = {position: among(answer.decoded.distributions[-1], asked) for position, asked in target.asked.items()}
    return {**pseudo_distributions(target, answer, end=END, then=then), **endings}


def _next_entities(target: Target, answer: Answer, config: PointerBartConfig) -> Mapping[int, Distribution]:
    codec = PointerCodec(config, target.window)
    found, distributions = [span for span, _ in answer.spans], answer.decoded.distributions
    choices = [*(distributions[positions.start] for _, positions in answer.spans), distributions[-1]]
    chances = corrected(codec.starts.read(found, choices), target, config.type_offsets or {})
    written = codec.in_order(target.gold, [span for span, _ in target.pseudo])
    return codec.starts.teach(target, written, _choices(target), chances)


def _choices(target: Target) -> list[int]:
    """The position of each entity's first symbol, and of the end."""
    pairs = zip(target.labels, target.allowed or [], strict=True)
    return [position for position, (label, allowed) in enumerate(pairs) if END in allowed and label != JOIN]
