"""CoNLL columns and CoNLL-U Plus: a word a line, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from incremental_ner.core import Document, option
from incremental_ner.core.errors import UncertainError

from ..certainty import PLAIN_TAG, TAG, Name, called, meaning
from ..source import Source
from .columns import WORD_NAMES, Row, tagged_documents

_GLOBAL_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)", re.IGNORECASE)
_IN_MISC = re.compile(r"(?:^|\|)(?:NER?|name)=([^|]+)", re.IGNORECASE)
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_CONLLU_WIDTH = 10


def looks_like_conll(start: str) -> bool:
    """Whether a third of the lines have a tag, as prose never does; or a fifth, if all have tabs."""
    lines = [line for line in start.split("\n") if line.strip() and not line.startswith("# ")]
    tagged = sum(map(_is_tagged_line, lines))
    in_columns = all(len(_cells(line)) > 1 and "\t" in line for line in lines[:-1])
    return bool(_GLOBAL_COLUMNS.match(start)) or (tagged > 0 and (5 if in_columns else 3) * tagged >= len(lines))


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
            f"tag. If it is a text a line, give {option('format', 'text')}.",
        )
    width = Counter(len(row.cells) for row in tagged).most_common(1)[0][0]
    first = next(row.line for row in tagged if len(row.cells) == width)
    above = (row for row in filled if row.line < first and row.cells[0] != "#")
    header = (
        None if declared else next((row for row in above if _is_header(row.cells, source.reading.text_field)), None)
    )
    top, prefixed = filled[0], any(cell.startswith("B-") for row in tagged[:1000] for cell in row.cells)
    if not header and prefixed and top.line < first and len(top.cells) == width and top.cells[0][:1] != "#":
        cause = f"{top.cells} has no tag. If it is the header, give {option('text_field', top.cells[0])}."
        raise source.error(f"line {top.line}", UncertainError(cause))
    if header:  # Files that were joined repeat it.
        rows = [row for row in rows if row.line > header.line and row.cells != header.cells]
    names = declared or (header.cells if header else [])
    if sentences := _sentences(rows, width):
        yield from tagged_documents(source, sentences, names if len(names) == width else [], width=width)


def _is_header(cells: Sequence[str], wanted: str | None) -> bool:
    for_tags = [cell for cell in cells if meaning(cell) <= Name.LABELS or cell.lower() in ("type", "class")]
    for_words = [cell for cell in cells if called(cell, [*WORD_NAMES, wanted or "word"])]
    return len(cells) > 1 and (
        bool(for_tags and for_words) or cells[-1] in for_tags or cells[0] in for_words or wanted in cells
    )


def _cells(line: str) -> list[str]:
    if not line.strip():
        return []
    if " -X- _ " in line:  # Label Studio's layout, whose types may have spaces.
        return line.strip().split(" ", 3)
    if (alone := re.fullmatch(r"\s*\t(\S+)\s*", line)) and PLAIN_TAG.fullmatch(alone[1]):  # An empty word.
        return ["", alone[1]]
    cells = line.split("\t") if "\t" in line.strip() else line.split(" ")
    if '"' in line:  # A spreadsheet quotes all cells, or those that hold a quotation mark.
        every = all(map(_QUOTED.fullmatch, cells))
        cells = [c[1:-1].replace('""', '"') if _QUOTED.fullmatch(c) and (every or '"' in c[1:-1]) else c for c in cells]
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
    named = [column for column, name in enumerate(declared or []) if meaning(name) <= Name.LABELS]
    in_misc = not named and any(len(r.cells) == _CONLLU_WIDTH and _IN_MISC.search(r.cells[-1]) for r in rows)
    if not (declared or in_misc):
        return rows
    numbered, plain = not declared or declared[0].upper() == "ID", []
    for line, cells in rows:
        if numbered and cells and re.fullmatch(r"\d+[-.]\d+", cells[0]):
            continue
        if in_misc and len(cells) == _CONLLU_WIDTH and not cells[0].startswith("#"):
            cells = [*cells[:-1], match[1] if (match := _IN_MISC.search(cells[-1])) else "O"]
        elif named and len(cells) == len(declared or []):
            cells = ["O" if column in named and cell in "_*" else cell for column, cell in enumerate(cells)]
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
