"""`BracketGrammar` for a whole batch, in tensors.

A column is one token of a bracket or of the source, and holds the reading of the output in which that token comes next.
Where several readings meet in a column, the one that is least far into the source stays: it allows all that the others
do, but for some inner entities of a mention that itself reads like the output.
"""

from collections.abc import Sequence
from itertools import accumulate, chain

import torch
from torch import Tensor
from torch.nn.functional import pad

from incremental_ner.text import Window

from ...padding import padded
from ..decoding.writing import Dropping
from .grammar import Brackets

EARLIER_START = 0.25
_BITS = 20
_FIELD, _NONE = (1 << _BITS) - 1, 1 << 3 * _BITS


def _reading(cursor: Tensor | int, first: Tensor, edge: Tensor) -> Tensor:
    """Three positions in the source as one number, which is less for the reading that allows more.

    cursor: the end of the last outer entity. first: the start of the open mention, or else of the last one.
    edge: where the open mention must have ended, or else where the last one's last word starts.
    """
    return (cursor << 2 * _BITS) + (first << _BITS) + (_FIELD - edge)


def _fields(reading: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return reading >> 2 * _BITS, (reading >> _BITS) & _FIELD, _FIELD - (reading & _FIELD)


class BracketMasks:
    """The columns are the end, the brackets' tokens, and the source once for each of `levels`: outer, and maybe inner.

    shared: how many columns stand for the same symbol in every row.
    """

    end = 0

    def __init__(
        self, windows: Sequence[Window], levels: Sequence[Brackets], end: int, late_end: bool, device: torch.device
    ) -> None:
        self._late_end, self._levels = late_end, len(levels)
        closings = [dict.fromkeys(own for by_type in level.values() for own in by_type.values()) for level in levels]
        groups = [*levels, *closings]
        chains = [(group, tokens) for group, own in enumerate(groups) for tokens in own]
        tokens = [end, *chain.from_iterable(tokens for _, tokens in chains)]
        self.shared, edges = len(tokens), list(accumulate((len(tokens) for _, tokens in chains), initial=1))
        # A column takes its reading from the one before it, or if it heads a bracket, from its group's.
        feeds, tails = [0, *range(self.shared - 1)], [[False] * self.shared for _ in groups]
        for (group, _), head, stop in zip(chains, edges, edges[1:], strict=False):
            feeds[head], tails[group][stop - 1] = self.shared + 1 + group, True
        feeds[0] = self.shared
        self._feeds, self._tails = torch.tensor(feeds, device=device), torch.tensor(tails, device=device)

        source, starts = (
            torch.from_numpy(padded(rows, 0)).to(device)
            for rows in ([[*window.token_ids, end] for window in windows], [window.token_starts for window in windows])
        )
        self._positions, self._length = torch.arange(source.shape[1], device=device), starts.amax(1, keepdim=True)
        edge = torch.zeros_like(source, dtype=torch.bool).scatter_(1, starts, True)
        self._starts, self._ends = edge & (self._positions < self._length), pad(edge, (-1, 1))
        self._word = (self._positions * self._starts).cummax(1).values
        self.symbols = torch.cat([source.new_tensor(tokens).expand(len(source), -1), *[source] * len(levels)], dim=1)
        self._columns = torch.arange(self.symbols.shape[1], device=device)
        ordered, places = self.symbols.sort(dim=1)
        self._kinds = torch.empty_like(places).scatter_(1, places, pad(ordered.diff(dim=1) != 0, (1, 0)).cumsum(1))
        nothing = torch.zeros_like(self._length)
        self._readings = self._following(torch.full_like(self.symbols, _NONE), _reading(0, nothing, nothing))

    def offered(self) -> Tensor:
        """Of the columns with one symbol, the first that has a reading. So words come in the order of the text."""
        count = len(self._columns)
        live = self._columns.where(self._readings < _NONE, count)
        firsts = torch.full_like(live, count).scatter_reduce_(1, self._kinds, live, "amin")
        return firsts.gather(1, self._kinds) == self._columns

    def choose(self, probabilities: Tensor) -> tuple[Tensor, Tensor]:
        """The likeliest symbol, but before a late end the first mention that is nearly as likely and beats the end.

        A mention that is passed over cannot be written any more, whereas a later one still can.
        """
        (most, best), ending = probabilities.max(1, keepdim=True), probabilities[:, :1]
        if not self._late_end:
            return best, ending
        enough = probabilities[:, 1:] >= torch.maximum(EARLIER_START * most, ending)
        first = enough.to(torch.uint8).argmax(1, keepdim=True) + 1
        return first.where((best > 0) & (self._readings[:, :1] < _NONE), best), ending

    def advance(self, columns: Tensor) -> None:
        self._readings = self._following(self._readings.where(self.symbols == self.symbols.gather(1, columns), _NONE))

    def drop(self, dropping: Dropping) -> None:
        for name in ("symbols", "_length", "_starts", "_ends", "_word", "_kinds", "_readings"):
            setattr(self, name, dropping(getattr(self, name)))

    def _following(self, written: Tensor, between: Tensor | None = None) -> Tensor:
        """Each column's reading, from those whose token has been written. between: the one that is in no entity."""
        brackets, mentions = written[:, : self.shared], written[:, self.shared :].chunk(self._levels, dim=1)
        opened, closed = brackets[:, None].where(self._tails, _NONE).amin(2).chunk(2, dim=1)
        between = closed.amin(1, keepdim=True) if between is None else between
        cursor, first, _ = _fields(between)
        openings = [between if self._late_end else between.where(cursor < self._length, _NONE)]
        if self._levels > 1:
            last_word = self._word.gather(1, (cursor - 1).clamp(0, len(self._positions) - 1))
            openings.append(between.where(last_word > first, _NONE))
        levels = [self._in_source(own, opened[:, level, None], inner=level > 0) for level, own in enumerate(mentions)]
        ending = opened[:, :1] if self._late_end else between
        fed = torch.cat([brackets, ending, *openings, *(closing for closing, _ in levels)], dim=1)
        return torch.cat([fed[:, self._feeds], *(source for _, source in levels)], dim=1)

    def _in_source(self, written: Tensor, opened: Tensor, *, inner: bool) -> tuple[Tensor, Tensor]:
        """The reading that closes a mention, and those of the source's columns."""
        at, (cursor, first, edge) = self._positions, _fields(written)
        closing = _reading(cursor if inner else at + 1, first, self._word).where(self._ends & (written < _NONE), _NONE)
        going_on = pad(written.where(at + 1 < edge, _NONE), (1, -1), value=_NONE)
        cursor, first, last_word = _fields(opened)
        if inner:
            edge = last_word.where(at == first, cursor)
            starting, may = _reading(cursor, at, edge), (first <= at) & (at < edge)
        else:
            starting, may = _reading(0, at, self._length), at >= cursor
        starting = starting.where(may & self._starts & (opened < _NONE), _NONE)
        return closing.amin(1, keepdim=True), torch.minimum(going_on, starting)
