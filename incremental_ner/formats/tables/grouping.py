"""Which rows of a table with a word a row make a sentence."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

from ..certainty import Name, meaning, plain_name

_GROUP_NAME = re.compile(r"(sent|sentence|doc|document|text|example)( ?(id|idx|no|nr|num|number|index))?")

_ID_NAME = re.compile(r".*\b(id|idx|no|nr|num|number|index|key|file|filename)")


def sentence_starts(columns: Mapping[str, Sequence[str]], after_empty_rows: Sequence[int]) -> set[int]:
    """A column that is named for sentences groups the rows. Otherwise empty rows do, and any that numbers them."""
    if named := [cells for name, cells in columns.items() if _GROUP_NAME.fullmatch(plain_name(name))]:
        return {start for cells in named for start in _changes(cells)}
    others, alone = (name for name in columns if meaning(name) == Name.UNKNOWN), len(after_empty_rows) == 1
    return set(after_empty_rows).union(*(_group_starts(columns[n], plain_name(n), alone=alone) for n in others))


def is_an_id(cells: Sequence[str]) -> bool:
    """Whether all are numbers, or each stands for several rows and then never again."""
    return all(map(str.isdecimal, cells)) or len(_changes(cells)) == len(set(cells) - {""}) <= 2 / 3 * len(cells)


def _changes(cells: Sequence[str]) -> list[int]:
    """A value goes on while it stays the same or is left out."""
    filled = [(number, cell) for number, cell in enumerate(cells) if cell]
    return [next(run)[0] for _, run in groupby(filled, key=lambda pair: pair[1])]


def _group_starts(cells: Sequence[str], name: str, *, alone: bool) -> list[int]:
    """Where a count of words starts again, or a value ends that stands for several rows and never comes back."""
    changes, is_id = _changes(cells), _ID_NAME.fullmatch(name)
    may_count = len(changes) == len(cells) or re.match(r"word|tok|position|i(d|dx|ndex)$", name)
    if may_count and all(cell.isdecimal() and len(cell) < 19 for cell in cells):
        again = [n for n, (a, b) in enumerate(pairwise(map(int, cells)), start=1) if b != a + 1]
        if 2 * len(again) < len(cells) - 1 and all(cells[number] == cells[0] for number in again):
            return again
    unique, long = len(changes) == len(set(cells) - {""}), len(changes) <= 2 / 3 * len(cells)
    if re.search(r"tag|label|class|type|entit|word|token|vocab|input", name) or len(changes) == len(cells):
        return []
    return changes if (is_id and unique) or (alone and long and (is_id or unique)) else []
