"""Time `detector`: the whole `learn` command against `tagger`'s, prediction after many steps, or ten times the data."""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from transformers import pipeline

from incremental_ner import IncrementalNER, read_documents, write_documents
from incremental_ner.core import labels_in

from ..added_types.trials import TRAINED, trial_named
from .inputs import in_blocks, parser_for, plain_errors, positive
from .tagger import bare_encoder
from .timing import describe, interleave, print_table, spread

Rows = list[dict[str, object]]


def learn(flags: argparse.Namespace, scratch: Path) -> Rows:
    """From the start of Python to its end, with the defaults."""

    def command(data: Path, method: str) -> float:
        model = Path(mkdtemp(dir=scratch))
        words = ["learn", model, data, "--backbone", flags.model, "--method", method, "--device", flags.device]
        subprocess.run([sys.executable, "-m", "incremental_ner", *map(str, words)], check=True, stdout=sys.stderr)
        return sum(path.stat().st_size for path in model.glob("step-2/*")) / 1e6

    rows: Rows = []
    for name in flags.trials:
        write_documents(trial_named(name, flags.corpora, dev=False).steps[0], data := scratch / f"{name}.jsonl")
        jobs = {method: partial(command, data, method) for method in ("detector", "tagger")}
        trials = interleave(jobs, rounds=flags.rounds, device=flags.device)
        for method, trial in trials.items():
            times = {"Seconds": spread(trial.seconds, 1), "Speed-up": trials["tagger"].times(trial)}
            rows.append({"": f"{name}, {method}", **times, "The step, MB": f"{trial.results[0]:.1f}"})
    return rows


def steps(flags: argparse.Namespace, scratch: Path) -> Rows:
    """A step for each of OntoNotes' types, really learned, since a model's finds cost time too."""
    train = read_documents(flags.corpora / "ontonotes5/train.txt")
    texts = [d.text for d in in_blocks(read_documents(flags.corpora / "ontonotes5/test.txt"), flags.sentences)]
    ner, labels = IncrementalNER.from_backbone(flags.model, device=flags.device), labels_in(train)
    for label in labels:
        if label in ner.labels:
            ner.rename(label, f"{label} of the checkpoint")
        own = [document.restricted_to([label]) for document in train]
        ner.learn([*[d for d in own if d.entities][:30], *[d for d in own if not d.entities][:70]], disable_tqdm=True)
    stock = pipeline("token-classification", flags.model, device=flags.device)
    jobs: dict[str, Any] = {
        "The bare encoder": bare_encoder(stock, texts),
        f"{len(labels)} steps": lambda: list(ner.predict_many(texts)),
    }
    trials = interleave(jobs, rounds=flags.rounds, device=flags.device)
    return [
        {
            "": name,
            "Seconds": spread(trial.seconds, 1),
            "Time over floor": trial.times(trials[next(iter(jobs))]),
        }
        for name, trial in trials.items()
    ]


def size(flags: argparse.Namespace, scratch: Path) -> Rows:
    """DATE from OntoNotes, with the default number of epochs. Memory is beyond that of the loaded model."""
    train = [document.restricted_to(["DATE"]) for document in read_documents(flags.corpora / "ontonotes5/train.txt")]
    ner = IncrementalNER.from_backbone(flags.model, device=flags.device)

    def step(sentences: int) -> None:
        ner.learn(train[:sentences], state_memory=flags.state_memory, disable_tqdm=True)
        ner.drop("DATE")

    jobs = {f"{count:,}": partial(step, count) for count in (flags.sentences, 10 * flags.sentences)}
    trials = interleave(jobs, rounds=flags.rounds, device=flags.device)
    return [
        {
            "Sentences": name,
            "Seconds": spread(trial.seconds, 1),
            "Time over the first's": trial.times(trials[next(iter(jobs))]),
            "Peak MB": round(trial.memory / 1e6),
        }
        for name, trial in trials.items()
    ]


@plain_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    parser, measures = parser_for(__doc__), {measure.__name__: measure for measure in (learn, steps, size)}
    parser.add_argument("measure", choices=measures)
    parser.add_argument("corpora", type=Path, help="has the folders of benchmarks.added_types")
    parser.add_argument("--model", default="dslim/bert-base-NER", help="a token classifier")
    parser.add_argument("--trials", nargs="+", default=["restaurant", "date"], help=f"for learn: {TRAINED} sentences")
    parser.add_argument("--sentences", type=positive, default=512, help="those to predict, or the smaller size")
    parser.add_argument("--state_memory", type=float, default=2000.0, help="for size, in megabytes")
    flags = parser.parse_args(arguments)
    with TemporaryDirectory() as scratch:
        print_table(describe(flags.device), measures[flags.measure](flags, Path(scratch)))


if __name__ == "__main__":
    main()
