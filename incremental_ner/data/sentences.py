"""Places where a text can be cut without cutting a name."""

from bisect import bisect_left
from collections.abc import Sequence

import regex

_CLOSING = r"""[\p{Pe}\p{Pf}"']"""
# A short word with a capital may be an abbreviation, as in "St. Louis". Its full stop counts only at a line's end.
_ABBREVIATION = r"(?:\b\p{Lu}\p{L}{0,4}|\b\p{L}{1,2})"
_END = regex.compile(
    rf"(?<!{_ABBREVIATION})[.!?] ?{_CLOSING}{{0,3}}[ \t]{{1,9}}(?=[\p{{Ps}}\p{{Pi}}\"']?\p{{Lu}})"
    rf"|(?<!\b(?:Mrs?|Ms|Dr|St|\p{{Lu}}))[.!?] ?{_CLOSING}{{0,3}}[ \t]{{0,9}}[\r\n]"
    rf"|[。！？]{_CLOSING}{{0,3}}"
    r"|\n[ \t\r]{0,9}\n"
)


def sentence_starts(text: str, words: Sequence[tuple[int, int]]) -> list[int]:
    """The numbers of the words, but for the first, that start a sentence or a paragraph. In doubt there is no cut.

    A lone line break is no cut, because wrapped text breaks inside names.
    """
    found = {bisect_left(words, match.end(), key=lambda word: word[0]) for match in _END.finditer(text)}
    return sorted(found - {0, len(words)})
