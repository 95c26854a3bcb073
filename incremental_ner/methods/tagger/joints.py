"""Reading a checkpoint that learned from words cut at spaces.

It has learned a tag for the first piece of `KX-40` or `U.S.`, and what it says of the other pieces is noise. So for the
types that it came with, those pieces go with the first.
"""

from collections.abc import Collection, Sequence
from enum import Enum
from itertools import groupby

from ...data.sentences import is_abbreviation
from ...data.windows import Window
from ...data.words import is_unspaced
from .tags import OUTSIDE


class Joint(Enum):
    """How a word hangs on the one before it."""

    FREE = "not at all"
    LOOSE = "punctuation at the end, which counts only if the model takes it for part of an entity"
    TIGHT = "a piece of the same word"


def followers(window: Window, rows: Sequence[int], inherited: Collection[int]) -> list[bool]:
    """For each word, whether it goes with the one before, whatever its own row. `inherited` are rows too, with O."""
    follows, leader = [], OUTSIDE
    for joint, row in zip(joints(window), rows, strict=True):
        bound = joint is Joint.TIGHT or (joint is Joint.LOOSE and (row != OUTSIDE or leader == OUTSIDE))
        follows.append(bound and row in inherited and leader in inherited)
        leader = leader if follows[-1] else row
    return follows


def joints(window: Window) -> list[Joint]:
    """A window that was not cut from a text has none."""
    if not window.text:
        return [Joint.FREE] * len(window.offsets)
    words = [window.text[start:end] for start, end in window.offsets]
    runs, run = [], 0
    for number, (start, _) in enumerate(window.offsets):
        apart = not number or window.offsets[number - 1][1] != start
        runs.append(run := run + (apart or is_unspaced(words[number]) or is_unspaced(words[number - 1])))
    pieces = ([word for _, word in group] for _, group in groupby(zip(runs, words, strict=True), lambda pair: pair[0]))
    return [joint for group in pieces for joint in _within(group)]


def _within(pieces: Sequence[str]) -> list[Joint]:
    solid = [number for number, piece in enumerate(pieces) if piece[0].isalnum()]
    if len(pieces) == 1 or not solid:
        return [Joint.FREE] * len(pieces)
    first, last = solid[0], solid[-1]
    if last - first >= 2 and pieces[last] in ("s", "S") and pieces[last - 1] in ("'", "’"):
        return [*_within_word(pieces[: last - 1], first, solid[-2]), *[Joint.FREE] * (len(pieces) - last + 1)]
    return _within_word(pieces, first, last)


def _within_word(pieces: Sequence[str], first: int, last: int) -> list[Joint]:
    last += "".join(pieces[last + 1 : last + 2]) == "." and is_abbreviation(pieces[last])
    return [Joint.FREE if n <= first else Joint.TIGHT if n <= last else Joint.LOOSE for n in range(len(pieces))]
