"""Concurrent requests as batches for one model at a time."""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from incremental_ner.core import Entity
from incremental_ner.recognizer import IncrementalNER

MAX_REQUESTS, MAX_CHARACTERS = 256, 8_000_000
"""In the queue."""
TURN_CHARACTERS, TEXT_COST = 30_000, 20
"""A batch ends at so many, so that a long request holds the others up for a turn at a time. No text counts as none."""
GATHERING_SECONDS, GATHERING_SHARE = 0.003, 0.1


class QueueFullError(Exception):
    pass


@dataclass
class Job:
    ner: IncrementalNER
    settings: Mapping[str, Any]
    texts: Sequence[str]
    done: asyncio.Future[None]
    found: list[list[Entity]] = field(default_factory=list)


class Batcher:
    """The model runs in a thread, so that the server goes on answering."""

    def __init__(self) -> None:
        self._waiting: deque[Job] = deque()
        self._requests = self._characters = 0
        self._worker: asyncio.Task[None] | None = None
        self._last_turn = 0.0

    async def predict(self, ner: IncrementalNER, texts: Sequence[str], **settings: Any) -> list[list[Entity]]:
        characters = sum(map(len, texts)) + TEXT_COST * len(texts)
        if self._requests >= MAX_REQUESTS or (self._requests and self._characters + characters > MAX_CHARACTERS):
            raise QueueFullError
        job = Job(ner, settings, texts, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        self._requests, self._characters = self._requests + 1, self._characters + characters
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        try:
            await job.done
        finally:
            self._requests, self._characters = self._requests - 1, self._characters - characters
        return job.found

    async def _work(self) -> None:
        clock = asyncio.get_running_loop().time
        while self._waiting:
            # Clients that have just been answered ask again at once, and one large batch is faster than two small.
            until, count = clock() + GATHERING_SHARE * self._last_turn, 0
            while count < (count := len(self._waiting)) and clock() < until:
                await asyncio.sleep(GATHERING_SECONDS)
            started, turn = clock(), self._next_turn()
            await self._answer(turn)
            self._last_turn = clock() - started

    def _next_turn(self) -> list[tuple[Job, Sequence[str]]]:
        """The oldest jobs of one model and one setting, each with its share of the turn."""
        first, turn, room = self._waiting[0], [], TURN_CHARACTERS
        for job in [job for job in self._waiting if job.ner is first.ner and job.settings == first.settings]:
            stop = len(job.found)
            while stop < len(job.texts) and room > 0:
                room, stop = room - len(job.texts[stop]) - TEXT_COST, stop + 1
            self._waiting.remove(job)
            turn.append((job, job.texts[len(job.found) : stop]))
            if room <= 0:
                break
        return turn

    async def _answer(self, turn: Sequence[tuple[Job, Sequence[str]]]) -> None:
        first, texts = turn[0][0], [text for _, own in turn for text in own]
        try:
            found = iter(await asyncio.to_thread(lambda: list(first.ner.predict_many(texts, **first.settings))))
        except Exception as error:
            if len(turn) == 1 and not first.done.done():
                first.done.set_exception(error)
            for alone in turn if len(turn) > 1 else ():  # So that one request's fault fails no other.
                await self._answer([alone])
            return
        for job, own in turn:
            job.found += [next(found) for _ in own]
            if job.done.done():  # Its request was cancelled.
                continue
            if len(job.found) < len(job.texts):
                self._waiting.append(job)
            else:
                job.done.set_result(None)
