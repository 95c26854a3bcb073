"""CSV and xlsx as tables, and a table as either a word a row or a record a row."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from typing import Any
from zipfile import BadZipFile, ZipFile

from incremental_ner.core import Document, option
from incremental_ner.core.errors import UncertainError
from incremental_ner.core.limits import LINE_CHARACTERS, WORKBOOK_BYTES

from .certainty import PLAIN_TAG, TAG, Name, called, meaning
from .columns import WORD_NAMES, Row, holds_tags, tagged_documents
from .json_values import json_values
from .shapes import TEXT_NAMES, WORDS_NAMES
from .source import Source
from .values import decoded

Items = Iterator[Document | tuple[str, Any]]
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_SAMPLE = 200


def looks_like_table(source: Source) -> bool:
    """Whether it has a header with labels and is no CoNLL, or has a tag for each word of a sentence on one line."""
    separator, header = _csv_header(source)
    rows = [row for row in _first_rows(source, separator) if row.line > header.line]
    if not header.cells:
        rows = [row for row in _first_rows(source, "\t") if row.cells]
        return 2 * sum(len(row.cells) == 2 and _is_sequence(row.cells[1]) for row in rows) >= len(rows) > 0
    labelled = len(header.cells) > 1 and any(meaning(cell) <= Name.LABELS for cell in header.cells)
    gaps = len(header.cells) > 2 and any(any(row.cells) and "" in row.cells[: len(header.cells)] for row in rows)
    return labelled and (separator != "\t" or gaps or not _has_a_word_a_row(header.cells, rows, source))


def read_csv(source: Source) -> Items:
    separator, header = _csv_header(source)
    spaced = not header.cells or any(cell.startswith(" ") for cell in header.cells[1:])
    rows = (row for row in _rows(source, separator, spaced=spaced) if row.line > header.line)
    yield from table_items(source, [cell.strip() for cell in header.cells], rows, separator)


def read_xlsx(source: Source) -> Items:
    """Each sheet that has a header is a table. A formula counts as its last result."""
    from openpyxl import load_workbook

    with source.errors(BadZipFile, SyntaxError, ValueError), source.path.open("rb") as file:
        source.check_unpacked(sum(part.file_size for part in ZipFile(file).infolist()), WORKBOOK_BYTES)
        sheets, size = [], 0
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            sheets.append(rows := list[Row]())
            for number, cells in enumerate(sheet.values, start=1):
                rows.append(Row(number, ["" if cell is None else str(cell) for cell in cells]))
                source.check_unpacked(size := size + 8 * len(cells) + sum(map(len, rows[-1].cells)), WORKBOOK_BYTES)
    tables = [(_header(rows, source), rows) for rows in sheets if any(any(row.cells) for row in rows)]
    read = [table for table in tables if table[0].cells] or tables[:1]
    source.reading.skip("sheets without a header", len(tables) - len(read))
    for header, rows in read:
        yield from table_items(source, [cell.strip() for cell in header.cells], iter(rows[header.line :]))


def read_json(source: Source) -> Items:
    """Records, unless they are the rows of a table with a word a row."""
    items = json_values(source)
    first = list(islice(items, 0 if source.reading.unlabelled else _SAMPLE))
    header = list(first[0][1]) if first and all(isinstance(record, dict) for _, record in first) else []
    rows = (Row(int(place.split()[-1]), [*map(record.get, header)]) for place, record in chain(first, items))
    flat = header and not any(isinstance(value, list | dict) for _, record in first for value in record.values())
    if flat and _has_a_word_a_row(header, [_as_text(Row(0, [*map(r.get, header)])) for _, r in first], source):
        with source.errors(AttributeError):
            yield from _word_rows(source, header, [_as_text(row) for row in rows])
    else:
        yield from chain(first, items)


def table_items(source: Source, header: Sequence[str], rows: Iterator[Row], separator: str = ",") -> Items:
    """Records are read as they are asked for, and keep every cell as it is."""
    first = list(islice(rows, _SAMPLE))
    sample, rows = [_as_text(row) for row in first if any(row.cells)], chain(first, rows)
    if not header and sample:
        header = _names_by_contents(sample, source)
    if not header or _has_a_word_a_row(header, sample, source):
        yield from _word_rows(source, header, [_as_text(row) for row in rows])
        return
    names = _distinct(header)
    for line, cells in rows:
        if any(cell is not None and str(cell).strip() for cell in cells) and cells != header:
            with source.record():
                if any(cells[len(names) :]):
                    cause = f"it has more cells than the header. Quote text with {separator!r}."
                    raise source.error(source.place(line), cause)
                yield source.place(line), dict(zip(names, chain(cells, [""] * len(names)), strict=False))


def _word_rows(source: Source, header: Sequence[str], rows: Sequence[Row]) -> Iterator[Document]:
    source.reading.formats.add("csv" if source.suffix in ("", ".txt", ".tsv") else source.suffix[1:])
    rows = [row for row in rows if row.cells != header or not header]  # Files that were joined repeat their header.
    blocks = [list(block) for filled, block in groupby(rows, key=lambda row: any(row.cells)) if filled]
    if blocks:
        yield from tagged_documents(source, blocks, _distinct(header), width=None)


def _as_text(row: Row) -> Row:
    return Row(row.line, ["" if cell is None else str(cell).strip() for cell in row.cells])


def _distinct(header: Sequence[str]) -> list[str]:
    """A column without a name, or with an earlier one's, gets its number."""
    names: dict[str, None] = {}
    for number, name in enumerate(header, start=1):
        while not name or name in names or (name != header[number - 1] and name in header):
            name = f"{name or 'column'}_{number}"
        names[name] = None
    return list(names)


def _names_by_contents(sample: Sequence[Row], source: Source) -> list[str]:
    """Without a header, only two columns are certain: a word and its tag, or a sentence and its tags."""
    first, wanted = sample[0], source.reading.text_field
    tags = [row.cells[1] for row in sample] if all(len(row.cells) == 2 for row in sample) else []
    if any(map(_is_sequence, tags)) and (_is_sequence(tags[0]) or TAG.fullmatch(tags[0])):
        return ["text", "ner_tags"]
    if meaning(first.cells[-1]) > Name.LABELS and holds_tags([row.cells[-1] for row in sample]):
        if max(len(row.cells) for row in sample) <= 2:
            return []
        if TAG.fullmatch(first.cells[-1]):
            raise source.error(source.place(first.line), "there is no header. Add one, such as sentence,word,tag.")
    cause = f"no header names a column {f'{wanted!r}' if wanted else 'of texts or of words'}"
    remedy = f"The first row is {first.cells[:20]}. If that is the header, name the text's with {option('text_field')}."
    raise source.error(source.place(first.line), UncertainError(f"{cause}. {remedy}"))


def _has_a_word_a_row(header: Sequence[str], sample: Sequence[Row], source: Source) -> bool:
    wanted = [source.reading.text_field] if source.reading.text_field else WORD_NAMES
    if not (word := next(filter(None, (called(name, header) for name in wanted)), None)):
        return False
    columns = {name: [cell for row in sample for cell in row.cells[n : n + 1] if cell] for n, name in enumerate(header)}
    words = columns.pop(word)
    if any(_is_sequence(cell) for cells in columns.values() for cell in cells):
        return False
    if 2 * sum(len(cell.split()) > 1 for cell in words) > len(words):
        return False
    named = [cell for name, cells in columns.items() if meaning(name) <= Name.LABELS for cell in cells]
    by_name = any(TAG.fullmatch(cell) for cell in named) or (named and called(word, WORD_NAMES[:2]))
    return bool(by_name) or any(cells and holds_tags(cells) for cells in columns.values())


def _is_sequence(cell: str) -> bool:
    """Whether a cell holds a list, or several tags with spaces between them."""
    if cell.startswith("["):
        return isinstance(decoded(cell), list)
    return len(parts := cell.split()) > 1 and sum(map(bool, map(PLAIN_TAG.fullmatch, parts))) > len(parts) / 2


def _csv_header(source: Source) -> tuple[str, Row]:
    """Under whichever separator gives it soonest and with most cells. Without one, the separator of most cells."""
    found = [(separator, _header(_first_rows(source, separator), source)) for separator in _SEPARATORS]
    if headers := [pair for pair in found if pair[1].cells]:
        return min(headers, key=lambda pair: (pair[1].line, -len(pair[1].cells)))
    return max(found, key=lambda pair: sum(len(row.cells) > 1 for row in _first_rows(source, pair[0])))


def _header(rows: Iterable[Row], source: Source) -> Row:
    """The first row that names the text's column, if only a title stands above it. Any later such cell is data."""
    wanted = [source.reading.text_field] if source.reading.text_field else [*WORD_NAMES, *TEXT_NAMES, *WORDS_NAMES]
    widths: list[int] = []
    for row in islice(rows, _ROWS_ABOVE_HEADER):
        cells = [cell.strip() for cell in row.cells if cell.strip()]
        titled = max(widths, default=0) < len(cells) or (widths[-1:] == [0] and max(widths) == 1 and sum(widths) < 4)
        if titled and any(called(name, cells) for name in wanted) and not any(map(PLAIN_TAG.fullmatch, cells)):
            return row
        widths.append(len(cells))
    return Row(0, [])


def _first_rows(source: Source, separator: str) -> list[Row]:
    """Line by line, so that a stray quotation mark hides nothing."""
    lines = enumerate(source.start().split("\n")[:_SAMPLE], start=1)
    return [Row(number, _next_cells(csv.reader([line], delimiter=separator)) or []) for number, line in lines]


def _rows(source: Source, separator: str, *, spaced: bool) -> Iterator[Row]:
    quoting = csv.QUOTE_MINIMAL if separator != "\t" or _quotes_its_cells(source) else csv.QUOTE_NONE
    lines = (line for _, line in source.lines(as_typed=True))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, quoting=quoting, strict=True)  # type: ignore[arg-type]
    line = 1
    try:
        while (cells := _next_cells(reader)) is not None:
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise source.error(f"line {line}", f'not CSV ({error}). Write a lone quotation mark as """".') from None


def _quotes_its_cells(source: Source) -> bool:
    """A tab-separated file may have bare quotation marks. The first cell that starts with one shows it."""
    lines = (line for _, line in source.lines())
    for line in lines:
        if opening := re.search(r'(?:^|\t)("[^\t])', line):
            cell = "\n".join([line[opening.start(1) :], *islice(lines, _SAMPLE)])
            return bool(re.match(r'"(?:(?:[^"\n]|"")*+"|(?:[^"\t]|"")*+")(?:\t|\n|$)', cell))
    return False


def _next_cells(reader: Iterator[list[str]]) -> list[str] | None:
    """The limit on a cell's size is the whole process's, so it is raised only while a row is read."""
    callers = csv.field_size_limit(LINE_CHARACTERS)
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(callers)
