"""A table from any container, as either a word a row or a record a row."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby, islice
from typing import Any

from incremental_ner.core import Document, option
from incremental_ner.core.errors import UncertainError

from ..certainty import PLAIN_TAG, TAG, Name, called, meaning
from ..records.json_values import json_values
from ..records.values import decoded
from ..source import Source
from .columns import WORD_NAMES, Row, holds_tags, tagged_documents

Items = Iterator[Document | tuple[str, Any]]
SAMPLE = 200


def read_json(source: Source) -> Items:
    """Records, unless they are the rows of a table with a word a row."""
    items = json_values(source)
    first = list(islice(items, 0 if source.reading.unlabelled else SAMPLE))
    header = list(first[0][1]) if first and all(isinstance(record, dict) for _, record in first) else []
    rows = (Row(int(place.split()[-1]), [*map(record.get, header)]) for place, record in chain(first, items))
    flat = header and not any(isinstance(value, list | dict) for _, record in first for value in record.values())
    if flat and has_a_word_a_row(header, [_as_text(Row(0, [*map(r.get, header)])) for _, r in first], source):
        with source.errors(AttributeError):
            yield from _word_rows(source, header, [_as_text(row) for row in rows])
    else:
        yield from chain(first, items)


def table_items(source: Source, header: Sequence[str], rows: Iterator[Row], separator: str = ",") -> Items:
    """Records are read as they are asked for, and keep every cell as it is."""
    first = list(islice(rows, SAMPLE))
    sample, rows = [_as_text(row) for row in first if any(row.cells)], chain(first, rows)
    if not header and sample:
        header = _names_by_contents(sample, source)
    if not header or has_a_word_a_row(header, sample, source):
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
    if any(map(is_sequence, tags)) and (is_sequence(tags[0]) or TAG.fullmatch(tags[0])):
        return ["text", "ner_tags"]
    if meaning(first.cells[-1]) > Name.LABELS and holds_tags([row.cells[-1] for row in sample]):
        if max(len(row.cells) for row in sample) <= 2:
            return []
        if TAG.fullmatch(first.cells[-1]):
            raise source.error(source.place(first.line), "there is no header. Add one, such as sentence,word,tag.")
    cause = f"no header names a column {f'{wanted!r}' if wanted else 'of texts or of words'}"
    remedy = f"The first row is {first.cells[:20]}. If that is the header, name the text's with {option('text_field')}."
    raise source.error(source.place(first.line), UncertainError(f"{cause}. {remedy}"))


def has_a_word_a_row(header: Sequence[str], sample: Sequence[Row], source: Source) -> bool:
    wanted = [source.reading.text_field] if source.reading.text_field else WORD_NAMES
    if not (word := next(filter(None, (called(name, header) for name in wanted)), None)):
        return False
    columns = {name: [cell for row in sample for cell in row.cells[n : n + 1] if cell] for n, name in enumerate(header)}
    words = columns.pop(word)
    if any(is_sequence(cell) for cells in columns.values() for cell in cells):
        return False
    if 2 * sum(len(cell.split()) > 1 for cell in words) > len(words):
        return False
    named = [cell for name, cells in columns.items() if meaning(name) <= Name.LABELS for cell in cells]
    by_name = any(TAG.fullmatch(cell) for cell in named) or (named and called(word, WORD_NAMES[:2]))
    return bool(by_name) or any(cells and holds_tags(cells) for cells in columns.values())


def is_sequence(cell: str) -> bool:
    """Whether a cell holds a list, or several tags with spaces between them."""
    if cell.startswith("["):
        return isinstance(decoded(cell), list)
    return len(parts := cell.split()) > 1 and sum(map(bool, map(PLAIN_TAG.fullmatch, parts))) > len(parts) / 2
