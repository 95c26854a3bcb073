"""Reading a checkpoint that learned from a corpus's words, which are larger than ours.

It has learned a tag for the first piece of `KX-40` or `U.S.`, and what it says of the other pieces is noise. So for the
types that it came with, those pieces go with the first. `London/Paris` and `Ann,Bob` are several words in a corpus too.
"""

from collections.abc import Collection, Sequence
from enum import Enum

import regex

from incremental_ner.text import Window
from incremental_ner.text.sentences import ABBREVIATION
from incremental_ner.text.words import UNSPACED, is_unspaced

from .tags import OUTSIDE

_PIECE = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]++"
_CLITIC = r"['’](?i:s|d|m|ll|re|ve)\b"
_LINKS = (
    r"[-‐‑](?:\r?\n)?",  # Oslo-based, also when it is wrapped
    r"[_@\xad\u200c\u200d\u2060]",  # ida@oslo.no, and joiners that cannot be seen
    r"&amp;|&(?![a-z]{2,8};)",  # AT&T, also as HTML has it, but no other escape
    rf"(?!{_CLITIC})['’]",  # O'Neil
    rf"(?<={ABBREVIATION})\.-?",  # U.S.-based
    r"\.(?=[\p{Ll}\p{N}])",  # example.com, 2.5
    r"(?<=\p{N})[,:](?=\p{N})|/(?=\p{N})",  # 1,000, 10:30, KX/40
)
_ADDRESS = r"""[a-z]{2,9}://[^\s<>()\[\]"|]*(?<![.,;:!?'*_`])"""
_COMPOUND = regex.compile(
    rf"{_ADDRESS}|{_PIECE}(?:(?:{'|'.join(_LINKS)}){_PIECE})*+(?:(?<={ABBREVIATION})\.)?", regex.VERSION1
)
_PREFIXED = regex.compile(r"(?<=[.'’])\p{Lu}\p{Ll}")
_CLITIC_START = regex.compile(_CLITIC)


class Joint(Enum):
    """How a word hangs on the one before it."""

    FREE = "not at all"
    LOOSE = "punctuation at the end, which counts only if the model takes it for part of an entity"
    PREFIXED = "the name in O'Neil or Dr.Marsh, which stands alone unless its prefix is an entity"
    TIGHT = "a piece of the same word"


def followers(window: Window, rows: Sequence[int], inherited: Collection[int]) -> list[bool]:
    """For each word, whether it goes with the one before, whatever its own row. `inherited` are rows too, with O."""
    follows, leader = [], OUTSIDE
    for joint, row in zip(joints(window), rows, strict=True):
        bound = (
            joint is Joint.TIGHT
            or (joint is Joint.PREFIXED and leader != OUTSIDE)
            or (joint is Joint.LOOSE and (row != OUTSIDE or leader == OUTSIDE))
        )
        follows.append(bound and row in inherited and leader in inherited)
        leader = leader if follows[-1] else row
    return follows


def starts_a_block(window: Window, word: int) -> bool:
    """Whether the word starts a paragraph, or a further cell of a table's row."""
    gap = window.text[window.offsets[word - 1][1] : window.offsets[word][0]] if word else ""
    return gap.count("\n") > 1 or ("\t" in gap and "\n" not in gap)


def joints(window: Window) -> list[Joint]:
    """A window that was not cut from a text has none."""
    if not window.text or not window.offsets:
        return [Joint.FREE] * len(window.offsets)
    text, found = window.text, []
    compounds = (match.span() for match in _COMPOUND.finditer(text, window.offsets[0][0], window.offsets[-1][1]))
    compound, trailing = next(compounds, None), None
    for start, end in window.offsets:
        while compound and compound[1] <= start:
            compound = next(compounds, None)
        if compound and compound[0] <= start:
            inner = Joint.PREFIXED if _PREFIXED.match(text, start) else Joint.TIGHT
            found.append(inner if start > compound[0] else Joint.FREE)
            trailing = end
        elif start == trailing and not is_unspaced(text[start]) and not _CLITIC_START.match(text, start):
            found.append(Joint.LOOSE)
            trailing = end
        else:
            found.append(Joint.FREE)
    return found
