"""Token ids, word by word, so that no token straddles a word boundary."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import accumulate, pairwise
from typing import Any

from tokenizers import Tokenizer, pre_tokenizers

from incremental_ner.text.sentences import field_starts
from incremental_ner.text.words import as_read, is_unspaced, split_words

MAX_WORD_TOKENS = 16
Tokens = tuple[int, ...]
Words = tuple[list[tuple[int, int]], list[Tokens]]

_remembered: ContextVar[dict[object, Any]] = ContextVar("words")


@contextmanager
def tokenizing_once() -> Iterator[None]:
    """Within it each text and word is tokenized once, for a step's teacher and student alike. None is kept after."""
    outer = _remembered.set(_remembered.get({}))
    try:
        yield
    finally:
        _remembered.reset(outer)


class WordTokenizer:
    """Tokenizes each word alone, with the space before it if it has one.

    A special token's spelling, such as `</s>`, is several words, and so stays ordinary text.
    """

    def __init__(self, tokenizer: Any) -> None:
        description = tokenizer.backend_tokenizer.to_str()
        self._backend, parts = Tokenizer.from_str(description), json.loads(description)
        self._backend.no_padding()
        self._backend.no_truncation()
        if "Metaspace" in json.dumps(parts["pre_tokenizer"]):
            # SentencePiece would put a space before every word, also before the second half of "Oslo-based".
            self._backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
        if isinstance(self._backend.pre_tokenizer, pre_tokenizers.ByteLevel):
            self._backend.pre_tokenizer.add_prefix_space = False
        self._unknown = tokenizer.pad_token_id if tokenizer.unk_token_id is None else tokenizer.unk_token_id
        self._spaces_start = tokenizer.tokenize("a") == tokenizer.tokenize(" a")
        self._kind = type(self), hash(json.dumps([parts["normalizer"], parts["model"]["vocab"]]))

    def words(self, text: str) -> Words:
        """Each word's offsets, and its 1 to `MAX_WORD_TOKENS` ids."""
        known = _remembered.get({})
        if (key := (self._kind, text)) not in known:
            known[key] = self._cut(text, spaced=True)
        return known[key]

    def ids(self, text: str) -> Tokens:
        """The ids of a piece of a prompt or a target, which has a leading space only if `text` has."""
        return tuple(token for word in self._cut(text, spaced=False)[1] for token in word)

    def _cut(self, text: str, *, spaced: bool) -> Words:
        """`spaced` puts a space before the first word."""
        offsets = split_words(text)
        ends = [-1 if spaced else 0, *(end for _, end in offsets)]
        pieces = [" " * (a > before) + text[a:b] for (a, b), before in zip(offsets, ends, strict=False)]
        known = _remembered.get({}).setdefault(self._kind, {})
        for piece in set(pieces).difference(known):
            ids = self._backend.encode(as_read(piece), add_special_tokens=False).ids
            known[piece] = tuple(ids[:MAX_WORD_TOKENS] or [self._unknown])
        return offsets, [known[piece] for piece in pieces]


class NativeWordTokenizer(WordTokenizer):
    """Keeps the tokenizer's own tokens, at a text's start and for words that touch, such as `A380`.

    A checkpoint has learned from those tokens, and the stock pipeline will give them to an exported model. In a script
    without spaces, characters that share a token become one word. Other words that share one are tokenized alone.
    """

    def _cut(self, text: str, *, spaced: bool) -> Words:
        spaced = spaced and self._spaces_start
        offsets, tokens = super()._cut(text, spaced=spaced)
        words = dict(enumerate(zip(offsets, tokens, strict=True)))
        apart = [n for n in range(len(offsets)) if not n or offsets[n - 1][1] != offsets[n][0]]
        for begin, stop in (run for run in pairwise([*apart, len(offsets)]) if run[1] - run[0] > 1):
            pieces = [as_read(text[start:end]) for start, end in offsets[begin:stop]]
            for first, last, ids in self._together(pieces, spaced=spaced or offsets[begin][0] > 0):
                if first == last or any(map(is_unspaced, pieces[first : last + 1])):
                    words[begin + first] = (offsets[begin + first][0], offsets[begin + last][1]), ids[:MAX_WORD_TOKENS]
                    for joined in range(first + 1, last + 1):
                        del words[begin + joined]
        return [place for place, _ in words.values()], [ids for _, ids in words.values()]

    def _together(self, pieces: Sequence[str], *, spaced: bool) -> list[tuple[int, int, Tokens]]:
        """The first and last of each group of pieces that share tokens, and those tokens."""
        encoding = self._backend.encode(" " * spaced + "".join(pieces), add_special_tokens=False)
        ends, groups = list(accumulate(map(len, pieces), initial=int(spaced)))[1:], list[tuple[int, int, Tokens]]()
        for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            last = bisect_left(ends, end)
            first, ids = min(bisect_right(ends, start), last), Tokens()
            if groups and first <= groups[-1][1]:
                first, _, ids = groups.pop()
            groups.append((first, last, (*ids[:MAX_WORD_TOKENS], token)))
        return groups


class FieldWordTokenizer(NativeWordTokenizer):
    """Shows a comma where only layout parts two names, as in a table or a list.

    A checkpoint has learned from sentences, and its tokens keep no trace of a tab or a line break.
    """

    def _cut(self, text: str, *, spaced: bool) -> Words:
        offsets, tokens = super()._cut(text, spaced=spaced)
        for word in field_starts(text, offsets):
            if text[offsets[word - 1][0]].isalnum():
                tokens[word - 1] += self.ids(",")
        return offsets, tokens
