"""Timing contenders in turn, so that a machine's drift reaches all alike."""

import ctypes
import gc
import platform
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import median
from typing import Any

import psutil
import torch
import transformers

from incremental_ner.methods.devices import has_fast_bfloat16


@dataclass
class Trials:
    """One contender's rounds. memory: the most bytes that a round needed beyond those in use when it began."""

    seconds: list[float] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)
    memory: int = 0

    def run(self, job: Callable[[], Any], device: torch.device) -> None:
        with _peak_memory(device) as peak:
            started = time.perf_counter()
            self.results.append(job())
            if device.type == "cuda":
                torch.cuda.synchronize(device)
            self.seconds.append(time.perf_counter() - started)
        self.memory = max(self.memory, peak())

    def times(self, other: "Trials") -> str:
        """This one's time over the other's, round by round."""
        return spread([mine / theirs for mine, theirs in zip(self.seconds, other.seconds, strict=True)])


def interleave(jobs: Mapping[str, Callable[[], Any]], *, rounds: int, device: torch.device) -> dict[str, Trials]:
    """Run every job once a round, every other round backwards."""
    trials = {name: Trials() for name in jobs}
    for number in range(rounds):
        for name in list(jobs)[:: -1 if number % 2 else 1]:
            trials[name].run(jobs[name], device)
            print(f"Round {number + 1}, {name}: {trials[name].seconds[-1]:.2f} s", file=sys.stderr, flush=True)
    return trials


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, and the range if there is more than one value."""
    middle, least, most = (f"{pick(values):.{digits}f}" for pick in (median, min, max))
    return f"{middle} ({least}–{most})" if len(values) > 1 else middle


def print_table(title: str, rows: Sequence[Mapping[str, object]]) -> None:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *([str(cell) for cell in row.values()] for row in rows)]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def describe(device: torch.device) -> str:
    cpu = f"{torch.cpu.get_capabilities().get('cpu_name', platform.machine())}, {torch.get_num_threads()} threads"
    return (
        f"{torch.cuda.get_device_name(device) if device.type == 'cuda' else cpu}, "
        f"{'with' if has_fast_bfloat16(device) else 'without'} fast bfloat16; "
        f"torch {torch.__version__}, transformers {transformers.__version__}"
    )


@contextmanager
def _peak_memory(device: torch.device) -> Iterator[Callable[[], int]]:
    gc.collect()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        idle = torch.cuda.memory_allocated(device)
        yield lambda: torch.cuda.max_memory_allocated(device) - idle
        return
    if platform.libc_ver()[0] == "glibc":  # Or a job would reuse, unseen, what the job before it has freed.
        ctypes.CDLL(None).malloc_trim(0)
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.05):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield lambda: max(sizes) - sizes[0]
    finally:
        done.set()
        watcher.join()
