"""The loop that trains a step's heads on states that are held in memory."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, islice
from typing import Any

import torch
from accelerate.utils import reduce
from transformers import get_scheduler

from incremental_ner.core import TrainingError

from ..memory import MEMORY
from ..tagger.method import TaggerMethod
from ..tagger.words import LAYERS
from ..targets import Sample
from .finding import Finder
from .lessons import Lesson, OnKnownTypes
from .states import Example, Packed, Read, read

STANDARDISING_WORDS = 4096
UNLABELLED_EPOCHS = 12
"""At most, however long the labelled data trains."""


def train(
    lessons: Sequence[Lesson],
    samples: Sequence[Sample],
    arguments: Any,
    *,
    encoder: TaggerMethod,
    finder: Callable[[Packed], Finder],
    on_read: Callable[[Sequence[Sample], Finder], None],
    on_update: Callable[[int, float], None],
) -> None:
    """Each process reads a share of the samples, and all end with the same heads. `on_read` sees each sample once."""
    size, device = arguments.train_batch_size * arguments.gradient_accumulation_steps, arguments.device
    epoch = math.ceil(sum(not sample.rehearsed for sample in samples) / (size * arguments.world_size))
    updates = arguments.max_steps if arguments.max_steps > 0 else math.ceil(arguments.num_train_epochs * epoch)
    order = random.Random(arguments.seed)
    own = order.sample(own := [sample for sample in samples if not sample.rehearsed], len(own))
    own = own[arguments.process_index :: arguments.world_size] or own
    others = [sample for sample in samples if sample.rehearsed]
    rehearsed = any(isinstance(lesson, OnKnownTypes) for lesson in lessons)
    memory = MEMORY.get()
    megabytes = arguments.state_memory - (memory.used / 1e6 if memory else 0)

    def drawn(held: Sequence[Example], most: int) -> Iterator[list[Example]]:
        passes = chain.from_iterable(order.sample(held, len(held)) for _ in count())
        return (list(islice(passes, min(most, len(held)))) for _ in count())

    def beside(held: Sequence[Example], most: int, left: int) -> Iterator[list[Example]]:
        return drawn(held, min(most, math.ceil(UNLABELLED_EPOCHS * len(held) / max(left, 1))))

    def of_part(held: Sequence[Example], own_updates: range) -> Iterator[list[Example]]:
        """Known types are held steady throughout. New ones learn from unlabelled text after the first third."""
        labelled, unlabelled = ([e for e in held if e[0].rehearsed == kind] for kind in (False, True))
        steady = [(replace(sample, origin="rehearsal"), states) for sample, states in unlabelled if rehearsed]
        draws = [drawn(labelled, size), beside(steady, 2 * size, len(own_updates))]
        for update in own_updates:
            if update == max(updates // 3, own_updates.start):
                with torch.autocast(device.type, torch.bfloat16, enabled=arguments.bf16):
                    negatives = [each for lesson in lessons for each in lesson.negatives(labelled, unlabelled)]
                draws.append(beside(negatives, 2 * size, own_updates.stop - update))
            yield list(chain(*map(next, draws)))

    def batches() -> Iterator[list[Example]]:
        """Data that does not fit is learned a part at a time, each for its share of the updates."""
        done = 0
        for part in _parts(_mingled(own, others), encoder, megabytes):
            held = _encoded(part, encoder, arguments, lambda some, batch: on_read(some, finder(batch)))
            if not done:
                _begin(lessons, held, arguments)
            first, done = updates * done // len(own), done + sum(not sample.rehearsed for sample in part)
            yield from of_part(held, range(first, updates * done // len(own)))
            del held

    optimizer = schedule = None
    for batch in batches():
        weights = [weight for lesson in lessons for weight in lesson.head.parameters()]
        if optimizer is None or schedule is None:
            optimizer, schedule = _optimizer(weights, arguments, updates)
        earlier = finder(packed := Packed.of([states for _, states in batch], device))
        with torch.enable_grad(), torch.autocast(device.type, torch.bfloat16, enabled=arguments.bf16):
            losses = [lesson.loss([sample for sample, _ in batch], packed, earlier) for lesson in lessons]
            loss = torch.stack(losses).sum() / sum(not sample.rehearsed for sample, _ in batch)
        loss.backward()
        for weight in weights if arguments.world_size > 1 else ():
            weight.grad = reduce(weight.grad, "mean")
        if not torch.nn.utils.clip_grad_norm_(weights, arguments.max_grad_norm or math.inf).isfinite():
            raise TrainingError("The loss is not finite. Lower the learning rate.")
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        on_update(updates, loss.item())
        batch.clear()
    for lesson in lessons:
        lesson.head.finish_training()


def _mingled(own: Sequence[Sample], others: Sequence[Sample]) -> list[Sample]:
    """So that any stretch has both in proportion. The first is one of `own`."""
    places = [(number / len(kind), sample) for kind in (own, others) for number, sample in enumerate(kind)]
    return [sample for _, sample in sorted(places, key=lambda pair: pair[0])]


def _parts(samples: Sequence[Sample], encoder: TaggerMethod, megabytes: float) -> list[Sequence[Sample]]:
    """Of like size, and as few as the budget allows."""
    size = 2 * LAYERS * encoder.model.get_input_embeddings().weight.shape[1]
    size = max(size, 2 * LAYERS * getattr(encoder.model.config, "hidden_size", 0))
    sizes = [size * len(sample.window.tokens) for sample in samples]
    limit = min(megabytes * 1e6, sum(sizes) / math.ceil(sum(sizes) / (megabytes * 1e6)) + max(sizes))
    parts: list[list[Sample]] = [[]]
    used = 0
    for sample, own in zip(samples, sizes, strict=True):
        if parts[-1] and used + own > limit:
            parts.append([])
            used = 0
        parts[-1].append(sample)
        used += own
    return [*parts]


@torch.no_grad()
def _encoded(
    samples: Sequence[Sample],
    encoder: TaggerMethod,
    arguments: Any,
    on_read: Callable[[Sequence[Sample], Packed], None],
) -> list[Example]:
    """In bfloat16, and in the machine's memory, not an accelerator's."""
    ordered, held = sorted(samples, key=lambda sample: len(sample.window.token_ids)), list[Example]()
    store = torch.empty(0)
    with torch.autocast(arguments.device.type, torch.bfloat16, enabled=arguments.bf16):
        for windows in read(encoder, [sample.window for sample in ordered], keep=False):
            some = ordered[len(held) : len(held) + len(windows)]
            on_read(some, Packed.of(windows, arguments.device))
            if not held:  # One block, which the system gets back whole.
                words = sum(len(sample.window.tokens) for sample in samples)
                store = torch.empty(words, windows[0].states.shape[1], dtype=torch.bfloat16)
            for sample, (states, finds) in zip(some, windows, strict=True):
                held.append((sample, Read(store[: len(states)].copy_(states), finds)))
                store = store[len(states) :]
    return held


def _begin(lessons: Sequence[Lesson], held: Sequence[Example], arguments: Any) -> None:
    some = held[:: math.ceil(sum(len(own.states) for _, own in held) / STANDARDISING_WORDS)]
    states = torch.cat([own.states for _, own in some]).float().to(arguments.device)
    deviation, mean = torch.std_mean(states, dim=0, correction=0)
    if arguments.world_size > 1:
        deviation, mean = reduce([deviation, mean], "mean")
    for lesson in lessons:
        lesson.begin(mean, deviation)


def _optimizer(weights: Sequence[torch.Tensor], arguments: Any, updates: int) -> tuple[Any, Any]:
    settings = {"betas": (arguments.adam_beta1, arguments.adam_beta2), "eps": arguments.adam_epsilon, "fused": True}
    optimizer = torch.optim.AdamW(weights, arguments.learning_rate, weight_decay=arguments.weight_decay, **settings)
    warmup = arguments.get_warmup_steps(updates)
    return optimizer, get_scheduler(
        arguments.lr_scheduler_type, optimizer, warmup, updates, arguments.lr_scheduler_kwargs
    )
