"""Ways to share a file's sentences out among tasks. Each gives a list of sentence numbers for each task."""

import json
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from incremental_ner.core import DataError, Document

from .tasks import Task


def greedy_slices(documents: Sequence[Document], tasks: Sequence[Task], *, seed: int) -> list[list[int]]:
    """CFNER's slices: a sentence goes to the task of its rarest type that has room, or else to any that has."""
    task_of = {label: number for number, task in enumerate(tasks) for label in task}
    frequency = Counter(entity.label for document in documents for entity in document.entities)
    quotas = [len(documents) * len(task) // len(task_of) for task in tasks]
    slices: list[list[int]] = [[] for _ in tasks]
    draw = random.Random(seed)
    for number, document in enumerate(documents):
        with_room = [task for task, quota in enumerate(quotas) if len(slices[task]) < quota]
        if not with_room:
            break
        labels = sorted({e.label for e in document.entities} & task_of.keys(), key=lambda x: (frequency[x], x))
        own = [task_of[label] for label in labels if task_of[label] in with_room]
        slices[own[0] if own else draw.choice(with_room)].append(number)
    return slices


def equal_parts(documents: Sequence[Document], tasks: Sequence[Task], *, seed: int) -> list[list[int]]:
    """Split: one shuffle, cut into equal parts. A part stays with its types, whatever the tasks' order."""
    numbers = random.Random(seed).sample(range(len(documents)), len(documents))
    size = len(documents) // len(tasks)
    ranks = [sorted(map(sorted, tasks)).index(sorted(task)) for task in tasks]
    return [sorted(numbers[rank * size : (rank + 1) * size]) for rank in ranks]


def filtered_parts(documents: Sequence[Document], tasks: Sequence[Task]) -> list[list[int]]:
    """Filter: every sentence that has one of the task's types."""
    return [[n for n, d in enumerate(documents) if any(e.label in task for e in d.entities)] for task in tasks]


def read_slices(path: str | Path, *, steps: int, sentences: int) -> list[list[int]]:
    try:
        slices = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise DataError(
            f"{path} is not JSON ({error}). It must hold a list of sentence numbers for each step."
        ) from None
    if not isinstance(slices, list) or not all(isinstance(s, list) and all(type(n) is int for n in s) for s in slices):
        raise DataError(f"{path} must hold a list of sentence numbers for each step, as in [[0, 2], [1, 3]].")
    if len(slices) != steps:
        raise DataError(
            f"{path} has {len(slices)} slices, but the protocol has {steps} steps. Is it another protocol's?"
        )
    if outside := [n for numbers in slices for n in numbers if not 0 <= n < sentences]:
        raise DataError(
            f"{path} names sentence {outside[0]}, but the training file's are 0 to {sentences - 1}. "
            "Was it made for another copy of the corpus?"
        )
    return slices


def sample(numbers: Sequence[int], count: int, *, seed: int | str) -> list[int]:
    """At most `count` of the numbers, in file order. With one seed, a smaller sample lies inside a larger one."""
    return sorted(random.Random(seed).sample(list(numbers), len(numbers))[:count])
