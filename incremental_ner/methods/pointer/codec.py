"""Spans as triplets of output indices, and back."""

from collections.abc import Sequence

from ...data.windows import Span, Window
from ..base import Target
from ..decoding.distributions import Decoded, allowed_along
from .config import END, PointerBartConfig
from .generation import grammar_for
from .grammar import TripletGrammar


class PointerCodec:
    """For one window. A triplet points at its first word's first token and at its last word's last."""

    def __init__(self, config: PointerBartConfig, window: Window) -> None:
        self._config = config
        self._window = window
        self.input_ids = [config.bos_token_id, *window.token_ids, config.eos_token_id]
        self._starts = [position + 1 for position in window.token_starts[:-1]]
        self._ends = window.token_starts[1:]

    def grammar(self) -> TripletGrammar:
        return grammar_for(self._config, self._starts, self._ends)

    def encode(self, gold: Sequence[Span], pseudo: Sequence[Span] = ()) -> Target:
        """The teacher's triplets in its own order, then the gold ones from left to right, then the end."""
        config, limit = self._config, self.grammar().limit
        gold = sorted(gold, key=lambda span: (span.first, span.last, span.label))
        kept = list(pseudo[: max(limit - len(gold), 0)])
        symbols = []
        for span in [*kept, *gold[:limit]]:
            slots = {
                "S": config.position_index(self._starts[span.first]),
                "E": config.position_index(self._ends[span.last]),
                "T": config.type_index(span.label),
            }
            symbols += [slots[slot] for slot in config.triplet_order]
        symbols.append(END)
        return Target(
            self._window,
            self.input_ids,
            symbols,
            allowed=allowed_along(self.grammar(), symbols),
            gold=gold[:limit],
            pseudo=[(span, range(3 * number, 3 * number + 3)) for number, span in enumerate(kept)],
            lost=[*pseudo[len(kept) :], *gold[limit:]],
        )

    def spans(self, grammar: TripletGrammar, decoded: Decoded) -> list[Span]:
        """The spans that `grammar` has read, in the order of their generation."""
        offset = self._config.position_index(0)
        return [
            Span(
                self._starts.index(triplet["S"] - offset),
                self._ends.index(triplet["E"] - offset),
                self._config.entity_types[triplet["T"] - self._config.first_type_index],
                decoded.confidence(range(3 * number, 3 * number + 3)),
                tuple(decoded.distributions[3 * number : 3 * number + 3]),
            )
            for number, triplet in enumerate(grammar.triplets)
        ]
