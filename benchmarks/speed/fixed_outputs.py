"""Outputs whose lengths are the gold targets', so that untrained weights cost what trained ones do."""

import copy
from collections.abc import Sequence
from typing import Any

from incremental_ner import Document
from incremental_ner.methods.generative.decoding.greedy import Decoded, Grammar


class _Scripted:
    """Offers the choices that a grammar offers along `script`, whichever of them the model takes."""

    def __init__(self, grammar: Grammar, script: Sequence[int]) -> None:
        self._grammar, self._script, self._position = grammar, script, 0

    def allowed(self) -> list[int]:
        allowed, ending = self._grammar.allowed(), self._position == len(self._script) - 1
        return [symbol for symbol in allowed if (symbol == self._script[-1]) == ending]

    def advance(self, symbol: int) -> None:
        self._grammar.advance(self._script[self._position])
        self._position += 1


def with_gold_outputs(method: Any, documents: Sequence[Document]) -> Any:
    """The method, made to write the documents' own entities. The model still scores every choice."""
    scripts = {}
    for window in method.reader.windows([document.text for document in documents]):
        entities = documents[window.document].restricted_to(method.labels).entities
        target = method.encode(window, [span for entity in entities if (span := window.span_of(entity))])
        scripts[tuple(target.input_ids)] = target.labels

    def decode(sources: Sequence[Sequence[int]], grammars: Sequence[Grammar]) -> list[Decoded]:
        pairs = zip(sources, grammars, strict=True)
        return method.decode(sources, [_Scripted(grammar, scripts[tuple(source)]) for source, grammar in pairs])

    scripted = copy.copy(method)
    scripted.decode = decode
    return scripted
