"""Texts to windows to batches, and back."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from tqdm.auto import tqdm

from .core import DataError, Document, Entity
from .core.limits import check_length
from .core.settings import ByType
from .methods.capabilities import Overlapping, Predicting, is_nested
from .text import Span, Window
from .text.spans import drop_clashes

if TYPE_CHECKING:
    from accelerate.state import PartialState

BATCH_SIZE = 512
BATCH_TOKENS = 16384
CHUNK_TEXTS = 1024
CHUNK_CHARACTERS = 400_000

Item = TypeVar("Item")
Result = TypeVar("Result")


def _length(window: Any) -> int:
    return len(window.token_ids)


def map_batches(
    function: Callable[[list[Item]], list[Result]],
    items: Sequence[Item],
    *,
    length: Callable[[Item], int] = _length,
    batch_size: int = BATCH_SIZE,
    processes: "PartialState | None" = None,
    progress: str | None = None,
) -> list[Result]:
    """Apply `function` to batches of items of like length. Every process gets all results, in the items' order.

    Processes share out whole batches, so each item is computed once, beside the same items as in one process.
    `progress` names a bar, which is shown if the work takes long.
    """
    batches: list[list[int]] = []
    for index in sorted(range(len(items)), key=lambda index: length(items[index])):
        if not batches or len(batches[-1]) >= min(batch_size, BATCH_TOKENS // length(items[index])):
            batches.append([])
        batches[-1].append(index)
    if processes is not None:
        batches = batches[processes.process_index :: processes.num_processes]
    pairs: list[tuple[int, Result]] = []
    sizes = [sum(length(items[index]) for index in batch) for batch in batches]
    with tqdm(total=sum(sizes), desc=progress, unit=" tokens", delay=5, leave=False, disable=not progress) as bar:
        for batch, size in zip(batches, sizes, strict=True):
            pairs += zip(batch, function([items[index] for index in batch]), strict=True)
            bar.update(size)
    if processes is not None:
        from accelerate.utils import gather_object

        pairs = gather_object(pairs)
    results = dict(pairs)
    return [results[index] for index in range(len(items))]


def predict_windows(method: Predicting, windows: Sequence[Window], **batching: Any) -> list[list[Span]]:
    """`batching` has the keywords of `map_batches`."""
    _without_dropout(method)
    return map_batches(method.predict, windows, **batching)


def predict_texts(
    method: Predicting,
    texts: Sequence[str],
    *,
    min_score: ByType = 0.0,
    keep_overlaps: bool = False,
    on_progress: Callable[[float], Any] | None = None,
    **batching: Any,
) -> list[list[Entity]]:
    """Each text's entities, sorted by start. `on_progress` gets each batch's share of the characters.

    An entity under `min_score` is left out first, so that it displaces no other.
    """
    windows = method.reader.windows(texts)
    characters_a_token = sum(map(len, texts)) / max(sum(map(_length, windows)), 1)

    def predict(batch: list[Window]) -> list[list[Span]]:
        predictions = method.predict(batch)
        if on_progress is not None:
            on_progress(characters_a_token * sum(map(_length, batch)))
        return predictions

    _without_dropout(method)
    found: list[list[Entity]] = [[] for _ in texts]
    least = min_score if isinstance(min_score, Mapping) else dict.fromkeys(method.labels, min_score)
    for window, spans in zip(windows, map_batches(predict, windows, **batching), strict=True):
        found[window.document] += [
            window.entity_of(s) for s in spans if s.first in window.owned and s.score >= least.get(s.label, 0.0)
        ]
    if isinstance(method, Overlapping):
        return [method.settled(entities, keep_overlaps=keep_overlaps) for entities in found]
    return [drop_clashes(entities, nested=is_nested(method)) for entities in found]


def predict_stream(method: Predicting, texts: Iterator[str], **settings: Any) -> Iterator[list[Entity]]:
    """`settings` has the keywords of `predict_texts`."""
    for chunk in chunks(texts, size=_checked_length):
        yield from predict_texts(method, chunk, **settings)


class Finds:
    """One step's entities, with each text predicted once."""

    def __init__(self, method: Predicting) -> None:
        self.method = method
        self._by_text: dict[str, list[Entity]] = {}

    def among(self, documents: Sequence[Document]) -> list[list[Entity]]:
        if texts := list(dict.fromkeys(d.text for d in documents if d.text not in self._by_text)):
            self._by_text.update(zip(texts, predict_texts(self.method, texts), strict=True))
        return [self._by_text[document.text] for document in documents]


def chunks(items: Iterable[Item], *, size: Callable[[Item], int], scale: float = 1) -> Iterator[list[Item]]:
    """As many texts as are held at once, `scale` times over. `size` counts an item's characters."""
    chunk, characters = [], 0
    for item in items:
        chunk.append(item)
        characters += size(item)
        if len(chunk) >= scale * CHUNK_TEXTS or characters >= scale * CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def check_several(texts: Any, call: str) -> None:
    if isinstance(texts, str):
        raise DataError(f"{call} takes several texts.{' For one, call predict.' * (call == 'predict_many')}")
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):  # Iterating would give the columns' names.
        raise DataError(f'{call} takes texts, not a table. Give it one column, such as rows["text"].')
    if not isinstance(texts, Iterable) and not hasattr(texts, "__getitem__"):
        raise DataError(f"{call} takes several texts, not {type(texts).__name__}.")


def _without_dropout(method: Predicting) -> None:
    if (model := getattr(method, "model", None)) is not None:
        model.eval()


def _checked_length(text: str) -> int:
    if not isinstance(text, str):
        hint = " For a list, call predict_many." if isinstance(text, list) else ""
        raise DataError(f"A text must be a string, not {type(text).__name__}.{hint}")
    check_length(text)
    return len(text)
