"""What a frozen encoder has made of some windows, so that a step runs it over each once."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

from incremental_ner.text import Window


class Memory:
    """For one encoder. It also gives what an `outer` memory holds. `used` and the `budget` are in bytes."""

    def __init__(self, budget: float, outer: "Memory | None") -> None:
        self.used, self._budget, self._outer = 0, budget, outer
        self._held: dict[Any, Any] = {}

    def get(self, window: Window) -> Any:
        return self._held.get((window.text, window.offsets)) or (self._outer and self._outer.get(window))

    def keep(self, window: Window, states: Any, size: int) -> None:
        if self.used + size <= self._budget and self.get(window) is None:
            self._held[window.text, window.offsets] = states
            self.used += size


MEMORY: ContextVar[Memory | None] = ContextVar("memory", default=None)


def reading_once(megabytes: float) -> AbstractContextManager[Memory]:
    return remembering(Memory(megabytes * 1e6, MEMORY.get()))


@contextmanager
def remembering(memory: Memory) -> Iterator[Memory]:
    outer = MEMORY.set(memory)
    try:
        yield memory
    finally:
        MEMORY.reset(outer)
