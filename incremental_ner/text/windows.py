"""Windows: the pieces of a text that a model reads at once."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain, pairwise

from incremental_ner.core import Entity

from .spans import Span


@dataclass(frozen=True)
class Window:
    """Consecutive words of text number `document`, with the offsets and the token ids of each.

    Windows may overlap. Each answers for the entities that start at one of its `owned` words. `text` is the whole
    text that the offsets count in, and empty if the window was made up of tokens.
    """

    document: int
    offsets: tuple[tuple[int, int], ...]
    tokens: tuple[tuple[int, ...], ...]
    owned: range
    text: str = field(default="", compare=False, repr=False)

    @cached_property
    def token_ids(self) -> list[int]:
        return list(chain.from_iterable(self.tokens))

    @cached_property
    def token_starts(self) -> list[int]:
        """Where each word starts in `token_ids`, and then where the last one ends."""
        return [0, *accumulate(map(len, self.tokens))]

    def keeping(self, words: Sequence[int]) -> "Window":
        """A training copy of only these words. It answers for no entity."""
        offsets, tokens = tuple(self.offsets[word] for word in words), tuple(self.tokens[word] for word in words)
        return Window(self.document, offsets, tokens, owned=range(0))

    def span_of(self, entity: Entity) -> Span | None:
        """The entity as a span, if each of its pieces starts and ends with words of this window."""
        pieces = []
        for start, end in entity.pieces:
            first = bisect_left(self.offsets, start, key=lambda word: word[0])
            last = bisect_left(self.offsets, end, key=lambda word: word[1])
            if not first <= last < len(self.offsets) or (self.offsets[first][0], self.offsets[last][1]) != (start, end):
                return None
            pieces.append((first, last))
        return Span(pieces[0][0], pieces[-1][1], entity.label, fragments=tuple(pieces) if entity.fragments else ())

    def entity_of(self, span: Span) -> Entity:
        if not span.fragments:
            start, end = self.offsets[span.first][0], self.offsets[span.last][1]
            return Entity(start, end, span.label, self.text[start:end], span.score)
        pieces = tuple((self.offsets[first][0], self.offsets[last][1]) for first, last in span.pieces)
        quote = " ".join(self.text[start:end] for start, end in pieces)
        return Entity(pieces[0][0], pieces[-1][1], span.label, quote, span.score, pieces)


def cut_windows(
    document: int,
    offsets: Sequence[tuple[int, int]],
    tokens: Sequence[tuple[int, ...]],
    *,
    budget: int,
    sentences: Sequence[int] = (),
    passage: int = 0,
    breaks: Sequence[int] = (),
    text: str = "",
) -> list[Window]:
    """Cut words into windows of at most `budget` tokens, and give each word one owner.

    sentences: the words at which a further sentence starts. Sentences share a window of up to `passage` tokens.
    breaks: the words at which a further window must start.
    """
    starts = [0, *accumulate(map(len, tokens))]
    if offsets and starts[-1] <= budget and not sentences and not breaks:
        return [Window(document, tuple(offsets), tuple(tokens), range(len(offsets)), text)]
    edges, forced = [0], set(breaks)
    for begin, end in pairwise([*sorted({*sentences, *forced}), len(offsets)]):
        if begin in forced or starts[end] - starts[edges[-1]] > min(passage, budget):
            edges.append(begin)
    return [
        Window(document, tuple(offsets[first:stop]), tuple(tokens[first:stop]), owned, text)
        for begin, end in pairwise([*edges, len(offsets)])
        for first, stop, owned in _overlapping(starts, begin, end, budget)
    ]


def _overlapping(starts: Sequence[int], begin: int, end: int, budget: int) -> Iterator[tuple[int, int, range]]:
    """An entity starts in its owner and runs to the right, so most of an overlap belongs to the later window."""
    overlap = min(max(budget // 4, 16), budget // 2)
    first = owned_from = begin
    while owned_from < end:
        stop = min(max(bisect_right(starts, starts[first] + budget) - 1, first + 1), end)
        following = max(bisect_left(starts, starts[stop] - overlap), first + 1)
        owned_to = stop if stop == end else max(following + (stop - following) // 3, owned_from)
        yield first, stop, range(owned_from - first, owned_to - first)
        first, owned_from = following, owned_to
