"""Token ids, word by word, so that no token straddles a word boundary."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise

from tokenizers import Tokenizer, pre_tokenizers
from transformers import PreTrainedTokenizerBase

from incremental_ner.text.sentences import field_starts
from incremental_ner.text.words import as_read, split_words

MAX_WORD_TOKENS = 16


class WordTokenizer:
    """Tokenizes each word alone, with the space before it if it has one.

    A special token's spelling, such as `</s>`, is several words, and so stays ordinary text.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        description = tokenizer.backend_tokenizer.to_str()
        self._backend = Tokenizer.from_str(description)
        self._backend.no_padding()
        self._backend.no_truncation()
        if "Metaspace" in json.dumps(json.loads(description)["pre_tokenizer"]):
            # SentencePiece would put a space before every word, also before the second half of "Oslo-based".
            self._backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
        if isinstance(self._backend.pre_tokenizer, pre_tokenizers.ByteLevel):
            self._backend.pre_tokenizer.add_prefix_space = False
        self._unknown = tokenizer.pad_token_id if tokenizer.unk_token_id is None else tokenizer.unk_token_id

    def words(self, text: str, *, spaced: bool = True) -> tuple[list[tuple[int, int]], list[tuple[int, ...]]]:
        """Each word's offsets, and its 1 to `MAX_WORD_TOKENS` ids. `spaced` puts a space before the first word."""
        offsets = split_words(text)
        ends = [-1 if spaced else 0, *(end for _, end in offsets)]
        pieces = [" " * (a > before) + as_read(text[a:b]) for (a, b), before in zip(offsets, ends, strict=False)]
        known = {piece: self._backend.encode(piece, add_special_tokens=False).ids for piece in set(pieces)}
        return offsets, [tuple(known[piece][:MAX_WORD_TOKENS] or [self._unknown]) for piece in pieces]

    def ids(self, text: str) -> tuple[int, ...]:
        """The ids of a piece of a prompt or a target, which has a leading space only if `text` has."""
        return tuple(token for word in self.words(text, spaced=False)[1] for token in word)


class NativeWordTokenizer(WordTokenizer):
    """Keeps the tokenizer's own tokens for words that touch, such as `A380`, unless one of them straddles two words.

    A checkpoint has learned from those tokens, and the stock pipeline will give them to an exported model.
    """

    def words(self, text: str, *, spaced: bool = True) -> tuple[list[tuple[int, int]], list[tuple[int, ...]]]:
        offsets, tokens = super().words(text, spaced=spaced)
        apart = [n for n in range(len(offsets)) if not n or offsets[n - 1][1] != offsets[n][0]]
        for first, stop in pairwise([*apart, len(offsets)]):
            if stop - first > 1:
                pieces = [as_read(text[start:end]) for start, end in offsets[first:stop]]
                pieces[0] = " " * (spaced or offsets[first][0] > 0) + pieces[0]
                tokens[first:stop] = self._together(pieces) or tokens[first:stop]
        return offsets, tokens

    def _together(self, pieces: Sequence[str]) -> list[tuple[int, ...]] | None:
        encoding = self._backend.encode("".join(pieces), add_special_tokens=False)
        ends, words = list(accumulate(map(len, pieces))), [list[int]() for _ in pieces]
        for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            word = bisect_left(ends, end)
            if word and start < ends[word - 1]:
                return None
            words[word].append(token)
        return [tuple(word[:MAX_WORD_TOKENS]) for word in words] if all(words) else None


class FieldWordTokenizer(NativeWordTokenizer):
    """Shows a comma where only layout parts two names, as in a table or a list.

    A checkpoint has learned from sentences, and its tokens keep no trace of a tab or a line break.
    """

    def words(self, text: str, *, spaced: bool = True) -> tuple[list[tuple[int, int]], list[tuple[int, ...]]]:
        offsets, tokens = super().words(text, spaced=spaced)
        for word in field_starts(text, offsets):
            if text[offsets[word - 1][0]].isalnum():
                tokens[word - 1] += self._comma
        return offsets, tokens

    @cached_property
    def _comma(self) -> tuple[int, ...]:
        return self.ids(",")
