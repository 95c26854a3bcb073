"""Spans as a tag for each word, and back."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from incremental_ner.text import Distribution, Span, Window
from incremental_ner.text.spans import without_overlaps

from ..capabilities import Candidates
from ..padding import padded_inputs, runs_within
from ..targets import CONFIDENT, Sample, Target
from ..tokens import FieldWordTokenizer, NativeWordTokenizer
from .joints import Joint, followers, joints, starts_a_block
from .paths import best_path
from .tags import OUTSIDE, TagSet

PIECE_WEIGHT = 5
Probabilities = np.ndarray
"""(words, rows), for one window."""


@dataclass(frozen=True)
class TaggerCodec:
    """A word's tag is that of its first token.

    before, after: the special tokens around a text.
    inherited: the types that came with the checkpoint.
    beginnings: the rows that cannot begin an entity, and for each the row that can.
    """

    tags: TagSet
    before: Sequence[int]
    after: Sequence[int]
    inherited: Collection[str] = ()
    beginnings: Mapping[int, int] = field(default_factory=dict)

    def input_ids(self, window: Window) -> list[int]:
        return [*self.before, *window.token_ids, *self.after]

    def first_tokens(self, window: Window) -> list[int]:
        return [len(self.before) + start for start in window.token_starts[:-1]]

    def word_tokenizer(self, tokenizer: Any) -> NativeWordTokenizer:
        return (FieldWordTokenizer if self.inherited else NativeWordTokenizer)(tokenizer)

    def batches(
        self, windows: Sequence[Window], pad_id: int, tokens: int
    ) -> Iterator[tuple[Sequence[Window], dict[str, np.ndarray]]]:
        """A few windows at a time, with their inputs. `first` and `last` place each word's tokens among all."""
        rows = [self.input_ids(window) for window in windows]
        for run in runs_within(list(map(len, rows)), tokens):
            inputs, some = padded_inputs(rows[run], pad_id), windows[run]
            starts = [window.token_starts for window in some]
            first, stop = (
                np.fromiter(chain(*(own[part] for own in starts)), int) for part in (slice(-1), slice(1, None))
            )
            row = np.repeat(np.arange(len(some)), [len(own) - 1 for own in starts])
            before = row * inputs["input_ids"].shape[1] + len(self.before)
            yield some, {**inputs, "first": before + first, "last": before + stop - 1}

    def encode(self, sample: Sample, *, separate: bool) -> Target:
        """A word is asked up to two questions, each a softmax over some of the rows. Each is a position.

        The teacher answers the first, on the `taught` types, and the annotation the second. Without `separate` they are
        one question. A type that is in neither is taught as absent only inside a gold entity or a sure one. At an
        `inserted` word, no type is annotated.
        """
        window, gold, pseudo, taught = sample.window, sample.gold, sample.pseudo, sample.taught
        spans = _flat(gold, pseudo)
        every, old = list(range(len(self.tags.names))), self.tags.rows_of(taught)
        marked, untaught = self.tags.rows_of(sample.annotated), self.tags.rows_of(set(self.tags.labels) - set(taught))
        tags, covering = [OUTSIDE] * len(window.tokens), dict[int, Span]()
        for span in spans:
            tags[span.first : span.last + 1] = self.tags.rows_along(span.label, span.last - span.first + 1)
            covering.update(dict.fromkeys(range(span.first, span.last + 1), span))
        golden = set(gold)
        first, second = [], []
        for word, tag in enumerate(tags):
            inside = covering.get(word)
            if inside in golden:
                first += [(word, OUTSIDE, old)] if separate and taught and tag not in old else []
                second.append((word, tag, every))
                continue
            sure = inside is not None and inside.score >= CONFIDENT
            others = untaught if sure else [OUTSIDE] if word in sample.inserted else marked
            if taught:
                first.append((word, tag, old if separate else sorted({*old, *others})))
            if len(others) > 1 and (separate or not taught):
                second.append((word, OUTSIDE, others))
        places = {word: position for position, (word, _, _) in enumerate(first)}
        if self.inherited and separate:  # A word's later pieces are few, and the checkpoint has yet to learn them.
            pieces = [joint is not Joint.FREE for joint in joints(window)]
            first += [question for question in first if pieces[question[0]]] * (PIECE_WEIGHT - 1)
        questions, tokens = [*first, *second], self.first_tokens(window)
        return Target(
            window,
            self.input_ids(window),
            [tag for _, tag, _ in questions],
            allowed=[rows for _, _, rows in questions],
            gold=[span for span in spans if span in golden],
            pseudo=[(s, range(places[s.first], places[s.last] + 1)) for s in spans if s not in golden],
            lost=[span for span in [*gold, *pseudo] if covering.get(span.first) != span],
            outputs=[tokens[word] for word, _, _ in questions],
            asked=dict.fromkeys(range(len(first)), old),
        )

    def spans(self, window: Window, probabilities: Probabilities) -> list[Span]:
        """An entity's score is that of its least likely word."""
        if not (path := best_path(probabilities, self.beginnings)).any():
            return []
        follows = self._follow(window, rows := path.tolist())
        spans: list[Span] = []
        open_label, previous = None, -1
        for word in np.logical_or(path, follows).nonzero()[0].tolist():
            open_label, previous, row = open_label if word == previous + 1 else None, word, rows[word]
            if follows[word]:
                if spans and spans[-1].last == word - 1:
                    spans[-1] = Span(spans[-1].first, word, spans[-1].label, spans[-1].score)
                continue
            role, label, score = self.tags.roles[row], self.tags.types[row], probabilities.item(word, row)
            parted = label in self.inherited and starts_a_block(window, word)
            if role in ("I", "E", "") and label == open_label and not parted:
                spans[-1] = Span(spans[-1].first, word, label, min(score, spans[-1].score))
            else:
                spans.append(Span(word, word, label, score))
            open_label = label if role in ("B", "I", "") else None
        return spans

    def candidates(self, window: Window, probabilities: Probabilities) -> Candidates:
        """A candidate is a word, with the pieces that go with it."""
        logits, table = np.log(probabilities.clip(min=1e-30), dtype=float), self.tags.rows_by_type
        firsts = [word for word, follows in enumerate(self._follow(window, logits.argmax(1).tolist())) if not follows]
        by_type = logits[firsts][:, table] - logits[firsts, OUTSIDE, None, None]
        roles = np.array(self.tags.roles)[table[np.arange(len(table)), by_type.argmax(2)]]
        continues = (roles != "B") & (roles != "S") & np.roll((roles != "E") & (roles != "S"), 1, 0)
        continues[0] = False
        spans = [Span(first, stop - 1, "") for first, stop in pairwise([*firsts, len(logits)])]
        return Candidates(spans, by_type.max(2), continues)

    def soft_labels(self, target: Target, probabilities: Probabilities) -> dict[int, Distribution]:
        """The teacher's answers. A word's later pieces are taught to continue it, as the stock pipeline needs."""
        follows = self._follow(target.window, best_path(probabilities, self.beginnings).tolist())
        words: list[list[float]] = []
        for own, follower in zip(probabilities.tolist(), follows, strict=True):
            words.append(self._continued(words[-1]) if follower else own)
        by_token = dict(zip(self.first_tokens(target.window), words, strict=True))
        soft: dict[int, Distribution] = {}
        for position, rows in target.asked.items():
            weights = {row: max(by_token[(target.outputs or [])[position]][row], 1e-30) for row in rows}
            total = sum(weights.values())
            soft[position] = {row: weight / total for row, weight in weights.items()}
        return soft

    def _follow(self, window: Window, rows: Sequence[int]) -> list[bool]:
        if not self.inherited:
            return [False] * len(rows)
        return followers(window, rows, set(self.tags.rows_of(self.inherited)))

    def _continued(self, word: Sequence[float]) -> list[float]:
        continued = [0.0] * len(word)
        for row, probability in enumerate(word):
            continued[self.tags.continuing(row)] += probability
        return continued


def by_window(words: Any, windows: Sequence[Window]) -> list[Any]:
    """An array or tensor with a row for each word, cut into each window's."""
    return [words[a:b] for a, b in pairwise(accumulate((len(window.tokens) for window in windows), initial=0))]


def _flat(gold: Sequence[Span], pseudo: Sequence[Span]) -> list[Span]:
    """Of spans that overlap, a gold one wins, and then the first and longest."""
    ordered = (sorted(spans, key=lambda s: (s.first, -s.last, s.label)) for spans in (gold, pseudo))
    return without_overlaps(span for spans in ordered for span in spans)
