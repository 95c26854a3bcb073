"""brat: a text in NAME.txt, and its annotations in NAME.ann."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from incremental_ner.core import DataError, Document, Entity
from incremental_ner.core.limits import check_length

from ..offsets import Counting, code_points, in_code_points, short_line_ends, utf16_units
from ..source import Source

_SPAN = re.compile(r"T\S*\s+(\S+)\s+(\d{1,12} +\d{1,12}(?: *; *\d{1,12} +\d{1,12})*)(?:\s(.*))?")
_OTHER = re.compile(r"[RENAM#*]\S*\s")


def partner(path: Path, suffix: str) -> Path | None:
    """The file beside `path` that has this suffix, in either letter case."""
    return next((other for other in map(path.with_suffix, (suffix, suffix.upper())) if other.is_file()), None)


def read_brat(source: Source) -> Iterator[Document]:
    source.reading.formats.add("brat")
    text_file, span_file = partner(source.path, ".txt"), partner(source.path, ".ann")
    if text_file is None or span_file is None:
        missing = source.path.with_suffix(".txt" if text_file is None else ".ann")
        raise DataError(f"{missing} is missing. brat has a .txt and an .ann file of the same name, side by side.")
    text, spans = Source(text_file, source.reading).whole(), Source(span_file, source.reading)
    lines = list(spans.lines())
    with spans.record():
        with spans.at("its text"):
            check_length(text)
        found = {}
        for number, line in lines:
            with spans.at(f"line {number}"):
                if entity := _entity(line.strip()):
                    found[number] = entity
        entities = in_code_points(text, list(found.values()), _COUNTINGS)
        for number, entity in zip(found, entities, strict=True):
            with spans.at(f"line {number}"):
                Document(text, [entity])
        source.reading.skip("relations, events and notes", sum(bool(line.strip()) for _, line in lines) - len(found))
        with spans.at("its types"):
            yield source.reading.finished(Document(text, [_unwrapped(e, text) for e in entities], id=source.path.stem))


def _unwrapped(entity: Entity, text: str) -> Entity:
    """brat cuts a span into fragments at each line break."""
    pieces = [entity.pieces[0]]
    for start, end in entity.pieces[1:]:
        gap = text[pieces[-1][1] : start]
        pieces.append((pieces.pop()[0] if gap.isspace() and "\n" in gap else start, end))
    return replace(entity, text="", fragments=tuple(pieces))


def _entity(line: str) -> Entity | None:
    if not line or _OTHER.match(line):
        return None
    if not (match := _SPAN.fullmatch(line)):
        raise DataError("this is not a brat annotation. A span is written as T1, a tab, person 0 3, a tab, its text.")
    given = [(int(start), int(end)) for start, end in map(str.split, match[2].split(";"))]
    pieces = sorted(given)
    quote = (match[3] or "") if pieces == given else ""  # The quote follows the order in which they were marked.
    return Entity(pieces[0][0], pieces[-1][1], match[1], quote, fragments=tuple(pieces) if len(pieces) > 1 else ())


_COUNTINGS: list[Counting] = [
    code_points,
    short_line_ends,
    utf16_units,
    lambda text: lambda offset: offset - 1,  # A byte order mark was counted.
]
