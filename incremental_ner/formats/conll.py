"""CoNLL columns and CoNLL-U Plus: a word a line, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from incremental_ner.core import Document, option

from .columns import TAG, Layout, Row, layout_by_contents, layout_by_names, tagged_documents
from .source import Source

_GLOBAL_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)", re.IGNORECASE)
_IN_MISC = re.compile(r"(?:^|\|)(?:NER?|name)=([^|]+)", re.IGNORECASE)
_CONLLU_WIDTH = 10


def looks_like_conll(start: str) -> bool:
    """Whether a third of the lines have a tag, as prose never does."""
    lines = [line for line in start.split("\n") if line.strip() and not line.startswith("# ")]
    tagged = sum(map(_is_tagged_line, lines))
    return bool(_GLOBAL_COLUMNS.match(start)) or (tagged > 0 and 3 * tagged >= len(lines))


def read_conll(source: Source) -> Iterator[Document]:
    rows = [Row(number, _cells(line)) for number, line in source.lines()]
    if not (filled := [row for row in rows if row.cells]):
        return
    declared = next((m[1].split() for row in filled[:20] if (m := _GLOBAL_COLUMNS.match(" ".join(row.cells)))), None)
    source.reading.formats.add("conllu" if declared else "conll")
    rows = _with_plain_tags(rows, declared)
    tagged = [row for row in rows if row.cells and _has_tag(row.cells)]
    tagged = [row for row in tagged if not row.cells[0].startswith("#")] or tagged
    if not tagged:
        raise source.error(
            f"line {filled[0].line}",
            "no line has a tag such as O or B-person. CoNLL has a word on each line, then a tab or space, and its "
            f"tag. For another kind of file, use {option('format')}.",
        )
    width = Counter(len(row.cells) for row in tagged).most_common(1)[0][0]
    first = next(row.line for row in tagged if len(row.cells) == width)
    header = next(
        (row for row in filled if row.line < first and row.cells[0] != "#" and layout_by_names(row.cells)), None
    )
    names = declared or (header.cells if header else [])
    layout = layout_by_names(names) if len(names) == width else None
    sentences = _sentences(rows[header.line if header and not declared else 0 :], width)
    if layout is None:
        word = next((column for column, name in enumerate(declared or []) if name.upper() == "FORM"), None)
        layout = layout_by_contents(sentences, width=width, word=word)
    yield from tagged_documents(source, _without_comments(sentences, layout), layout, width=width)


def _cells(line: str) -> list[str]:
    if not line.strip():
        return []
    if " -X- _ " in line:  # Label Studio's layout, whose types may have spaces.
        return line.strip().split(" ", 3)
    cells = line.split("\t") if "\t" in line.strip() else line.split(" ")
    if all(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in cells):  # A spreadsheet's "quote all".
        cells = [cell[1:-1].replace('""', '"') for cell in cells]
    return [cell.strip() or cell for cell in cells if cell.strip(" ")]


def _has_tag(cells: Sequence[str]) -> bool:
    """A tag stands last or, in capitals, in any other column."""
    if len(cells) < 2:
        return False
    return bool(TAG.fullmatch(cells[-1])) or any(TAG.fullmatch(c) and c[0].isupper() and c != "I" for c in cells)


def _is_tagged_line(line: str) -> bool:
    """Prose has words such as I-95 too. So between spaces, a tag must stand last, or in a short or numbered row."""
    cells = _cells(line)
    if "\t" in line.strip() or len(cells) == 2 or (cells[0].isdecimal() and len(cells) < 6):
        return _has_tag(cells)
    return len(cells) > 1 and bool(TAG.fullmatch(cells[-1])) and (len(cells) < 6 or cells[-1][0].isupper())


def _with_plain_tags(rows: list[Row], declared: Sequence[str] | None) -> list[Row]:
    """CoNLL-U writes "none" as _ or *, has rows that are not words, and may keep its tags in the MISC column."""
    named = layout_by_names(declared or [])
    in_misc = named is None and any(len(r.cells) == _CONLLU_WIDTH and _IN_MISC.search(r.cells[-1]) for r in rows)
    if not (declared or in_misc):
        return rows
    numbered, plain = not declared or declared[0].upper() == "ID", []
    for line, cells in rows:
        if numbered and cells and re.fullmatch(r"\d+[-.]\d+", cells[0]):
            continue
        if in_misc and len(cells) == _CONLLU_WIDTH and not cells[0].startswith("#"):
            cells = [*cells[:-1], match[1] if (match := _IN_MISC.search(cells[-1])) else "O"]
        elif named and len(cells) == len(declared or []):
            cells = ["O" if column in named.tags and cell in "_*" else cell for column, cell in enumerate(cells)]
        plain.append(Row(line, cells))
    return plain


def _sentences(rows: Sequence[Row], width: int) -> list[list[Row]]:
    """`#` and `#hashtag` are words when they come with as many columns as words have, and with a tag."""
    prefixed = any(TAG.fullmatch(cell) and len(cell) > 1 for row in rows for cell in row.cells[1:])

    def is_word(cells: Sequence[str]) -> bool:
        return not cells[0].startswith("#") or (len(cells) == width and (not prefixed or _has_tag(cells)))

    blocks = groupby(rows, key=lambda row: bool(row.cells) and row.cells[0].upper() != "-DOCSTART-")
    sentences = ([row for row in block if is_word(row.cells)] for is_sentence, block in blocks if is_sentence)
    return [words for words in sentences if words]


def _without_comments(sentences: list[list[Row]], layout: Layout) -> list[list[Row]]:
    """Where the first column is not the word's, a line that starts with # is a comment whatever else it has."""
    kept = ([row for row in rows if layout.word == 0 or not row.cells[0].startswith("#")] for rows in sentences)
    return [rows for rows in kept if rows]
