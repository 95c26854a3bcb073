"""Places where a text can be cut without cutting a name."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence

import regex

_CLOSING = r"""[\p{Pe}\p{Pf}"']"""
# The full stop of a list's number, of an initial or of one of these counts only at a line's end.
ABBREVIATION = (
    r"\b(?:\p{L}|Mrs?|Ms|Messrs|Mme|Mlle|Drs?|Prof|Rev|Fr|Hon|Pres|Gov|Sen|Rep|Gen|Col|Maj|Capt|Lt|Sgt|Adm|Cmdr|Jr|Sr"
    r"|Ste?|Mt|Ft|Ave|Blvd|Rd|Inc|Corp|Co|Ltd|Bros|Dept|Univ|Inst|Assn|No|Nr|Vol|Fig|Calif|Ph|vs|etc|al|oz|lbs?|tsp|tbsp)"
)
_NUMBER = r"(?<![^\n])[ \t]{0,9}\d{1,3} ?"
_END = regex.compile(
    rf"(?<!{ABBREVIATION}|{_NUMBER})[.!?] ?{_CLOSING}{{0,3}}[ \t]{{1,9}}(?=[\p{{Ps}}\p{{Pi}}\"']?\p{{Lu}})"
    rf"|(?<!\b(?:Mrs?|Ms|Dr|St|\p{{Lu}}))[.!?] ?{_CLOSING}{{0,3}}[ \t]{{0,9}}[\r\n]"
    rf"|[。！？]{_CLOSING}{{0,3}}"
    r"|\n[ \t\r]{0,9}\n"
)
_ITEMS = regex.compile(r"(?<=[,;])((?: {1,3}[^\s,;]{1,40}+){1,4} ?[,;]){6,}+")
_LINES = regex.compile(r"^([^\n]{1,40}(?:\n|\Z)){4,}+", regex.MULTILINE)
_NAME_PART = r"(?:(?!\p{Ll})\S++|v[ao]n|d[aeiu]|de[nrl]|of|l[ae]|bin|a[lm])"
_FIELD_END = regex.compile(
    rf"\t(?<=\S {{0,9}}\t)|(?<=\S) {{3}}|\n(?<=\S {{0,9}}\t[^\t\n]*\n)"
    rf"|^(?=[^\t\n]{{1,40}}\n) *+(?:{_NAME_PART}[ \r]*+)++\n",
    regex.MULTILINE,
)


def sentence_starts(text: str, words: Sequence[tuple[int, int]]) -> list[int]:
    """The numbers of the words, but for the first, that start a sentence or a paragraph. In doubt there is no cut.

    A lone line break is no cut, because wrapped text breaks inside names.
    """
    return _words_at((match.end() for match in _END.finditer(text)), words)


def field_starts(text: str, words: Sequence[tuple[int, int]]) -> list[int]:
    """The words that follow a tab or a wide gap, or a line that ends where its writer chose.

    That is a table's row, or a short line of names or titles. Any other line may have been wrapped inside a name.
    """
    return _words_at((match.end() for match in _FIELD_END.finditer(text)), words)


def list_item_starts(text: str, words: Sequence[tuple[int, int]], *, lines: bool) -> list[int]:
    """The words that start or follow an item of a long list.

    A list is eight or more items of up to four words, between commas or semicolons. With `lines`, it is also four or
    more lines in a row that are too short to have been wrapped.
    """
    lists = (match for pattern in ([_ITEMS, _LINES] if lines else [_ITEMS]) for match in pattern.finditer(text))
    return _words_at((edge for match in lists for span in match.spans(1) for edge in span), words)


def _words_at(offsets: Iterable[int], words: Sequence[tuple[int, int]]) -> list[int]:
    return sorted({bisect_left(words, offset, key=lambda word: word[0]) for offset in offsets} - {0, len(words)})
