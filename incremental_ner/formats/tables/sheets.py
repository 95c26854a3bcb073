"""CSV and xlsx: their separators, quoting and headers."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from zipfile import BadZipFile, ZipFile

from incremental_ner.core.limits import LINE_CHARACTERS, WORKBOOK_BYTES

from ..certainty import PLAIN_TAG, Name, called, meaning
from ..records.shapes import TEXT_NAMES, WORDS_NAMES
from ..source import Source
from .columns import WORD_NAMES, Row
from .items import SAMPLE, Items, has_a_word_a_row, is_sequence, table_items

_SEPARATORS = ",;\t|"

_ROWS_ABOVE_HEADER = 50


def looks_like_table(source: Source) -> bool:
    """Whether it has a header with labels and is no CoNLL, or has a tag for each word of a sentence on one line."""
    separator, header = _csv_header(source)
    rows = [row for row in _first_rows(source, separator) if row.line > header.line]
    if not header.cells:
        rows = [row for row in _first_rows(source, "\t") if row.cells]
        return 2 * sum(len(row.cells) == 2 and is_sequence(row.cells[1]) for row in rows) >= len(rows) > 0
    labelled = len(header.cells) > 1 and any(meaning(cell) <= Name.LABELS for cell in header.cells)
    gaps = len(header.cells) > 2 and any(any(row.cells) and "" in row.cells[: len(header.cells)] for row in rows)
    return labelled and (separator != "\t" or gaps or not has_a_word_a_row(header.cells, rows, source))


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
    lines = enumerate(source.start().split("\n")[:SAMPLE], start=1)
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
            cell = "\n".join([line[opening.start(1) :], *islice(lines, SAMPLE)])
            return bool(re.match(r'"(?:(?:[^"\n]|"")*+"|(?:[^"\t]|"")*+")(?:\t|\n|$)', cell))
    return False


def _next_cells(reader: Iterator[list[str]]) -> list[str] | None:
    """The limit on a cell's size is the whole process's, so it is raised only while a row is read."""
    callers = csv.field_size_limit(LINE_CHARACTERS)
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(callers)
