"""How much text a model reads at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from incremental_ner.text import Window
from incremental_ner.text.sentences import list_item_starts, sentence_starts
from incremental_ner.text.windows import cut_windows

from .tokens import WordTokenizer, tokenizing_once

MIN_WINDOW_TOKENS = 32
MAX_PASSAGE_TOKENS = 64


@dataclass(frozen=True)
class WindowLimits:
    """How much text a model has learned to read at once, in tokens.

    A generator stops after about as many entities as its training texts had, so it must be given texts like those.

    passage: whole sentences are put together up to this length. With 0, as after learning from sentences, each is read
        alone.
    window: a longer sentence is read in overlapping windows of this length.
    multiline: whether it has seen texts of several lines. If not, each line of a list is read alone.
    """

    passage: int
    window: int
    multiline: bool = False


class Reader:
    """Cuts texts into windows of at most `budget` tokens. Unless it is `fixed`, a step's texts can narrow them."""

    def __init__(self, words: WordTokenizer, budget: int, *, fixed: bool = False) -> None:
        self.words, self.budget, self._fixed = words, budget, fixed
        self.limits: WindowLimits | None = None

    @property
    def longest_window(self) -> int:
        return self.budget if self.limits is None else min(self.budget, self.limits.window)

    @tokenizing_once()
    def windows(self, texts: Sequence[str]) -> list[Window]:
        windows, limits = [], self.limits
        for number, text in enumerate(texts):
            offsets, tokens = self.words.words(text)
            cuts: dict[str, Any] = {}
            if limits is not None:
                breaks = list_item_starts(text, offsets, lines=not limits.multiline)
                cuts = {"sentences": sentence_starts(text, offsets), "passage": limits.passage, "breaks": breaks}
            windows += cut_windows(number, offsets, tokens, budget=self.longest_window, text=text, **cuts)
        return windows

    def keep_to(self, limits: WindowLimits | None) -> None:
        self.limits = limits

    def limits_after(self, texts: Sequence[str]) -> WindowLimits | None:
        """With a step that learns from `texts`: passages short enough, and windows long enough, for every step's."""
        if self._fixed:
            return None
        whole, sentences = [], []
        for text in texts:
            offsets, tokens = self.words.words(text)
            edges = pairwise([0, *sentence_starts(text, offsets), len(tokens)])
            sentences += [sum(map(len, tokens[first:stop])) for first, stop in edges]
            whole.append(sum(map(len, tokens)))
        usual = min(_quantile(whole, 0.9), MAX_PASSAGE_TOKENS)
        passage = usual if len(sentences) >= 1.5 * len(texts) else 0
        window = max(_quantile(sentences, 0.99), usual, MIN_WINDOW_TOKENS)
        multiline = 20 * sum("\n" in text.strip() for text in texts) > len(texts)
        earlier = self.limits or WindowLimits(passage, window)
        return WindowLimits(min(passage, earlier.passage), max(window, earlier.window), multiline or earlier.multiline)


def _quantile(lengths: Sequence[int], share: float) -> int:
    return sorted(lengths)[int(share * len(lengths))]
