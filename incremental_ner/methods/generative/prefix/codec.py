"""Spans as bracketed text, and back."""

from collections.abc import Collection, Sequence
from typing import Any

from incremental_ner.text import Span, Window

from ...targets import Target
from ...tokens import Tokens, WordTokenizer
from ..decoding.writing import NOT_OFFERED, Decoded
from ..grammar import allowed_along
from ..teaching import Answer, Starts
from .grammar import BracketGrammar, Brackets
from .parsing import Mention, parsed


class PrefixCodec:
    """The input is the instruction, the type options and the text. The output is `(mention: type)` for each entity,
    followed by `[mention: type]` for each entity inside it; with `type_first`, `(type: mention)`.

    With `late_end` the output closes with a `(` that has no mention. The decoder then decides whether there is another
    entity at the position where it looks for one in the text. It does not go with `type_first`, whose opening would
    have to name a type.

    A mention is the source's own token ids, never decoded text, so letters that the vocabulary lacks do no harm.
    """

    def __init__(
        self, words: WordTokenizer, labels: Sequence[str], backbone: Any, options: Any, late_end: bool
    ) -> None:
        names, begin = _distinct_names(words, labels), [backbone.bos_token_id] if backbone.model_type == "bart" else []
        type_first = not late_end if options.type_first is None else options.type_first
        self.prompt = [*begin, *words.ids(options.instruction.replace("{types}", ", ".join(names)))]
        self.end, self.max_length = backbone.eos_token_id, getattr(backbone, "max_position_embeddings", None)
        self._around: dict[tuple[str, bool], tuple[Tokens, Tokens]] = {}
        self._brackets: dict[bool, dict[Tokens, dict[str, Tokens]]] = {False: {}, True: {}}
        for inner, (left, right) in ((False, "()"), (True, "[]")):
            for label, name in zip(labels, names, strict=True):
                around = (f" {left} {name}:", right) if type_first else (f" {left}", f": {name}{right}")
                opening, closing = self._around[label, inner] = words.ids(around[0]), words.ids(around[1])
                self._brackets[inner].setdefault(opening, {})[label] = closing
        self.late_end = late_end and not type_first and bool(labels)
        self._ending = [*words.ids(" ("), self.end] if self.late_end else [self.end]

    def input_ids(self, window: Window) -> list[int]:
        return [*self.prompt, *window.token_ids, self.end]

    def levels(self, *, nested: bool) -> Sequence[Brackets]:
        """The outer brackets, and the inner ones if they are allowed."""
        return [*self._brackets.values()][: 1 + nested]

    def grammar(self, window: Window, *, nested: bool = False) -> BracketGrammar:
        outer, inner = self._brackets.values()
        return BracketGrammar(window, outer, inner if nested else {}, self.end, self.late_end)

    def encode(
        self, window: Window, gold: Sequence[Span], pseudo: Sequence[Span] = (), *, nested: bool = False
    ) -> Target:
        """All spans from left to right. Of clashing ones the first, and then the longest, is written.

        A span that would read back at an earlier copy of its words is still taught, but is counted as lost.
        """
        symbols: list[int] = []
        written: list[tuple[Span, range]] = []
        for span in sorted([*gold, *pseudo], key=lambda span: (span.first, -span.last, span.label)):
            around = [other for other, _ in written if other.last >= span.first]
            opening, closing = self._around[span.label, bool(around)]
            mention = window.token_ids[window.token_starts[span.first] : window.token_starts[span.last + 1]]
            positions = range(len(symbols), len(symbols) + len(opening) + len(mention) + len(closing))
            fits = self.max_length is None or positions.stop + len(self._ending) <= self.max_length
            if fits and not any(span.clashes_with(other, nested=nested) for other in around):
                symbols += [*opening, *mention, *closing]
                written.append((span, positions))
        symbols += self._ending
        allowed = allowed_along(self.grammar(window, nested=nested), symbols)
        read_back = {Span(*mention[:3]) for mention in self._parsed(window, symbols, nested=nested)}
        return Target(
            window,
            self.input_ids(window),
            symbols,
            allowed=allowed,
            gold=[span for span, _ in written if span not in pseudo],
            pseudo=[(span, positions) for span, positions in written if span in pseudo],
            lost=[span for span in [*gold, *pseudo] if Span(span.first, span.last, span.label) not in read_back],
        )

    def starts(self, window: Window) -> Starts:
        symbols = [word[0] for word in window.tokens]

        def open_words(offered: Collection[int], after: Span | None) -> list[int]:
            return [word for word in range(after.last + 1 if after else 0, len(symbols)) if symbols[word] in offered]

        return Starts(symbols, self.end, open_words)

    def answer(self, window: Window, decoded: Decoded, *, nested: bool = False) -> Answer:
        """Each span keeps the probabilities of the end and of its own symbol, where the two competed."""
        symbols, chances, endings = decoded.symbols, decoded.chances, decoded.endings
        spans, positions = [], range(0)
        for first, last, label, stop, _ in self._parsed(window, symbols, nested=nested):
            positions = range(positions.stop, stop)
            contests = [{symbols[n]: chances[n], self.end: endings[n]} for n in positions if endings[n] != NOT_OFFERED]
            spans.append((Span(first, last, label, decoded.confidence(positions), tuple(contests)), positions))
        return Answer(decoded, spans)

    def _parsed(self, window: Window, symbols: Sequence[int], *, nested: bool) -> list[Mention]:
        length = len(symbols) - len(self._ending) * (symbols[-1] == self.end)
        return parsed(window, symbols, self.levels(nested=nested), length)


def _distinct_names(words: WordTokenizer, labels: Sequence[str]) -> list[str]:
    """Each type's name, with a number added where its tokens would be those of an earlier type."""
    names: dict[Tokens, str] = {}
    for number, label in enumerate(labels, start=1):
        name = label
        while words.ids(f" {name}") in names:
            name += f" {number}"
        names[words.ids(f" {name}")] = name
    return list(names.values())
