"""Word boundaries: the only places where an entity can start or end, in learning and in prediction alike."""

from collections.abc import Sequence

import regex

from incremental_ner.core import Entity

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[\p{{L}}--[{UNSPACED}]]"
_FLAG = r"\p{Regional_Indicator}{1,2}\p{Grapheme_Extend}*"  # \X would count back to the start of a run of flags.
_HIDDEN = "\xad\u2060"  # A soft hyphen and a word joiner only tell a typesetter where a line may break.
_WITHOUT_HIDDEN = str.maketrans("", "", _HIDDEN)
_LETTERS = rf"{_LETTER}[{_LETTER}\p{{M}}]*"
_WORD = regex.compile(
    rf"{_LETTERS}(?:[{_HIDDEN}]+{_LETTERS})*|\p{{N}}[\p{{N}}\p{{M}}]*|{_FLAG}|(?![\s\p{{Cc}}\p{{Cf}}\p{{Cs}}])\X",
    regex.VERSION1,
)
_UNSPACED_START = regex.compile(rf"[{UNSPACED}]")


def split_words(text: str) -> list[tuple[int, int]]:
    """The (start, end) of each word: a run of letters, a run of digits, or any other single visible character.

    So `250ml`, `Oslo-based` and `Ida's` come apart, and a script without spaces is cut at every character.
    """
    return [match.span() for match in _WORD.finditer(text)]


def as_read(word: str) -> str:
    """The word without its soft hyphens."""
    return word if word.isascii() else word.translate(_WITHOUT_HIDDEN)


def is_unspaced(word: str) -> bool:
    """Whether the word is of a script that is written without spaces."""
    return bool(_UNSPACED_START.match(word))


def on_word_boundaries(text: str, entities: Sequence[Entity]) -> list[bool]:
    """For each entity, whether all its pieces start and end with words."""
    words = split_words(text) if entities else []
    starts, ends = {start for start, _ in words}, {end for _, end in words}
    return [all(a in starts and b in ends for a, b in e.pieces) for e in entities]
