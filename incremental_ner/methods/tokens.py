"""Token ids, word by word, so that no token straddles a word boundary."""

import json

from tokenizers import Tokenizer, pre_tokenizers
from transformers import PreTrainedTokenizerBase

from ..data.words import split_words
from ..errors import ModelError

MAX_WORD_TOKENS = 16


class WordTokenizer:
    """Tokenizes each word alone, with the space before it if it has one.

    A special token's spelling, such as `</s>`, is several words, and so stays ordinary text.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        if not tokenizer.is_fast:
            raise ModelError(f"{tokenizer.name_or_path} has no fast tokenizer. Save it with a tokenizer.json.")
        description = tokenizer.backend_tokenizer.to_str()
        self._backend = Tokenizer.from_str(description)
        self._backend.no_padding()
        self._backend.no_truncation()
        if "Metaspace" in json.dumps(json.loads(description)["pre_tokenizer"]):
            # SentencePiece would put a space before every word, also before the second half of "Oslo-based".
            self._backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
        self._unknown = tokenizer.pad_token_id if tokenizer.unk_token_id is None else tokenizer.unk_token_id

    def words(self, text: str, *, spaced: bool = True) -> tuple[list[tuple[int, int]], list[tuple[int, ...]]]:
        """Each word's offsets, and its 1 to `MAX_WORD_TOKENS` ids. `spaced` puts a space before the first word."""
        offsets = split_words(text)
        ends = [-1 if spaced else 0, *(end for _, end in offsets)]
        pieces = [" " * (start > before) + text[start:end] for (start, end), before in zip(offsets, ends, strict=False)]
        known = {piece: self._backend.encode(piece, add_special_tokens=False).ids for piece in set(pieces)}
        return offsets, [tuple(known[piece][:MAX_WORD_TOKENS] or [self._unknown]) for piece in pieces]

    def ids(self, text: str) -> tuple[int, ...]:
        """The ids of a piece of a prompt or a target, which has a leading space only if `text` has."""
        return tuple(token for word in self.words(text, spaced=False)[1] for token in word)
