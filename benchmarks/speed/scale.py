"""Measure how the memory and time of `incremental-ner predict` grow with a file's lines and with a text's length."""

import os
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from incremental_ner import IncrementalNER

from .inputs import corpus_of, parser_for, plain_errors, positive
from .timing import describe, interleave, print_table, spread


def peak_megabytes(model: str, data: Path, device: torch.device) -> float:
    """The peak resident memory of the whole command, as the system counted it."""
    command = ["predict", model, str(data), "--output", str(data.with_suffix(".jsonl")), "--device", str(device)]
    process = subprocess.Popen([sys.executable, "-m", "incremental_ner", *command])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(process.returncode)
    return usage.ru_maxrss / (10**6 if sys.platform == "darwin" else 10**6 / 1024)


def compare_lines(model: str, sentences: Sequence[str], *, lines: int, device: torch.device) -> None:
    peaks = {}
    with TemporaryDirectory() as folder:
        for count in (lines, 10 * lines):
            data = Path(folder, "lines.txt")
            data.write_text("\n".join(islice(cycle(sentences), count)), encoding="utf-8")
            peaks[count] = peak_megabytes(model, data, device)
    rows = [
        {"Lines": n, "Peak MB": round(peak), "Over the first's": f"{peak / peaks[lines]:.2f}"}
        for n, peak in peaks.items()
    ]
    print_table(f"The command on a file. {describe(device)}", rows)


def compare_lengths(
    model: str, sentences: Sequence[str], *, characters: int, device: torch.device, rounds: int
) -> None:
    """The longer text is the shorter one ten times, so both are equally hard. Loading is not timed."""
    ner = IncrementalNER.from_pretrained(model, device=device)
    text = " ".join(islice(cycle(sentences), characters))[:characters]
    ner.predict(text[:1000])
    jobs = {str(characters * times): partial(ner.predict, text * times) for times in (1, 10)}
    trials = interleave(jobs, rounds=rounds, device=device)
    rows = [
        {
            "Characters": length,
            "Entities": len(trial.results[0]),
            "Seconds": spread(trial.seconds),
            "Over the first's": trial.times(trials[str(characters)]),
        }
        for length, trial in trials.items()
    ]
    print_table(f"One text. {describe(device)}", rows)


@plain_errors()
def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--model", required=True, help="a model's folder")
    parser.add_argument("--lines", type=positive, default=10_000, help="in the smaller file")
    parser.add_argument("--characters", type=positive, default=100_000, help="in the shorter text")
    flags = parser.parse_args()
    sentences = [document.text for document in corpus_of(flags).test]
    compare_lines(flags.model, sentences, lines=flags.lines, device=flags.device)
    compare_lengths(flags.model, sentences, characters=flags.characters, device=flags.device, rounds=flags.rounds)


if __name__ == "__main__":
    main()
