"""CoNLL columns: a word a line, its tag in the last column, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from ...documents import Document
from ...errors import DataError
from ..tags import split_tag, tagged_document

_TAG = re.compile(r"O|[BIMELSU][-_].+", re.IGNORECASE)
_HEADER = re.compile(r"(words?|tokens?|form|text)\s(.*\s)?(tags?|labels?|ner|ne|ner_tags?|entity)", re.IGNORECASE)


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_conll(lines: Sequence[str]) -> list[Document]:
    rows = [_Row(number, _cells(line)) for number, line in enumerate(lines, start=1)]
    filled = [row for row in rows if row.cells]
    if not filled:
        return []
    tagged = [row for row in filled if len(row.cells) > 1 and _TAG.fullmatch(row.cells[-1])]
    if not tagged:
        raise DataError(
            f"line {filled[0].line}: no line ends in a tag such as O or B-person. CoNLL has a word on each line, then "
            'a tab or space, and last its tag. For JSON Lines, name the file .jsonl or pass format="jsonl".'
        )
    width = Counter(len(row.cells) for row in tagged).most_common(1)[0][0]
    prefixed = any(row.cells[-1].upper() != "O" for row in tagged)
    header = next((r.line for r in filled if r.line < tagged[0].line and _HEADER.fullmatch(" ".join(r.cells))), 0)
    sentences = []
    for is_sentence, block in groupby(rows[header:], key=lambda row: bool(row.cells) and row.cells[0] != "-DOCSTART-"):
        words = [row for row in block if is_sentence and not _is_comment(row, width=width, prefixed=prefixed)]
        if words:
            _check(words, width=width, prefixed=prefixed)
            sentences.append(words)
    if width > 2 and all(_is_numbered(rows) for rows in sentences):
        raise DataError(
            f"line {sentences[0][0].line}: the first column numbers the words. Keep only the word and tag columns."
        )
    return [
        tagged_document([row.cells[0] for row in rows], [row.cells[-1] for row in rows], id=str(number))
        for number, rows in enumerate(sentences)
    ]


def _is_numbered(rows: Sequence[_Row]) -> bool:
    return all(re.fullmatch(r"\d+([-.]\d+)?", row.cells[0]) for row in rows)


def _cells(line: str) -> list[str]:
    if not line.strip():
        return []
    cells = line.split("\t") if "\t" in line.strip() else line.split(" ")
    if all(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in cells):  # A spreadsheet's "quote all".
        cells = [cell[1:-1].replace('""', '"') for cell in cells]
    return [cell.strip() or cell for cell in cells if cell.strip(" ")]


def _is_comment(row: _Row, *, width: int, prefixed: bool) -> bool:
    """`#` and `#hashtag` are words when they come with a tag."""
    is_word = len(row.cells) == width and (not prefixed or _TAG.fullmatch(row.cells[-1]))
    return row.cells[0].startswith("#") and not is_word


def _check(rows: Sequence[_Row], *, width: int, prefixed: bool) -> None:
    for line, cells in rows:
        try:
            if len(cells) == 1:
                raise DataError(f"{cells[0]!r} has no tag. Add one (O outside entities), or start a comment with #.")
            if len(cells) != width:
                raise DataError(f"{len(cells)} columns, where other lines have {width}. Start a comment with #.")
            if not split_tag(cells[-1])[0] and prefixed:
                raise DataError(f"{cells[-1]!r} is not a tag like the others, which are O or start like B- and I-.")
        except DataError as error:
            raise DataError(f"line {line}: {error}") from None
