"""A list of names, looked up as whole words in any letter case."""

from collections.abc import Iterable, Iterator
from typing import Any

from .words import split_words


class NameList:
    def __init__(self, names: Iterable[str]) -> None:
        self._tree: dict[str, Any] = {}
        for words in filter(None, ([name[a:b].casefold() for a, b in split_words(name)] for name in names)):
            node = self._tree
            for word in [*words, ""]:
                node = node.setdefault(word, {})

    def __bool__(self) -> bool:
        return bool(self._tree)

    def found_in(self, text: str) -> Iterator[tuple[int, int]]:
        """The offsets of the longest name at each place, from the left."""
        offsets, first = split_words(text) if self else [], 0
        while first < len(offsets):
            node, stop = self._tree, first
            for last in range(first, len(offsets)):
                if not (node := node.get(text[slice(*offsets[last])].casefold(), {})):
                    break
                stop = last + 1 if "" in node else stop
            if stop > first:
                yield offsets[first][0], offsets[stop - 1][1]
            first = max(stop, first + 1)
