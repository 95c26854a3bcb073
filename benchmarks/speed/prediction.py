"""Time prediction against stock generate and against the encoder alone."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from incremental_ner import Document, Entity
from incremental_ner.evaluation.scoring import score_documents
from incremental_ner.inference import predict_texts
from incremental_ner.methods.devices import has_fast_bfloat16

from .baseline import encoder_alone, in_file_order, through_generate
from .fixed_outputs import with_gold_outputs
from .inputs import add_model_flags, corpus_of, in_blocks, method_of, parser_for, plain_errors, positive
from .timing import Trials, describe, interleave, print_table, spread

BASELINE, SORTED = "`generate`, file order", "`generate`, sorted"
_BATCH_SIZES = (4, 8, 16, 32, 64, 128, 256, 512, 1024)

Found = list[list[Entity]]


def best_batch_size(job: Callable[[int], Any], *, first: int, most: int, device: torch.device) -> int:
    """Climb from `first` towards larger batches, or else smaller ones, until the time stops falling."""
    seconds: dict[int, float] = {}

    def time_of(size: int) -> float:
        if size not in seconds:
            trials = interleave({f"batches of {size}": partial(job, size)}, rounds=1, device=device)
            (seconds[size],) = (trial.seconds[0] for trial in trials.values())
        return seconds[size]

    best = first
    for larger in (True, False):
        while (size := best * 2 if larger else best // 2) in _BATCH_SIZES and size <= most:
            if time_of(best) <= time_of(size):
                break
            best = size
    return best


def differing(these: Found, those: Found) -> int:
    """How many texts have other entities, scores aside."""
    places = [[[(e.start, e.end, e.label) for e in entities] for entities in found] for found in (these, those)]
    return sum(one != other for one, other in zip(*places, strict=True))


def compare(method: Any, documents: Sequence[Document], *, fixed: bool, rounds: int, alone: int) -> None:
    device, texts = method.model.device, [document.text for document in documents]
    precisions = {"float32": method}
    if has_fast_bfloat16(device) or torch.cpu.get_capabilities().get("avx512_bf16"):  # Also where it is slow.
        precisions["bfloat16"] = copy.deepcopy(method)
        precisions["bfloat16"].prepare_for_prediction(device, torch.bfloat16)
    ready = partial(with_gold_outputs, documents=documents) if fixed else lambda method: method
    stock, ours = ready(through_generate(method)), {name: ready(each) for name, each in precisions.items()}
    for contender in (stock, *ours.values()):
        predict_texts(contender, texts[:16])

    unsorted, by_length = partial(in_file_order, stock, texts), lambda n: predict_texts(stock, texts, batch_size=n)
    best = partial(best_batch_size, most=len(texts), device=device)
    first = 16 if device.type == "cpu" else 256
    sizes = {BASELINE: best(unsorted, first=first), SORTED: best(by_length, first=2 * first)}
    jobs: dict[str, Callable[[], Any]] = {
        BASELINE: partial(unsorted, sizes[BASELINE]),
        SORTED: partial(by_length, sizes[SORTED]),
    }
    for name, contender in ours.items():
        jobs[f"Ours, {name}"] = partial(predict_texts, contender, texts)
        jobs[f"Encoder alone, {name}"] = encoder_alone(contender, texts)
    trials = interleave(jobs, rounds=rounds, device=device)

    def row(name: str, trial: Trials) -> dict[str, object]:
        found = trial.results[0]
        floor = trials["Encoder alone, bfloat16" if "bfloat16" in name else "Encoder alone, float32"]
        scored = found is not None and not fixed
        return {
            "": f"{name}, batches of {sizes[name]}" if name in sizes else name,
            "Seconds": spread(trial.seconds),
            "Speed-up": trials[BASELINE].times(trial),
            "Over sorted": trials[SORTED].times(trial),
            "Time over floor": trial.times(floor),
            "Peak MB": trial.memory // 10**6,
            "F1": f"{100 * score_documents(documents, found, method.labels).micro_f1:.2f}" if scored else "",
            "Sentences that differ": differing(found, trials[BASELINE].results[0]) if scored else "",
        }

    print_table(f"{method.name}, {len(texts)} sentences. {describe(device)}", [row(*pair) for pair in trials.items()])

    few = texts[:: max(len(texts) // alone, 1)][:alone]
    contenders = {"`generate`": stock, **{f"Ours, {name}": contender for name, contender in ours.items()}}
    jobs = {name: partial(in_file_order, contender, few, 1) for name, contender in contenders.items()}
    single = interleave(jobs, rounds=rounds, device=device)
    rows = [
        {
            "": name,
            "Milliseconds a sentence": spread([1000 * seconds / len(few) for seconds in trial.seconds], 0),
            "Speed-up": single["`generate`"].times(trial),
        }
        for name, trial in single.items()
    ]
    print_table(f"{method.name}, {len(few)} sentences, one at a time", rows)


@plain_errors()
def main() -> None:
    parser = parser_for(__doc__)
    add_model_flags(parser)
    parser.add_argument("--sentences", type=positive, default=1024, help="how many of the test file's to predict")
    parser.add_argument("--alone", type=positive, default=32, help="how many of them also to predict one at a time")
    flags = parser.parse_args()
    corpus = corpus_of(flags)
    documents = in_blocks(corpus.test, flags.sentences)
    compare(method_of(flags, corpus), documents, fixed=flags.model is None, rounds=flags.rounds, alone=flags.alone)


if __name__ == "__main__":
    main()
