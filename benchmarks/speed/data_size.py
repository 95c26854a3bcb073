"""Measure how the time and memory of `learn` grow with its data: one epoch of a step that has a teacher."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers import AutoModelForSeq2SeqLM

from incremental_ner import Document, IncrementalNER
from incremental_ner.core import labels_in
from incremental_ner.experiment.protocols.slices import sample
from incremental_ner.methods.backbone import Backbone

from .inputs import corpus_of, parser_for, plain_errors, positive
from .timing import describe, interleave, print_table, spread

_DEPTHS = {"bart": ("encoder_layers", "decoder_layers"), "t5": ("num_layers", "num_decoder_layers")}


def first_layers(backbone: Backbone, layers: int, folder: Path) -> Path:
    """The backbone cut short. The less the model costs, the more plainly any other cost shows."""
    config = backbone.config()
    config.update(dict.fromkeys(_DEPTHS[config.model_type], layers))
    backbone.model(AutoModelForSeq2SeqLM, config).save_pretrained(folder)
    backbone.tokenizer().save_pretrained(folder)
    return folder


def compare(
    backbone: str | Path,
    documents: Sequence[Document],
    *,
    sizes: Sequence[int],
    device: torch.device,
    rounds: int,
    batch: int,
) -> None:
    """The teacher learns the corpus's first type from the first size, untimed. The second type is timed."""
    first, second = labels_in(documents)[:2]

    def learn(ner: IncrementalNER, label: str, size: int) -> IncrementalNER:
        some = [documents[number].restricted_to([label]) for number in sample(range(len(documents)), size, seed=0)]
        ner.learn(some, epochs=1, per_device_train_batch_size=batch, disable_tqdm=True)
        return ner

    with TemporaryDirectory() as model:
        learn(IncrementalNER.from_backbone(backbone, device=device), first, sizes[0]).save_pretrained(model)

        def second_step(size: int) -> None:
            learn(IncrementalNER.from_pretrained(model, device=device), second, size)

        trials = interleave({str(size): partial(second_step, size) for size in sizes}, rounds=rounds, device=device)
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


@plain_errors()
def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--backbone", required=True, help="a T5 for prefix, or a BART for pointer")
    parser.add_argument("--layers", type=positive, help="keep only so many layers of its encoder and of its decoder")
    parser.add_argument("--sizes", type=positive, nargs="+", default=[1400, 14000], help="numbers of sentences")
    parser.add_argument("--batch_size", type=positive, default=8, help="sentences an update")
    flags = parser.parse_args()
    train = corpus_of(flags).train
    if max(flags.sizes) > len(train):
        parser.error(f"the corpus has only {len(train)} training sentences")
    with TemporaryDirectory() as folder:
        backbone = flags.backbone
        if flags.layers:
            backbone = first_layers(Backbone.pinned(backbone), flags.layers, Path(folder))
        compare(backbone, train, sizes=flags.sizes, device=flags.device, rounds=flags.rounds, batch=flags.batch_size)


if __name__ == "__main__":
    main()
