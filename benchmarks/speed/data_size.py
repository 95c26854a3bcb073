"""Measure how the time and memory of `learn` grow with its data: one epoch of a step that has a teacher."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch

from incremental_ner import Document, IncrementalNER
from incremental_ner.data.slices import sample
from incremental_ner.documents import labels_in

from .inputs import corpus_of, parser_for, positive
from .timing import describe, interleave, print_table, spread


def compare(
    model: Path, documents: Sequence[Document], *, sizes: Sequence[int], device: torch.device, rounds: int, batch: int
) -> None:
    def learn(size: int) -> None:
        ner = IncrementalNER.from_pretrained(model, step=1, device=device)
        label = next(label for label in labels_in(documents) if label not in ner.labels)
        some = [documents[number].restricted_to([label]) for number in sample(range(len(documents)), size, seed=0)]
        ner.learn(some, epochs=1, per_device_train_batch_size=batch, disable_tqdm=True)

    trials = interleave({str(size): partial(learn, size) for size in sizes}, rounds=rounds, device=device)
    rows = [
        {
            "Sentences": size,
            "Seconds": spread(trial.seconds, 1),
            "Time over the first's": trial.times(trials[str(sizes[0])]),
            "Peak MB": trial.memory // 10**6,
        }
        for size, trial in trials.items()
    ]
    print_table(f"One epoch in batches of {batch}. {describe(device)}", rows)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--model", type=Path, required=True, help="a model whose first step lacks a type of the corpus")
    parser.add_argument("--sizes", type=positive, nargs="+", default=[1400, 14000], help="numbers of sentences")
    parser.add_argument("--batch_size", type=positive, default=8, help="sentences an update")
    flags = parser.parse_args()
    train = corpus_of(flags).train
    if max(flags.sizes) > len(train):
        parser.error(f"the corpus has only {len(train)} training sentences")
    compare(flags.model, train, sizes=flags.sizes, device=flags.device, rounds=flags.rounds, batch=flags.batch_size)


if __name__ == "__main__":
    main()
