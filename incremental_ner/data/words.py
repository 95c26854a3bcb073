"""Word boundaries: the only places where an entity can start or end, in learning and in prediction alike."""

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[\p{{L}}--[{_UNSPACED}]]"
_WORD = regex.compile(
    rf"{_LETTER}[{_LETTER}\p{{M}}]*|\p{{N}}[\p{{N}}\p{{M}}]*|(?![\s\p{{Cc}}\p{{Cf}}\p{{Cs}}])\X", regex.VERSION1
)


def split_words(text: str) -> list[tuple[int, int]]:
    """The (start, end) of each word: a run of letters, a run of digits, or any other single visible character.

    So `250ml`, `Oslo-based` and `Ida's` come apart, and a script without spaces is cut at every character.
    """
    return [match.span() for match in _WORD.finditer(text)]
