"""A table with a word a row, as documents: which columns are which, and what the tags say."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from incremental_ner.core import DataError, Document
from incremental_ner.text.tags import split_tag, tag_spans, tagged_document

from .. import certainty
from ..certainty import TAG, Name, called, is_syntax, meaning, plain_name
from ..reading import Reading
from ..source import Source
from .grouping import is_an_id, sentence_starts

WORD_NAMES = ("word", "token", "words", "tokens", "form", "text")


class Row(NamedTuple):
    line: int
    cells: list[Any]


Blocks = Sequence[Sequence[Row]]


@dataclass(frozen=True)
class Layout:
    """The word's column, and the tags': one, or one for each level of nesting."""

    word: int
    tags: Sequence[int]


def tagged_documents(source: Source, blocks: Blocks, names: Sequence[str], *, width: int | None) -> Iterator[Document]:
    """blocks: the rows between empty ones. names: the header, if any. With a `width`, every row has that many cells."""
    reading, names = source.reading, _with_whole_tags(blocks, names)
    with source.at(source.place(blocks[0][0].line)):
        layout = _layout(blocks, names, reading)
    if layout.word and width:  # Where the first column is not the word's, a line that starts with # is a comment.
        blocks = [kept for rows in blocks if (kept := [row for row in rows if not row.cells[0].startswith("#")])]
    needed = max([layout.word, *layout.tags]) + 1
    given = {row.cells[c] for rows in blocks for row in rows if len(row.cells) >= needed for c in layout.tags}
    with source.at(source.place(blocks[0][0].line)):
        numbers = all(tag.isdecimal() and len(tag) < 9 for tag in given)
        tags = {tag: reading.tag_name(int(tag)) if numbers else tag for tag in given}
    prefixed = any(TAG.fullmatch(tag) and tag.upper() != "O" for tag in tags.values())
    faults = {cell: fault for cell, tag in tags.items() if (fault := _fault(tag, prefixed, reading.untyped_label))}
    for number, rows in enumerate(_sentences(blocks, names, layout)):
        with source.record():
            for line, cells in rows:
                bad_tags = (faults[cells[column]] for column in layout.tags if cells[column] in faults)
                if cause := _shape_fault(cells, layout, needed=needed, width=width) or next(bad_tags, None):
                    raise source.error(source.place(line), cause)
            filled = [c for _, c in rows if c[layout.word].strip() or any(c[n] != "O" for n in layout.tags)]
            reading.skip("empty words", len(rows) - len(filled))
            words, levels = [c[layout.word] for c in filled], ([tags[c[n]] for c in filled] for n in layout.tags)
            with source.at(source.place(rows[0].line)):
                document = tagged_document(words, *levels, id=str(number), untyped=reading.untyped_label)
                yield from [reading.finished(document, tokenized=True)] if filled else []


def _with_whole_tags(blocks: Blocks, names: Sequence[str]) -> Sequence[str]:
    """spaCy's tokens have B, I or O in one column, and the type in the next. This joins them, in place."""
    for n, pair in enumerate(pairwise(map(plain_name, names))):
        roles = {"".join(row.cells[n : n + 1]) for rows in blocks for row in rows}
        if "type" in pair[1] and "B" in roles and roles <= set("BIOESLU"):
            for cells in (row.cells for rows in blocks for row in rows):
                cells[n : n + 2] = ["O" if cells[n] == "O" else "-".join(cells[n : n + 2])]
            return [*names[:n], "ner", *names[n + 2 :]]
    return names


def _layout(blocks: Blocks, header: Sequence[str], reading: Reading) -> Layout:
    """A column without a name goes by its number, from 1."""
    width = len(header) or Counter(len(row.cells) for rows in blocks for row in rows).most_common(1)[0][0]
    whole = [[row.cells for row in rows if len(row.cells) >= width] for rows in blocks]
    cells = [[row[column] for rows in whole for row in rows] for column in range(width)]
    names = list(header) or [str(column + 1) for column in range(width)]
    numbered = width > 2 and all(re.fullmatch(r"\d+([-.]\d+)?|#.*", cell) for cell in cells[0])
    asked = [called(reading.text_field, names)] if reading.text_field else []
    word = next(map(names.index, filter(None, [*asked, *(called(name, header) for name in WORD_NAMES)])), None)
    ids = [c for c in range(width - 2) if (c == 0 and numbered) or is_an_id(cells[c])]
    tagged = [column for column in range(width) if column != word and holds_tags(cells[column])] or [width - 1]
    if word is None:
        word = next((column for column in range(width) if column not in (*tagged, *ids)), int(numbered))
    tagged = [column for column in tagged if column != word] or [width - 1]
    if reading.unlabelled:
        return Layout(word, [])
    if reading.tag_column is not None:
        by_number = {str(column + 1): column for column in range(width)}
        if (column := by_number.get(reading.tag_column)) is None and not (name := called(reading.tag_column, names)):
            raise certainty.no_such_field("tag_column", reading.tag_column, names)
        return Layout(word, [names.index(name or "") if column is None else column])
    if for_entities := [name for name in names if meaning(name) == Name.ENTITIES]:
        holding = [names[column] for column in tagged if not is_syntax(cells[column])]
        best = [name for name in for_entities if name in holding] or for_entities
        reading.skip("other columns of tags", len(set(holding) - set(best)))
        return Layout(word, [names.index(certainty.the_labels([*certainty.corrections(holding), *best]))])
    tagged = sorted({*tagged} if any(holds_tags(cells[c]) for c in tagged) else _named_labels(names) or tagged)
    plausible = [c for c in tagged if meaning(names[c]) != Name.SOMETHING_ELSE and not is_syntax(cells[c])]
    filled = [c for c in plausible if set(cells[c]) != {"O"}] or plausible[-1:]
    distinct = list({tuple(cells[column]): column for column in filled}.values())
    levels = all(_is_outer_level(whole, *pair, numbered=numbered and not header) for pair in pairwise(distinct))
    if not distinct or not levels or (len(distinct) > 1 and certainty.corrections(names)):
        raise certainty.which_labels([names[column] for column in distinct or tagged])
    return Layout(word, distinct)


def _named_labels(names: Sequence[str]) -> list[int]:
    return [column for column, name in enumerate(names) if meaning(name) == Name.LABELS]


def holds_tags(cells: Sequence[str]) -> bool:
    """Bare type names look like any word, but stand among O's."""
    tags = [cell for cell in cells if TAG.fullmatch(cell)]
    return len(tags) > 0.9 * len(cells) or tags.count("O") > 0.3 * len(cells)


def _is_outer_level(sentences: Sequence[Sequence[Sequence[str]]], outer: int, inner: int, *, numbered: bool) -> bool:
    """Not another opinion on the same entities. Only in numbered rows, as GermEval has, may two share all words."""
    for rows in sentences:
        try:
            around, inside = (tag_spans([cells[column] for cells in rows]) for column in (outer, inner))
        except DataError:
            return False
        owner = {word: span for span in around for word in range(span[0], span[1] + 1)}
        for first, last, label in inside:
            if first not in owner or owner[first][1] < last or owner[first] == (first, last, label):
                return False
            if owner[first][:2] == (first, last) and not numbered:
                return False
    return True


def _sentences(blocks: Blocks, names: Sequence[str], layout: Layout) -> Iterator[Sequence[Row]]:
    rows = [row for block in blocks for row in block]
    names = names or [str(column) for column in range(layout.word if len(blocks) == 1 else 0)]
    others = {name: c for c, name in enumerate(names) if c not in (layout.word, *layout.tags)}
    columns = {name: ["".join(row.cells[c : c + 1]) for row in rows] for name, c in others.items()}
    firsts = [0, *accumulate(map(len, blocks))][:-1]
    starts = sentence_starts({name: cells for name, cells in columns.items() if not holds_tags(cells)}, firsts)
    return (rows[first:stop] for first, stop in pairwise(sorted({0, *starts, len(rows)})))


def _shape_fault(cells: Sequence[str], layout: Layout, *, needed: int, width: int | None) -> str | None:
    if len(cells) == 1 or (width is None and (len(cells) < needed or not all(cells[c] for c in layout.tags))):
        word = cells[min(layout.word, len(cells) - 1)]
        return f"{word!r} has no tag. Add one (O outside entities){', or start a comment with #' * bool(width)}."
    if width is None and not cells[layout.word]:
        return "the word is empty. Did a spreadsheet or pandas take NA or null for a missing value?"
    if width is not None and len(cells) != width:
        return f"{len(cells)} columns, where other lines have {width}. Start a comment with #."
    return None


def _fault(tag: str, prefixed: bool, untyped: str | None) -> DataError | None:
    try:
        role, label = split_tag(tag, untyped)
        if re.search(r"[,;|\s][BI]-[^\W\d]", tag):
            certainty.check_type(label)
    except DataError as error:
        return error
    unlike = DataError(f"{tag!r} is not a tag like the others, which are O or start like B- and I-.")
    return unlike if prefixed and not role else None
