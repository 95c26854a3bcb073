"""What a generator teaches its student: its own distributions, moved to their places in the student's target.

A teacher's end symbol means only that no more of the old types come. The student goes on to the new ones from there.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from incremental_ner.text import Distribution, Span

from ..targets import Target
from .decoding.distributions import Decoded

NEGLIGIBLE = 1e-4


@dataclass(frozen=True)
class Answer:
    """A teacher's output for one window, and each span in it with its positions, before calibration drops any."""

    decoded: Decoded
    spans: Sequence[tuple[Span, range]]


def pseudo_distributions(
    target: Target, answer: Answer, *, end: int, then: int | None = None
) -> dict[int, Distribution]:
    """The distributions of the teacher's one-off prediction, at the positions of its spans in `target`.

    then: the symbol that follows those spans in the target, and so gets the end symbol's probability; `IGNORE` drops
        it. With None, a position where the end competes is taught as it stands.

    A span that the teacher wrote in other symbols is taught as it stands too.
    """
    written = {(span.pieces, span.label): positions for span, positions in answer.spans}
    soft: dict[int, Distribution] = {}
    for span, positions in target.pseudo:
        own = written.get((span.pieces, span.label), range(0))
        soft.update({position: {target.labels[position]: 1.0} for position in positions})
        if [answer.decoded.symbols[n] for n in own] != [target.labels[n] for n in positions]:
            continue
        for position, distribution in zip(positions, answer.decoded.distributions[own.start : own.stop], strict=True):
            weights = dict(distribution)
            if end in weights:
                if then is None:
                    continue
                ending = weights.pop(end)
                weights[then] = weights.get(then, 0.0) + ending
            soft[position] = among(weights, (target.allowed or [])[position]) or soft[position]
    return soft


def among(weights: Distribution, allowed: Collection[int]) -> Distribution:
    """The distribution over the `allowed` symbols, without the negligible ones. Empty if none has any weight."""
    kept = {symbol: weights[symbol] for symbol in allowed if weights.get(symbol, 0.0) > 0}
    least = NEGLIGIBLE * sum(kept.values())
    total = sum(weight for weight in kept.values() if weight >= least)
    return {symbol: weight / total for symbol, weight in kept.items() if weight >= least}
