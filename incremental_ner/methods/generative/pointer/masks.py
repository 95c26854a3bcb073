"""`TripletGrammar` for a whole batch, in tensors. Its columns are the slots of `IndexSymbols`."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..decoding.writing import Dropping
from .config import END, FIRST_POSITION, JOIN, PointerBartConfig


class TripletMasks:
    """starts, ends: (rows, source), true at the first and at the last token of a word.

    A triplet and a further fragment are both three symbols, so all rows are at the same place in one.
    """

    end = END

    def __init__(self, config: PointerBartConfig, starts: Tensor, ends: Tensor) -> None:
        self._config, self._position = config, 0
        (rows, source), self._type_count = starts.shape, len(config.entity_types)
        self._columns = torch.arange(FIRST_POSITION + source + self._type_count, device=starts.device)
        self._types = self._columns >= FIRST_POSITION + source
        self.symbols = (self._columns + self._types * (config.max_position_embeddings - source)).expand(rows, -1)
        self._starts, self._ends = (pad(edges, (FIRST_POSITION, self._type_count)) for edges in (starts, ends))
        self._limit = (2 * starts.sum(1, keepdim=True)).clamp(max=(config.max_position_embeddings - 2) // 3)
        self._covered = torch.zeros_like(self._starts)
        self._first, self._last = torch.zeros_like(self._limit), torch.zeros_like(self._limit)
        self._joining = torch.zeros_like(self._limit, dtype=torch.bool)
        self._earlier = None if config.disjoint_entities else _Earlier(self._ends)

    def offered(self) -> Tensor:
        place, earlier = self._position % 3, self._earlier
        slot = self._config.triplet_order[place]
        offered = self._starts if slot == "S" else self._ends_from_first() if slot == "E" else self._types
        if earlier is not None:
            offered = offered & (earlier.taken(earlier.alike if place else earlier.begins) < self._completions(earlier))
        if place and earlier is not None and self._config.joins_fragments:
            fresh_ends = self._ends_from_first() & (earlier.taken(earlier.alike) == 0)
            further = self._further_starts(earlier, earlier.alike) if place == 1 else fresh_ends
            return torch.where(self._joining, further, offered)
        if place:
            return offered
        going = (self._position // 3 < self._limit) & self._starts.any(1, keepdim=True) & bool(self._type_count)
        offered = offered & going
        offered[:, END] = True
        if self._position and earlier is not None and self._config.joins_fragments:
            offered[:, JOIN] = going[:, 0] & self._further_starts(earlier, earlier.after_joining()).any(1)
        return offered

    def choose(self, probabilities: Tensor) -> tuple[Tensor, Tensor]:
        """From left to right, a later start also says that an entity is none."""
        columns, ending = probabilities.argmax(1, keepdim=True), probabilities[:, END, None]
        if self._config.is_ordered and self._position % 3 == 0:
            ending = ending + (probabilities * (self._columns > columns)).sum(1, keepdim=True)
        return columns, ending

    def advance(self, columns: Tensor) -> None:
        config, place = self._config, self._position % 3
        if place == 0:
            self._joining = columns == JOIN
        slot, joining = config.triplet_order[place], self._joining
        self._first = columns.where(torch.where(joining, place == 1, slot == "S"), self._first)
        self._last = columns.where(torch.where(joining, place == 2, slot == "E"), self._last)
        if place == 2 and config.disjoint_entities:
            self._covered = self._covered | ((self._first <= self._columns) & (self._columns <= self._last))
            self._starts = self._starts & ~self._covered
        if place == 2 and config.is_ordered:
            self._starts = self._starts & (joining | (self._columns >= self._first))
        if self._earlier is not None:
            self._earlier.advance(columns, joining, opening=place == 0)
        self._position += 1

    def drop(self, dropping: Dropping) -> None:
        self.symbols = self.symbols[: dropping.left]
        for name in ("_starts", "_ends", "_limit", "_covered", "_first", "_last", "_joining"):
            setattr(self, name, dropping(getattr(self, name)))
        if self._earlier is not None:
            self._earlier.drop(dropping)

    def _ends_from_first(self) -> Tensor:
        """No further than to the next entity, if entities are disjoint."""
        ahead = self._columns >= self._first
        return self._ends & ahead & ((self._covered & ahead).cumsum(1) == 0)

    def _further_starts(self, earlier: "_Earlier", alike: Tensor) -> Tensor:
        return self._starts & (self._columns > self._last) & (earlier.taken(alike) < earlier.ends_from)

    def _completions(self, earlier: "_Earlier") -> Tensor | int:
        """How many triplets can follow from a column of the open slot."""
        order = self._config.triplet_order
        slot, later = order[self._position % 3], order[self._position % 3 + 1 :]
        types = self._type_count if "T" in later else 1
        if "E" not in later:
            return types
        if slot == "S":
            return types * earlier.ends_from
        if "S" in later:
            return (earlier.ends_from * self._starts).sum(1, keepdim=True)
        return earlier.ends_from.gather(1, self._first)


class _Earlier:
    """What has been written, so that no entity comes twice. These are (rows, positions):

    begins: where an entity began. alike: where one that so far is the same as the open one went on.
    """

    def __init__(self, ends: Tensor) -> None:
        self.ends_from = ends.flip(1).cumsum(1).flip(1)
        self._written = self.ends_from[:, :0]
        self.begins = self.alike = self._in_last_piece = ends[:, :0]

    def taken(self, positions: Tensor) -> Tensor:
        """(rows, columns): how many entities have the column at one of `positions`, and end with that piece."""
        return torch.zeros_like(self.ends_from).scatter_add_(1, self._written, (positions & self._in_last_piece).long())

    def after_joining(self) -> Tensor:
        return pad(self.alike & (self._written == JOIN), (1, -1))

    def advance(self, columns: Tensor, joining: Tensor, *, opening: bool) -> None:
        begins = ~joining & opening
        self.alike = pad(torch.where(begins, self.begins, self.alike) & (self._written == columns), (1, 0))
        if opening:
            self._in_last_piece[:, -3:] &= ~joining
        self._in_last_piece = pad(self._in_last_piece, (0, 1), value=True)
        self._written, self.begins = torch.cat([self._written, columns], 1), torch.cat([self.begins, begins], 1)

    def drop(self, dropping: Dropping) -> None:
        vars(self).update({name: dropping(rows) for name, rows in vars(self).items()})
