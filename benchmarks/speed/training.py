"""Time a step with the default settings against one in float32, with random batches and the plain optimizer."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from incremental_ner.evaluation.scoring import score_documents
from incremental_ner.experiment.protocols.splits import StepData, make_steps
from incremental_ner.inference import predict_texts
from incremental_ner.learning.recipe import training_arguments
from incremental_ner.learning.step import train_step
from incremental_ner.storage.history import History
from incremental_ner.storage.weights import load_last_step

from .inputs import corpus_of, in_blocks, parser_for, plain_errors, positive
from .timing import Trials, describe, print_table, spread

PLAIN = {"bf16": False, "train_sampling_strategy": "random", "optim": "adamw_torch"}


def learn(previous: Any, step: StepData, device: torch.device, **settings: Any) -> Any:
    """The whole step but saving: the teacher's pass, the targets and the updates."""
    with TemporaryDirectory() as folder:
        quiet = {"output_dir": folder, "save_strategy": "no", "disable_tqdm": True}
        arguments = training_arguments(type(previous), previous.options, quiet | settings, device=device, has_dev=False)
        return train_step(previous, step.labels, train=step.train, dev=None, arguments=arguments, quiet=True)[0]


def compare(previous: Any, step: StepData, *, device: torch.device, rounds: int, **settings: Any) -> None:
    """Each round has a seed of its own, so the range of F1 shows the noise."""
    contenders = {"Plain": PLAIN, "Defaults": {}}
    trials = {name: Trials() for name in contenders}
    scores: dict[str, list[float]] = {name: [] for name in contenders}
    for seed in range(rounds):
        for name in list(contenders)[:: -1 if seed % 2 else 1]:
            trials[name].run(partial(learn, previous, step, device, **settings, **contenders[name], seed=seed), device)
            student = trials[name].results.pop()
            found = predict_texts(student, [document.text for document in step.test])
            scores[name].append(100 * score_documents(step.test, found, student.labels).micro_f1)
            print(f"Seed {seed}, {name}: {trials[name].seconds[-1]:.1f} s, F1 {scores[name][-1]:.2f}", flush=True)
    rows = [
        {
            "": name,
            "Seconds": spread(trial.seconds, 1),
            "Speed-up": trials["Plain"].times(trial),
            "Peak MB": trial.memory // 10**6,
            "F1": spread(scores[name]),
        }
        for name, trial in trials.items()
    ]
    print_table(f"{previous.name}, {len(step.train)} sentences for {', '.join(step.labels)}. {describe(device)}", rows)


@plain_errors()
def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--model", type=Path, required=True, help="a model that follows fg-1-pg-1 before --step")
    parser.add_argument("--step", type=positive, default=2, help="the step of fg-1-pg-1 to learn")
    parser.add_argument("--train_fraction", type=float, default=0.1, help="the share of the step's sentences to use")
    parser.add_argument("--epochs", type=float, default=4, help="how often to go through them")
    parser.add_argument("--sentences", type=positive, default=512, help="how many of the dev file's to score")
    flags = parser.parse_args()
    corpus, history = corpus_of(flags), History.read(flags.model)
    if flags.step > len(history.steps):
        parser.error(f"{flags.model} has {len(history.steps)} steps")
    steps = make_steps(
        replace(corpus, test=in_blocks(corpus.dev, flags.sentences)),
        "fg-1-pg-1",
        train_fraction=flags.train_fraction,
    )
    previous = load_last_step(flags.model, replace(history, steps=history.steps[: flags.step - 1]))
    compare(previous, steps[flags.step - 1], device=flags.device, rounds=flags.rounds, num_train_epochs=flags.epochs)


if __name__ == "__main__":
    main()
