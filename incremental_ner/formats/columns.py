"""A table with a word a row, as documents: which columns are which, and what the tags say."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from incremental_ner.core import DataError, Document
from incremental_ner.text.tags import split_tag, tag_spans, tagged_document

from .source import Source

TAG = re.compile(r"[OBI]|[BIMELSU][-_].+", re.IGNORECASE)
_WORD_NAMES = ("word", "words", "token", "tokens", "form", "text")
_TAG_NAME = re.compile(r"(conll |bio |iob2? )?(ner|ne|entity|entities|bio|iob2?|tags?|labels?)( tags?| labels?)?")
_PHRASES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "INTJ", "CONJP", "LST", "UCP"}


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    """The word's column, and the tags': one, or one for each level of nesting."""

    word: int
    tags: Sequence[int]


def plain_name(cell: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", cell.lower()))


def layout_by_names(cells: Sequence[str], *, word_name: str | None = None) -> Layout | None:
    """The layout that a header row gives, if this is one."""
    names = [plain_name(cell) for cell in cells]
    word = next((names.index(n) for n in ([plain_name(word_name)] if word_name else _WORD_NAMES) if n in names), None)
    tags = [column for column, name in enumerate(names) if _TAG_NAME.fullmatch(name)]
    entity_tags = [column for column in tags if re.search(r"\b(ner?|entit\w+)\b", names[column])]
    return Layout(word, (entity_tags or tags)[-1:]) if word is not None and tags else None


def layout_by_contents(sentences: Sequence[Sequence[Row]], *, width: int, word: int | None = None) -> Layout:
    """The tags are in the last column that holds tags. Columns of tags just before it may hold outer entities."""
    whole = [rows for rows in sentences if all(len(row.cells) == width for row in rows)]
    cells = [[row.cells[column] for rows in whole for row in rows] for column in range(width)]
    numbered = width > 2 and bool(whole) and all(re.fullmatch(r"\d+([-.]\d+)?", cell) for cell in cells[0])
    tagged = [column for column in range(width) if column != word and _holds_tags(cells[column])] or [width - 1]
    tags = tagged[-1:]
    while tags[0] - 1 in tagged and tags[0] - 1 > numbered and _is_outer_level(whole, tags[0] - 1, sure=numbered):
        tags.insert(0, tags[0] - 1)
    return Layout(next(c for c in range(numbered, width + 1) if c not in tags) if word is None else word, tags)


def tagged_documents(
    source: Source, sentences: Sequence[Sequence[Row]], layout: Layout, *, width: int | None
) -> Iterator[Document]:
    """A document for each sentence. With a `width`, every row must have that many cells."""
    untyped, needed = source.reading.untyped_label, max(layout.word, *layout.tags) + 1
    given = {
        row.cells[column] for rows in sentences for row in rows if len(row.cells) >= needed for column in layout.tags
    }
    prefixed = any(TAG.fullmatch(tag) and tag.upper() != "O" for tag in given)
    faults = {tag: fault for tag in given if (fault := _fault(tag, prefixed=prefixed, untyped=untyped))}
    for number, rows in enumerate(sentences):
        with source.record():
            for line, cells in rows:
                if fault := _shape_fault(cells, layout, needed=needed, width=width) or next(
                    (faults[cells[column]] for column in layout.tags if cells[column] in faults), None
                ):
                    raise source.error(f"line {line}", fault)
            words, *levels = ([row.cells[column] for row in rows] for column in (layout.word, *layout.tags))
            with source.at(f"line {rows[0].line}"):
                yield tagged_document(words, *levels, id=str(number), untyped=untyped)


def _shape_fault(cells: Sequence[str], layout: Layout, *, needed: int, width: int | None) -> str | None:
    if len(cells) == 1 or (width is None and (len(cells) < needed or not all(cells[c] for c in layout.tags))):
        word = cells[min(layout.word, len(cells) - 1)]
        return f"{word!r} has no tag. Add one (O outside entities){', or start a comment with #' * bool(width)}."
    if width is None and not cells[layout.word]:
        return "the word is empty. Did a spreadsheet or pandas take NA or null for a missing value?"
    if width is not None and len(cells) != width:
        return f"{len(cells)} columns, where other lines have {width}. Start a comment with #."
    return None


def _fault(tag: str, *, prefixed: bool, untyped: str | None) -> str | None:
    try:
        role, _ = split_tag(tag, untyped)
    except DataError as error:
        return str(error)
    return (
        f"{tag!r} is not a tag like the others, which are O or start like B- and I-." if prefixed and not role else None
    )


def _holds_tags(cells: Sequence[str]) -> bool:
    """Bare type names look like any word, but stand among O's."""
    tags = [cell for cell in cells if TAG.fullmatch(cell)]
    return len(tags) > 0.9 * len(cells) or tags.count("O") > 0.3 * len(cells)


def _is_outer_level(sentences: Sequence[Sequence[Row]], column: int, *, sure: bool) -> bool:
    """Not syntactic chunks, and not another opinion on the same entities."""
    try:
        levels = [
            [tag_spans([row.cells[c] for row in rows]) for c in (column, column + 1)]
            for rows in sentences
            if all(TAG.fullmatch(row.cells[column]) for row in rows)
        ]
    except DataError:
        return False
    names = [label for outer, _ in levels for _, _, label in outer]
    if not names or 2 * sum(name in _PHRASES for name in names) > len(names):
        return False
    for outer, inner in [] if sure else levels:
        owner = {word: span for span in outer for word in range(span[0], span[1] + 1)}
        if any(first not in owner or owner[first][1] < last for first, last, _ in inner):
            return False
    return True
