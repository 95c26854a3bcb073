"""Measure how prediction's time and a model's size grow with its steps. No step is trained."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from incremental_ner import Document
from incremental_ner.core import labels_in
from incremental_ner.experiment.protocols.presets import preset_named
from incremental_ner.inference import predict_texts
from incremental_ner.methods.backbone import Backbone
from incremental_ner.methods.base import options_for
from incremental_ner.methods.registry import method_for_backbone
from incremental_ner.storage.history import History
from incremental_ner.storage.weights import add_step, load_last_step

from .fixed_outputs import with_gold_outputs
from .inputs import corpus_of, in_blocks, parser_for, plain_errors, positive
from .timing import describe, interleave, print_table, spread

STEPS = (1, 4, 18)


def compare(history: History, documents: Sequence[Document], *, device: torch.device, rounds: int) -> None:
    """Each step adds one type. Every model writes the same entities: all of the documents', under the first type."""
    first = labels_in(documents)[0]
    names = [first, *(name for name in preset_named("ontonotes5").types if name != first)]
    documents = [Document(d.text, [replace(entity, label=first) for entity in d.entities]) for d in documents]
    texts, jobs, sizes = [document.text for document in documents], {}, {}
    with TemporaryDirectory() as name:
        folder = Path(name)
        method: Any = load_last_step(folder, history)
        for number, label in enumerate(names[: STEPS[-1]], start=1):
            method = method.extended([label])
            history = add_step(folder, history, method, {})
            if number in STEPS:
                saved = load_last_step(folder, history)
                saved.prepare_for_prediction(device)
                saved = with_gold_outputs(saved, documents)
                predict_texts(saved, texts[:16])
                jobs[str(number)] = partial(predict_texts, saved, texts)
                sizes[str(number)] = _megabytes(folder / history.steps[-1].folder_name), _megabytes(folder)
    trials = interleave(jobs, rounds=rounds, device=device)
    rows = [
        {
            "Steps": name,
            "Seconds": spread(trial.seconds),
            "Time over one step's": trial.times(trials["1"]),
            "Entities": sum(map(len, trial.results[0])),
            "Last step, MB": sizes[name][0],
            "All steps, MB": sizes[name][1],
        }
        for name, trial in trials.items()
    ]
    print_table(f"{history.method}, {len(texts)} sentences. {describe(device)}", rows)


def _megabytes(folder: Path) -> str:
    return f"{sum(file.stat().st_size for file in folder.rglob('*') if file.is_file()) / 10**6:.1f}"


@plain_errors()
def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--backbone", required=True, help="a T5 for prefix, or a BART for pointer")
    parser.add_argument("--lora", action="store_true", help="tune the pointer with LoRA")
    parser.add_argument("--sentences", type=positive, default=256, help="how many of the test file's to predict")
    flags = parser.parse_args()
    backbone = Backbone.pinned(flags.backbone)
    method = method_for_backbone(backbone.config(), None)
    history = History(method.name, backbone, asdict(options_for(method, {"tuning": "lora"} if flags.lora else {})))
    compare(history, in_blocks(corpus_of(flags).test, flags.sentences), device=flags.device, rounds=flags.rounds)


if __name__ == "__main__":
    main()
