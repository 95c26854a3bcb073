"""Which words of the source a bracketed output names."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from incremental_ner.text import Window

from ...tokens import Tokens
from .grammar import Brackets


class Mention(NamedTuple):
    """From word `first` to word `last`, written up to the output's position `stop`.

    cursor: the word after the last outer entity.
    """

    first: int
    last: int
    label: str
    stop: int
    cursor: int


_START = Mention(0, 0, "", 0, 0)


def parsed(window: Window, symbols: Sequence[int], levels: Sequence[Brackets], length: int) -> list[Mention]:
    """The entities in the first `length` symbols, or in as many as can be read, if the output was cut off.

    A mention that stands more than once in the words that are left means the first, and one that can be read as two
    entities means two.
    """
    output, path, furthest, tried = tuple(symbols), [_START], [_START], set[Mention]()
    choices = [_after(_START, window, output, levels)]
    while choices and path[-1].stop != length:
        if (mention := next(choices[-1], None)) is None:
            furthest = path.copy() if path[-1].stop > furthest[-1].stop else furthest
            del choices[-1], path[-1]
        elif mention not in tried:
            tried.add(mention)
            path.append(mention)
            choices.append(_after(mention, window, output, levels))
    return (path or furthest)[1:]


def _after(previous: Mention, window: Window, output: Tokens, levels: Sequence[Brackets]) -> Iterator[Mention]:
    words, at, cursor = window.tokens, previous.stop, previous.cursor
    for inner, brackets in enumerate(levels):
        begin, end = (previous.first, cursor) if inner else (cursor, len(words))
        for opening, closings in brackets.items():
            if output[at : (start := at + len(opening))] != opening or start == len(output):
                continue
            for first in [word for word in range(begin, end) if words[word][0] == output[start]]:
                stop = start
                for last in range(first, previous.last if inner and first == begin else end):
                    if output[stop : (stop := stop + len(words[last]))] != words[last]:
                        break
                    for label, closing in closings.items():
                        if output[stop : stop + len(closing)] == closing:
                            yield Mention(first, last, label, stop + len(closing), cursor if inner else last + 1)
