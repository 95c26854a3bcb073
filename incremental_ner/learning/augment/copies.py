"""Samples made of a step's own words: copies without their mentions, lists, and lone items of lists.

Data for a new type has it in nearly every sentence, from which a generator learns to find one in any sentence. Having
seen two or three names in a sentence, it also stops after two or three, and takes a list for one long name.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from incremental_ner.methods.base import Method
from incremental_ner.methods.targets import Sample
from incremental_ner.methods.tokens import Tokens
from incremental_ner.text import Span, Window


def negative_copies(samples: Sequence[Sample], *, share: float, seed: int) -> Iterator[Sample]:
    """Copies, without the words of any gold span, of a `share` of the samples that have one."""
    candidates = [number for number, sample in enumerate(samples) if sample.gold]
    for number in sorted(random.Random(seed).sample(candidates, round(share * len(candidates)))):
        sample = samples[number]
        cut = {word for span in sample.gold for first, last in span.pieces for word in range(first, last + 1)}
        if kept := [word for word in range(len(sample.window.offsets)) if word not in cut]:
            yield replace(sample, window=sample.window.keeping(kept), gold=(), origin="negative")


SEPARATORS = (",", ",", ",", ";", " and")
LIST_TOKENS = 40


@dataclass(frozen=True)
class _Mention:
    """The words of an outer entity, and it and the entities inside it, counted from its first word."""

    words: Sequence[Tokens]
    spans: Sequence[Span]


def list_copies(samples: Sequence[Sample], student: Method, *, share: float, seed: int) -> Iterator[Sample]:
    """For a `share` of the step's own samples that have a mention, a list of mentions of its type.

    Half of the lists stand between the words that came before and after that window's mentions. With each
    come one mention alone, and a few words alone that are none.
    """
    chance, own = random.Random(seed), [sample for sample in samples if not sample.rehearsed]
    separators = [student.reader.words.ids(separator) for separator in SEPARATORS]
    spans = [[*sample.gold, *sample.pseudo] for sample in own]
    mentions = [list(_mentions(sample.window, found)) for sample, found in zip(own, spans, strict=True)]

    def sample_of(words: Sequence[Tokens], gold: Sequence[Span]) -> Sample:
        """The teacher keeps its say: a name that it doubted is among the words that are no mention."""
        window = Window(0, tuple((n, n + 1) for n in range(len(words))), tuple(words), owned=range(0))
        return Sample(window, gold, annotated=own[number].annotated, taught=own[number].taught, origin="list")

    by_label: dict[str, list[_Mention]] = {}
    for mention in (mention for found in mentions for mention in found):
        by_label.setdefault(mention.spans[0].label, []).append(mention)
    candidates = [number for number, found in enumerate(mentions) if found]
    for number in sorted(chance.sample(candidates, round(share * len(candidates)))):
        window, pool = own[number].window, by_label[chance.choice(mentions[number]).spans[0].label]
        before = window.tokens[: min(span.first for span in spans[number])][-6:]
        after = window.tokens[max(span.last for span in spans[number]) + 1 :][:4]
        words, after = (list(before), after) if chance.random() < 0.5 else ([], ())
        separator, listed = chance.choice(separators), list[Span]()
        room = min(student.reader.longest_window, LIST_TOKENS) * chance.uniform(0.3, 1)
        room -= sum(map(len, [*words, *after]))
        while (room := room - len(separator) - sum(map(len, (mention := chance.choice(pool)).words))) >= 0:
            words += [separator] * bool(listed)
            listed += [Span(span.first + len(words), span.last + len(words), span.label) for span in mention.spans]
            words += mention.words
        if listed:
            yield sample_of([*words, *after], listed)
        alone = chance.choice(mentions[number])
        tail = chance.choice([[], [separators[0]]])
        yield sample_of([*alone.words, *tail], alone.spans)
        taken = {word for span in spans[number] for word in range(span.first, span.last + 1)}
        if free := [word for word in range(len(window.tokens)) if word not in taken]:
            first = chance.choice(free)
            stop = min([first + chance.randint(1, 3), *(word for word in taken if word > first)])
            yield sample_of([*window.tokens[first:stop], *tail], [])


def _mentions(window: Window, spans: Sequence[Span]) -> Iterator[_Mention]:
    whole = sorted((span for span in spans if not span.fragments), key=lambda span: (span.first, -span.last))
    for outer in whole:
        touching = [span for span in spans if span.first <= outer.last and outer.first <= span.last]
        if all(not span.fragments and outer.covers(span) for span in touching):
            inside = [Span(s.first - outer.first, s.last - outer.first, s.label) for s in whole if s in touching]
            yield _Mention(window.tokens[outer.first : outer.last + 1], inside)
