"""Texts to windows to batches, and back."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from accelerate.state import PartialState
from accelerate.utils import gather_object

from .data.spans import Span, drop_clashes
from .data.windows import Window
from .documents import Entity
from .methods import Method

BATCH_SIZE = 512
BATCH_TOKENS = 16384

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_batches(
    function: Callable[[list[Item]], list[Result]],
    items: Sequence[Item],
    *,
    length: Callable[[Item], int],
    batch_size: int = BATCH_SIZE,
    processes: PartialState | None = None,
) -> list[Result]:
    """Apply `function` to batches of items of like length. Every process gets all results, in the items' order.

    Processes share out whole batches, so each item is computed once, beside the same items as in one process.
    """
    batches: list[list[int]] = []
    for index in sorted(range(len(items)), key=lambda index: length(items[index])):
        if not batches or len(batches[-1]) >= min(batch_size, BATCH_TOKENS // length(items[index])):
            batches.append([])
        batches[-1].append(index)
    if processes is not None:
        batches = batches[processes.process_index :: processes.num_processes]
    pairs = [pair for batch in batches for pair in zip(batch, function([items[i] for i in batch]), strict=True)]
    results = dict(pairs if processes is None else gather_object(pairs))
    return [results[index] for index in range(len(items))]


def predict_windows(
    method: Method, windows: Sequence[Window], *, batch_size: int = BATCH_SIZE, processes: PartialState | None = None
) -> list[list[Span]]:
    method.model.eval()
    return map_batches(method.predict, windows, length=_length, batch_size=batch_size, processes=processes)


def predict_texts(
    method: Method, texts: Sequence[str], *, batch_size: int = BATCH_SIZE, processes: PartialState | None = None
) -> list[list[Entity]]:
    """Each text's entities, sorted by start."""

    def owned_entities(batch: list[Window]) -> list[list[Entity]]:
        return [
            [window.entity_of(span, texts[window.document]) for span in spans if span.first in window.owned]
            for window, spans in zip(batch, method.predict(batch), strict=True)
        ]

    windows = method.windows(texts)
    method.model.eval()
    predictions = map_batches(owned_entities, windows, length=_length, batch_size=batch_size, processes=processes)
    found: list[list[Entity]] = [[] for _ in texts]
    for window, entities in zip(windows, predictions, strict=True):
        found[window.document] += entities
    return [drop_clashes(entities, nested=method.nested) for entities in found]


def _length(window: Window) -> int:
    return len(window.token_ids)
