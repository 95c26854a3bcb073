"""A step of a method that trains in a loop of its own."""

import copy
import logging
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tqdm.auto import tqdm

from incremental_ner.core import Document
from incremental_ner.methods.base import Method
from incremental_ner.methods.capabilities import Fitting

from .arguments import IncrementalTrainingArguments
from .plan import nothing_to_learn
from .recipe import MIN_UPDATES, MIN_UPDATES_WITH_NEGATIVES, fitted_epochs
from .samples import by_label, lost_entities, samples_of

logger = logging.getLogger(__name__)


def fit_step(
    previous: Method,
    labels: Sequence[str],
    train: Sequence[Document],
    arguments: IncrementalTrainingArguments,
    *,
    rehearsal: Sequence[str],
    background: Sequence[str],
    built_in: Sequence[str],
    refines: Mapping[str, str],
) -> tuple[Method, dict[str, Any]]:
    """As `train_step`. Rehearsal can only hold a known type steady, which the background does as well."""
    assert isinstance(previous, Fitting)
    started, new = time.monotonic(), [label for label in labels if label not in previous.labels]
    train = [replace(d, annotated_labels=new) if d.annotated_labels is None else d for d in train]
    samples, taught = samples_of(train, previous, ()), [document.restricted_to(labels) for document in train]
    gold = by_label(entity for document in taught for entity in document.entities)
    lost = by_label(lost_entities(taught, ((sample.window, span) for sample in samples for span in sample.gold)))
    if gold and lost == gold:
        raise nothing_to_learn(taught)
    if lost and arguments.process_index == 0:
        logger.warning(
            "These gold entities are not learned: %s. They end inside a word, run across a window's edge, or are "
            "discontinuous, which only pointer can write.",
            lost,
        )
    arguments, ordinary = copy.copy(arguments), len(background) + len(built_in)
    if arguments.fit_epochs:
        least = MIN_UPDATES_WITH_NEGATIVES if new and ordinary else MIN_UPDATES
        arguments.num_train_epochs = fitted_epochs(arguments, len(samples), least)
    rehearsal = rehearsal if len(new) < len(labels) and not ordinary else ()
    for origin, texts in (("rehearsal", rehearsal), ("background", background), ("built-in", built_in)):
        unlabelled = samples_of([*map(Document, texts)], previous, ())
        samples += [replace(sample, origin=origin) for sample in unlabelled]  # type: ignore[arg-type]

    losses: list[float] = []
    hidden, pause = arguments.disable_tqdm or arguments.process_index > 0, 0.1 if sys.stderr.isatty() else 30
    with tqdm(desc="Learning", unit=" updates", mininterval=pause, maxinterval=60, disable=hidden) as bar:

        def on_update(updates: int, loss: float) -> None:
            losses.append(loss)
            bar.total = updates
            bar.update()

        student = previous.fitted(samples, labels, refines, arguments, on_update)
    return student, {
        "train_seconds": time.monotonic() - started,
        "train_documents": len(train),
        "updates": len(losses),
        "gold_entities": gold,
        "lost_entities": lost,
        "rehearsed_texts": len(rehearsal),
        "background_texts": ordinary,
        "log": [{"step": n, "loss": losses[n - 1]} for n in range(len(losses), 0, -max(len(losses) // 10, 1))][::-1],
    }
