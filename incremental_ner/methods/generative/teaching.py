"""What a generator teaches its student: its own distributions, moved to their places in the student's target.

A teacher's end symbol means only that no more of the old types come. The student goes on to the new ones from there.

The probability of a start is shared among all the entities that could come next. So it is first turned into the chance
that an entity starts at that word, given that none has since the last. Those chances hold wherever the student's gold
entities come in between, and they keep the teacher's doubt: a word that it nearly took is not taught as no entity.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import exp

from incremental_ner.text import Distribution, Span

from ..targets import CONFIDENT, Target
from .decoding.writing import Decoded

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


OpenWords = Callable[[Collection[int], Span | None], Sequence[int]]
"""The words, in order, that these symbols could start after this span."""


@dataclass(frozen=True)
class Start:
    """chance: that an entity starts at `word`, if the output gets there. span: what the teacher wrote there."""

    word: int
    chance: float
    span: Span | None = None


@dataclass(frozen=True)
class Starts:
    """One window's words as the symbols that start an entity there. Several words may have one symbol."""

    symbols: Sequence[int]
    end: int
    open_words: OpenWords

    def read(self, spans: Sequence[Span], choices: Sequence[Distribution]) -> list[Start]:
        """The teacher's chances. `choices` has the distribution before each of its `spans`, and that of its end."""
        offered = [self.open_words(choice, span) for choice, span in zip(choices, [None, *spans], strict=False)]
        starts = []
        for number, (choice, words) in enumerate(zip(choices, offered, strict=True)):
            span = spans[number] if number < len(spans) else None
            meant = {self.symbols[word]: word for word in [*reversed(words), *([span.first] if span else [])]}
            shares = [choice[self.symbols[word]] if meant[self.symbols[word]] == word else 0.0 for word in words]
            remaining = list(accumulate(reversed(shares), initial=choice[self.end]))[:0:-1]
            asked_again = set(offered[number + 1]) if number + 1 < len(offered) else set()
            for word, share, total in zip(words, shares, remaining, strict=True):
                if span is not None and word > span.first and word in asked_again:
                    break
                starts.append(Start(word, share and share / total, span if span and word == span.first else None))
        return starts

    def teach(
        self, target: Target, spans: Sequence[Span], positions: Sequence[int], starts: Sequence[Start]
    ) -> dict[int, Distribution]:
        """The distributions at the `asked` ones of `positions`, where `target` chooses each of `spans` and its end.

        The teacher's chances follow each other up to the next gold entity, or else the end, which gets what is left.
        """
        pseudo = {_key(span) for span, _ in target.pseudo}
        places = {_key(s.span): number for number, s in enumerate(starts) if s.span and _key(s.span) in pseudo}
        soft, passed = {}, 0
        for number, position in enumerate(positions):
            previous = spans[number - 1] if number else None
            if previous is not None and _key(previous) in places:
                passed = places[_key(previous)] + 1
            if position not in target.asked:
                continue
            certain = next((span for span in spans[number:] if _key(span) not in places), None)
            words = set(self.open_words(target.asked[position], previous))
            weights, left = defaultdict[int, float](float), 1.0
            for start in starts[passed:]:
                if start.word in words and (certain is None or start.word < certain.first):
                    weights[self.symbols[start.word]] += left * start.chance
                    left *= 1 - start.chance
            weights[self.end if certain is None else self.symbols[certain.first]] += left
            soft[position] = among(weights, target.asked[position])
        return soft


def corrected(starts: Sequence[Start], target: Target, offsets: Mapping[str, float]) -> list[Start]:
    """The chances to teach. A span that is in the target is taught as sure, and one that gold refutes as absent.

    A student never fits its teacher exactly. Taught at barely even odds, an entity would be lost in one of the next
    steps, and for good. Any other span keeps its odds, lowered by the offset that calibration gave its type.
    """
    pseudo = {_key(span) for span, _ in target.pseudo}

    def chance(start: Start, span: Span) -> float:
        if _key(span) in pseudo:
            return max(start.chance, CONFIDENT)
        if span.label not in target.taught or any(span.overlaps(gold) for gold in target.gold):
            return 0.0
        weight = start.chance * exp(offsets.get(span.label, 0.0))
        return weight / (weight + 1 - start.chance)

    return [start if start.span is None else replace(start, chance=chance(start, start.span)) for start in starts]


def _key(span: Span) -> tuple[tuple[tuple[int, int], ...], str]:
    return span.pieces, span.label
