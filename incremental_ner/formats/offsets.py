"""Offsets as other tools count them, turned into code points."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace

from incremental_ner.core import DataError, Entity
from incremental_ner.text.words import split_words

Counting = Callable[[str], Callable[[int], int]]
"""For a text, what gives an offset's code point, or -1 where the offset lies inside a character."""


def code_points(text: str) -> Callable[[int], int]:
    return lambda offset: offset


def utf16_units(text: str) -> Callable[[int], int]:
    """As JavaScript counts: an emoji is two."""
    pairs = [match.start() + before for before, match in enumerate(re.finditer("[\U00010000-\U0010ffff]", text))]

    def point(offset: int) -> int:
        before = bisect_left(pairs, offset)
        return -1 if before and pairs[before - 1] == offset - 1 else offset - before

    return point


def short_line_ends(text: str) -> Callable[[int], int]:
    """A CRLF is one."""
    ends = [match.start() - before for before, match in enumerate(re.finditer("\r\n", text))]
    return lambda offset: offset + bisect_left(ends, offset)


def in_code_points(text: str, entities: Sequence[Entity], countings: Sequence[Counting]) -> list[Entity]:
    """The entities, by the way of counting that fits most of them; of equals, the first.

    An entity fits if the text there is its quote or, where it has none, if it starts and ends with words. One
    that fits no counting keeps the best one's offsets, for `Document` to judge.
    """
    if not all(isinstance(n, int | float) and n % 1 == 0 for e in entities for piece in e.pieces for n in piece):
        raise DataError("an entity has offsets that are not whole numbers, written without quotes.")
    readings = [[_moved(entity, point) for entity in entities] for point in (count(text) for count in countings)]
    if all(reading == readings[0] for reading in readings):
        return readings[0]
    words = split_words(text)
    starts, ends = {start for start, _ in words}, {end for _, end in words}

    def fits(entity: Entity) -> bool:
        if min(entity.start, entity.end) < 0:
            return False
        found = " ".join(text[start:end] for start, end in entity.pieces)
        if entity.text:
            return found.split() == entity.text.split()
        return entity.start + len(found) - len(found.lstrip()) in starts and entity.start + len(found.rstrip()) in ends

    readings.sort(key=lambda reading: -sum(map(fits, reading)))
    return [next(filter(fits, ways), ways[0]) if ways[0].text else ways[0] for ways in zip(*readings, strict=True)]


def _moved(entity: Entity, point: Callable[[int], int]) -> Entity:
    pieces = tuple((point(int(start)), point(int(end))) for start, end in entity.pieces)
    return replace(entity, start=pieces[0][0], end=pieces[-1][1], fragments=pieces if entity.fragments else ())
