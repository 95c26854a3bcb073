"""A corpus as the steps of a protocol. Each step gets only the labels that the protocol allows it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from incremental_ner.core import DataError, Document, SettingsError, labels_in

from .corpus import Corpus
from .presets import Preset
from .slices import equal_parts, filtered_parts, greedy_slices, read_slices, sample
from .tasks import Order, Protocol, Task


@dataclass(frozen=True)
class StepData:
    labels: Task
    train: list[Document]
    dev: list[Document]
    test: list[Document]


def make_steps(
    corpus: Corpus,
    protocol: str = "fg-1-pg-1",
    *,
    preset: Preset | None = None,
    order: Order = None,
    slices: str | Path | None = None,
    train_fraction: float = 1.0,
    joint: bool = False,
    seed: int = 0,
) -> list[StepData]:
    """Train and dev are annotated for a step's own types, and test for all types so far.

    joint: the papers' upper bounds. Train and dev are annotated for all types so far, and under Split and Filter
    they also hold the earlier steps' sentences.
    """
    if not 0 < train_fraction <= 1:
        raise SettingsError(f"train_fraction is {train_fraction}. Give a fraction above 0 and up to 1, such as 0.1.")
    rules = Protocol.parse(protocol)
    corpus = corpus if preset is None else corpus.spelt_as(preset)
    present = labels_in(corpus.train)
    preset = preset or Preset(tuple(sorted(present, key=str.casefold)))
    tasks = rules.tasks(preset, order)
    if missing := [label for task in tasks for label in task if label not in present]:
        raise DataError(
            f"The training data has no entity of {missing}. Its types are {present}. Is it the right corpus?"
        )
    if slices is None:
        train = _share_out(corpus.train, tasks, rules, seed)
    else:
        train = _published(slices, tasks, rules.tasks(preset), len(corpus.train))
    train = [
        sample(numbers, max(round(train_fraction * len(numbers)), 1), seed=f"{seed} {sorted(task)}")
        for numbers, task in zip(train, tasks, strict=True)
    ]
    whole = [list(range(len(corpus.dev)))] * len(tasks)
    dev = whole if rules.train == "greedy" else _share_out(corpus.dev, tasks, rules, seed)

    steps = []
    for number, task in enumerate(tasks):
        seen = tuple(label for earlier in tasks[: number + 1] for label in earlier)
        parts = slice(0 if joint and rules.train != "greedy" else number, number + 1)
        test = filtered_parts(corpus.test, [seen]) if rules.test == "filter" else [list(range(len(corpus.test)))]
        step = StepData(
            task,
            _labelled(corpus.train, train[parts], seen if joint else task),
            _labelled(corpus.dev, dev[parts], seen if joint else task),
            _labelled(corpus.test, test, seen),
        )
        if not step.train:
            raise DataError(f"Step {number + 1} gets none of the {len(corpus.train)} training sentences. Give more.")
        steps.append(step)
    return steps


def fingerprint(steps: Sequence[StepData]) -> str:
    """A hash of everything in the steps."""
    digest = hashlib.sha256()
    for step in steps:
        for part in (step.train, step.dev, step.test):
            digest.update(json.dumps([step.labels, [document.to_dict() for document in part]]).encode())
    return digest.hexdigest()[:16]


def _share_out(documents: Sequence[Document], tasks: Sequence[Task], rules: Protocol, seed: int) -> list[list[int]]:
    if rules.train == "filter":
        return filtered_parts(documents, tasks)
    return (greedy_slices if rules.train == "greedy" else equal_parts)(documents, tasks, seed=seed)


def _published(path: str | Path, tasks: Sequence[Task], listed: Sequence[Task], sentences: int) -> list[list[int]]:
    """The file lists its slices in the protocol's default order. In any other, each stays with its types."""
    by_types = dict(zip(map(frozenset, listed), read_slices(path, steps=len(listed), sentences=sentences), strict=True))
    if strange := [task for task in tasks if frozenset(task) not in by_types]:
        raise SettingsError(f"{path} has slices for {list(listed)}, and none for {strange[0]}. Change the order.")
    return [by_types[frozenset(task)] for task in tasks]


def _labelled(documents: Sequence[Document], parts: Sequence[Sequence[int]], labels: Task) -> list[Document]:
    return [documents[number].restricted_to(labels) for number in sorted(set[int]().union(*parts))]
