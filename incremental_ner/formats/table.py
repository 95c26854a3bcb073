"""CSV, with a word a row or, where there are no tags, a text a row."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice

from incremental_ner.core import DataError, Document, option
from incremental_ner.core.limits import LINE_CHARACTERS

from .columns import TAG, Row, layout_by_contents, layout_by_names, plain_name, tagged_documents
from .source import Source

_SEPARATORS = ",;\t|"
_GROUP_NAME = re.compile(r"(sent|sentence|doc|document|text|example)( ?(id|idx|no|nr|num|number|index))?|id")
_ROWS_ABOVE_HEADER = 50


def looks_like_table(source: Source) -> bool:
    """Whether it has a header that CoNLL's reader would get wrong: with a sentence column, or without tabs."""
    if found := _header(source, lambda cells: layout_by_names(cells) is not None):
        separator, header = found
        return separator != "\t" or bool(_group_columns(header.cells, but=()))
    return False


def read_table(source: Source) -> Iterator[Document]:
    source.reading.formats.add("csv")
    field = source.reading.text_field
    found = _header(source, lambda cells: layout_by_names(cells, word_name=field) is not None)
    if found is None and has_texts(source):
        for number, (line, record, text) in enumerate(text_rows(source)):
            with source.record(), source.at(f"line {line}"):
                yield Document(text, annotated_labels=(), id=record.get("id", str(number)))
        return
    separator, header = found or (_separator_of_tags(source), Row(0, []))
    rows = [
        Row(line, [cell.strip() for cell in cells]) for line, cells in _rows(source, separator) if line > header.line
    ]
    names = [cell.strip() for cell in header.cells]
    rows = [row for row in rows if not names or row.cells != names]  # Files that were joined repeat their header.
    if not (filled := [row for row in rows if any(row.cells)]):
        return
    width = Counter(len(row.cells) for row in filled).most_common(1)[0][0]
    layout = layout_by_names(header.cells, word_name=field) or layout_by_contents([filled], width=width)
    if not any(TAG.fullmatch(cell) for row in filled for cell in row.cells[layout.tags[-1] :][:1]):
        raise source.error(
            f"line {filled[0].line}",
            "no row has a tag such as O or B-person. A CSV can carry labels only with a word a row. From an annotation "
            "tool, export JSON instead.",
        )
    if header.line == 0 and width > 2:
        raise source.error("line 1", "there is no header. Add one, such as sentence,word,tag.")
    groups = _group_columns(header.cells, but=[layout.word])
    sentences = _by_columns(filled, groups) if groups else _by_blank_rows(rows)
    if groups and len(sentences) == len(filled) and plain_name(header.cells[groups[0]]) == "id":
        sentences = _by_blank_rows(rows)  # It numbers the rows.
    yield from tagged_documents(source, sentences, layout, width=None)


def has_texts(source: Source) -> bool:
    return _text_header(source) is not None


def text_rows(source: Source) -> Iterator[tuple[int, dict[str, str], str]]:
    """Each row's line, its cells by name, and its text."""
    if (found := _text_header(source)) is None:
        wanted = source.reading.text_field or "text"
        raise DataError(f"{source.name} has no column {wanted!r}. Name the text's with {option('text_field')}.")
    separator, header = found
    column = [plain_name(cell) for cell in header.cells].index(plain_name(source.reading.text_field or "text"))
    for line, cells in _rows(source, separator):
        if line > header.line and any(cells):
            with source.record():
                if any(cells[len(header.cells) :]):
                    raise source.error(
                        f"line {line}", f"it has more cells than the header. Quote text with {separator!r}."
                    )
                yield line, dict(zip(header.cells, cells, strict=False)), "".join(cells[column : column + 1])


def _text_header(source: Source) -> tuple[str, Row] | None:
    return _header(source, lambda cells: plain_name(source.reading.text_field or "text") in map(plain_name, cells))


def _header(source: Source, fits: Callable[[list[str]], bool]) -> tuple[str, Row] | None:
    """The first row that fits, under whichever separator gives it most cells."""
    lines, found = source.start().split("\n"), []
    for separator in _SEPARATORS:
        for number, line in enumerate(islice(lines, _ROWS_ABOVE_HEADER), start=1):
            if fits(cells := _next_cells(csv.reader([line], delimiter=separator, skipinitialspace=True)) or []):
                found.append((separator, Row(number, cells)))
                break
    return min(found, key=lambda pair: (pair[1].line, -len(pair[1].cells)), default=None)


def _separator_of_tags(source: Source) -> str:
    lines = source.start().split("\n")
    counts = {
        s: sum(bool(TAG.fullmatch(line.rpartition(s)[2].strip('" '))) for line in lines if s in line)
        for s in _SEPARATORS
    }
    if not any(counts.values()) and any(line.strip() for line in lines):
        next(source.lines())  # A wrong encoding is the likelier cause.
        raise source.error(
            "line 1",
            "no header names a column of words (word, token) and one of tags (tag, label, ner), or one of texts "
            f"(text). Rename them, or name the words' or texts' column with {option('text_field')}.",
        )
    return max(counts, key=counts.__getitem__)


def _rows(source: Source, separator: str) -> Iterator[Row]:
    # A tab-separated file as a rule has bare quotation marks as words, and no quoting.
    bare = separator == "\t" and not re.search(r'(^|\t)"[^\t\n]+"(\t|$)', source.start(), re.MULTILINE)
    lines = (f"{line}\n" for _, line in source.lines())
    quoting = csv.QUOTE_NONE if bare else csv.QUOTE_MINIMAL
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=quoting, strict=True)  # type: ignore[arg-type]
    line = 1
    try:
        while (cells := _next_cells(reader)) is not None:
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise source.error(f"line {line}", f'not CSV ({error}). Write a lone quotation mark as """".') from None


def _next_cells(reader: Iterator[list[str]]) -> list[str] | None:
    """The limit on a cell's size is the whole process's, so it is raised only while a row is read."""
    callers = csv.field_size_limit(LINE_CHARACTERS)
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(callers)


def _group_columns(names: Sequence[str], *, but: Sequence[int]) -> list[int]:
    found = [c for c, name in enumerate(names) if c not in but and _GROUP_NAME.fullmatch(plain_name(name))]
    found = [column for column in found if plain_name(names[column]) != "text"]
    return [column for column in found if plain_name(names[column]) != "id"] or found


def _by_columns(rows: Sequence[Row], columns: Sequence[int]) -> list[list[Row]]:
    """A sentence goes on while its number stays the same or is left out."""
    sentences: list[list[Row]] = []
    current: dict[int, str] = {}
    for row in rows:
        given = {column: row.cells[column] for column in columns if column < len(row.cells) and row.cells[column]}
        if not sentences or not given.items() <= current.items():
            sentences.append([])
            current.update(given)
        sentences[-1].append(row)
    return sentences


def _by_blank_rows(rows: Sequence[Row]) -> list[list[Row]]:
    return [list(block) for filled, block in groupby(rows, key=lambda row: any(row.cells)) if filled]
