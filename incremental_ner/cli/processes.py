"""Tagging a stream of records, in one process or shared out among those of `accelerate launch`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from incremental_ner.formats.texts import Record
from incremental_ner.inference import chunks
from incremental_ner.recognizer import IncrementalNER


@dataclass(frozen=True)
class Processes:
    count: int
    index: int
    device: Any

    @classmethod
    def launched(cls, count: int, device: str | None) -> "Processes":
        """One process imports no torch here, because an export to ONNX needs none."""
        if count == 1:
            return cls(1, 0, device)
        from accelerate.state import PartialState

        from incremental_ner.methods.devices import choose_device

        state = PartialState(cpu=(chosen := choose_device(device)).type == "cpu")
        return cls(state.num_processes, state.process_index, chosen if chosen.type == "cpu" else state.device)

    def gathered(self, own: Any) -> list[Any]:
        if self.count == 1:
            return [own]
        from accelerate.utils import gather_object

        return gather_object([own])

    def finish(self) -> None:
        if self.count > 1:
            from accelerate.state import PartialState

            PartialState().destroy_process_group()


def tag_records(
    ner: IncrementalNER,
    records: Iterable[tuple[Record, str]],
    processes: Processes,
    on_progress: Callable[[float], Any],
    **settings: Any,
) -> Iterator[tuple[Record, str]]:
    """Each record with its `entities`, and its text, in order. Every process reads all records and gets all results."""
    count = processes.count
    for chunk in chunks(records, size=lambda pair: len(pair[1]), scale=count):
        texts = [text for _, text in chunk[processes.index :: count]]
        found = list(ner.predict_many(texts, on_progress=lambda done: on_progress(count * done), **settings))
        shares = processes.gathered(found)
        for number, (record, text) in enumerate(chunk):
            entities = shares[number % count][number // count]
            yield {**record, "entities": [entity.to_dict() for entity in entities]}, text
