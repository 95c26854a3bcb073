"""Which triplet sequences are well-formed, for targets and for stock `generate`."""

from collections.abc import Mapping, Sequence
from math import inf

import torch
from torch import Tensor
from transformers import LogitsProcessor

from .config import END, JOIN, PointerBartConfig


class TripletGrammar:
    """Allows whole triplets, each with its end at or after its start, none of them twice, and then the end symbol.

    starts, ends: the source positions at which an entity may start and end.
    `limit` is the most triplets and further fragments: two a word, within the decoder's positions.
    `entities` holds each entity's triplet, and the start and end of each further fragment, in one flat list. The
    triplet of a discontinuous entity may come again.
    """

    def __init__(self, config: PointerBartConfig, starts: Sequence[int], ends: Sequence[int]) -> None:
        self._choices = {
            "S": [config.position_index(position) for position in starts if ends and position <= ends[-1]],
            "E": [config.position_index(position) for position in ends],
            "T": [config.first_type_index + number for number in range(len(config.entity_types))],
        }
        self._order, self._joins = config.triplet_order, config.joins_fragments
        self._disjoint, self._ordered = config.disjoint_entities, config.is_ordered
        self.limit = min(2 * len(self._choices["S"]), (config.max_position_embeddings - 2) // 3)
        self._open: dict[str, int] = {}
        self._joining = self._ended = False
        self._pieces = 0
        self.entities: list[tuple[dict[str, int], list[int]]] = []

    def allowed(self) -> list[int]:
        if self._ended:
            return []
        if self._joining:
            return self._fragment_edges()
        if not self._open and (self._pieces >= self.limit or not self._completions({})):
            return [END]
        slot = self._order[len(self._open)]
        earlier = [] if self._disjoint else self.entities
        taken = [t[slot] for t, further in earlier if not further and self._open.items() <= t.items()]
        symbols = [
            symbol
            for symbol in self._options(slot, self._open)
            if symbol not in taken or taken.count(symbol) < self._completions({**self._open, slot: symbol})
        ]
        if self._open:
            return symbols
        return [END, *symbols, JOIN] if self._joins and self.entities and self._fragment_edges() else [END, *symbols]

    def advance(self, symbol: int) -> None:
        if symbol == END:
            self._ended = True
        elif symbol == JOIN:
            self._joining = True
        elif self._joining:
            further = self.entities[-1][1]
            further.append(symbol)
            self._joining = len(further) % 2 == 1
            self._pieces += not self._joining
        else:
            self._open[self._order[len(self._open)]] = symbol
            if len(self._open) == 3:
                self.entities.append((self._open, []))
                if self._disjoint:
                    covered = range(self._open["S"], self._open["E"] + 1)
                    self._choices["S"] = [start for start in self._choices["S"] if start not in covered]
                if self._ordered:
                    self._choices["S"] = [start for start in self._choices["S"] if start >= self._open["S"]]
                self._open = {}
                self._pieces += 1

    def _fragment_edges(self) -> list[int]:
        """The starts or the ends that can come next in the last entity, without making it an earlier one."""
        triplet, further = self.entities[-1]
        earlier = [others for same, others in self.entities[:-1] if same == triplet]

        def ends(edges: list[int]) -> list[int]:
            return [end for end in self._options("E", {"S": edges[-1]}) if [*edges, end] not in earlier]

        if len(further) % 2:
            return ends(further)
        after = further[-1] if further else triplet["E"]
        return [start for start in self._choices["S"] if start > after and (not earlier or ends([*further, start]))]

    def _options(self, slot: str, chosen: Mapping[str, int]) -> Sequence[int]:
        if slot in chosen:
            return [chosen[slot]]
        if slot == "E":
            later = (t["S"] for t, _ in self.entities if t["S"] > chosen["S"]) if self._disjoint else ()
            stop = min(later, default=inf)
            return [end for end in self._choices["E"] if chosen["S"] <= end < stop]
        return self._choices[slot]

    def _completions(self, chosen: Mapping[str, int]) -> int:
        """How many triplets agree with `chosen`, counted only as far as the limit."""
        count = 0
        for start in self._options("S", chosen):
            count += len(self._options("E", {**chosen, "S": start})) * len(self._options("T", chosen))
            if count > self.limit:
                break
        return count


class TripletConstraint(LogitsProcessor):
    """starts, ends: (batch, source), true where an entity may start and end."""

    def __init__(self, config: PointerBartConfig, starts: Tensor, ends: Tensor) -> None:
        self._config = config
        self._bounds = [[row.nonzero().flatten().tolist() for row in rows] for rows in zip(starts, ends, strict=True)]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        beams = len(input_ids) // len(self._bounds)
        constrained = torch.full_like(scores, -torch.inf)
        for row, symbols in enumerate(input_ids[:, 1:].tolist()):
            grammar = TripletGrammar(self._config, *self._bounds[row // beams])
            for symbol in symbols:
                grammar.advance(symbol)
            allowed = grammar.allowed() or [END]
            constrained[row, allowed] = scores[row, allowed].log_softmax(-1)
        return constrained
