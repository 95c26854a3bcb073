"""A user's first day with a new type: 50 sentences that have it, unlabelled text, suggestions, and corrections.

The data is OntoNotes, whose gold labels stand in for the user's answers. Finished runs are skipped.

python -m benchmarks.first_day CORPORA --output FILE.jsonl [--labels PRODUCT DATE] [--seeds 0 1 2] [--dev]
"""

import argparse
import copy
import json
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from incremental_ner import Document, IncrementalNER, read_documents
from incremental_ner.evaluation.scoring import score_documents
from incremental_ner.learning.unlabelled import ordinary_sentences
from incremental_ner.methods.memory import reading_once
from incremental_ner.methods.tokens import tokenizing_once

from .speed.inputs import plain_errors
from .speed.timing import print_table

EXAMPLES, UNLABELLED, ROUND, FALSE_FINDS, MISSES = 50, 2000, 25, 7, 3
STATES_MEGABYTES = 12_000
"""The encoder is frozen, so all runs share its states of the scored and the unlabelled sentences."""


def rows(start: IncrementalNER, label: str, seed: int, train: Sequence[Document]) -> Iterator[tuple[str, Any, Any]]:
    """Each row's name, its model, and what its last `learn` returned."""
    own = [document.restricted_to([label]) for document in train]
    drawn = random.Random(seed).sample(own, len(own))
    pool, others = drawn[:UNLABELLED], drawn[UNLABELLED:]
    examples, texts = [d for d in others if d.entities][:EXAMPLES], [document.text for document in pool]

    def learned(documents: Sequence[Document], model: IncrementalNER = start, **settings: Any) -> tuple[Any, Any]:
        ner = copy.copy(model)
        return ner, ner.learn(documents, labels=[label], seed=seed, disable_tqdm=True, **settings)

    alone, result = learned(examples, negatives=False)
    list(alone.predict_many([*texts, *ordinary_sentences()]))  # So that the other rows share their states.
    yield "alone", alone, result
    yield "defaults", *learned(examples)
    first, result = learned(examples, rehearse=texts)
    yield "unlabelled", first, result
    yield "random", *learned([*examples, *pool[: 2 * ROUND]], rehearse=texts)
    ner, answers = first, list[Document]()
    for _ in range(2):
        chosen = {d.text for d in ner.suggest([d.text for d in pool if d not in answers], label=label, count=ROUND)}
        answers += {d.text: d for d in pool if d.text in chosen}.values()
        ner, result = learned([*examples, *answers], rehearse=texts)
    yield "suggested", ner, result
    seen = {*texts, *(document.text for document in examples)}
    unseen = [d for d in random.Random("corrections").sample(own, len(own)) if d.text not in seen]
    yield "corrected", *learned(corrections(first, label, unseen), first)


def corrections(ner: IncrementalNER, label: str, documents: Sequence[Document]) -> list[Document]:
    """The first sentences with one false find and nothing else, and with one entity, which was missed."""
    false, missed = list[Document](), list[Document]()
    for document, entities in zip(documents, ner.predict_many(d.text for d in documents), strict=True):
        counts = (len(document.entities), sum(entity.label == label for entity in entities))
        {(0, 1): false, (1, 0): missed}.get(counts, []).append(document)
        if len(false) >= FALSE_FINDS and len(missed) >= MISSES:
            break
    return [*false[:FALSE_FINDS], *missed[:MISSES]]


def scores(ner: IncrementalNER, label: str, test: Sequence[Document]) -> dict[str, float]:
    gold = [document.restricted_to([label]) for document in test]
    found = [[e for e in own if e.label == label] for own in ner.predict_many(d.text for d in gold)]
    without = [len(own) for document, own in zip(gold, found, strict=True) if not document.entities]
    return {**score_documents(gold, found, [label]).per_label[label].to_dict(), "false_finds": 1000 * fmean(without)}


def table(results: Sequence[dict[str, Any]]) -> list[dict[str, object]]:
    """F1, and in brackets the false finds in 1,000 sentences without the type."""
    lines: list[dict[str, object]] = []
    for row in dict.fromkeys(result["row"] for result in results):
        own = [result for result in results if result["row"] == row]
        by_label = {label: [r for r in own if r["label"] == label] for label in dict.fromkeys(r["label"] for r in own)}
        f1 = {label: 100 * fmean(r["f1"] for r in runs) for label, runs in by_label.items()}
        cells = {k: f"{f1[k]:.1f} ({fmean(r['false_finds'] for r in runs):.0f})" for k, runs in by_label.items()}
        made = [result["corrections"] for result in own if result["corrections"]]
        right = f"{sum(c['right'] for c in made)} of {sum(c['made'] for c in made)}" if made else ""
        lines.append({"Row": row, **cells, "Mean": f"{fmean(f1.values()):.1f}", "Corrections that hold": right})
    return lines


@plain_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, help="has the folder ontonotes5")
    parser.add_argument("--output", type=Path, required=True, help="gets a line for each type, seed and row")
    parser.add_argument("--model", default="dslim/bert-base-NER")
    parser.add_argument("--labels", nargs="+", default=["PRODUCT", "DATE", "WORK_OF_ART"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="each draws its own sentences")
    parser.add_argument("--dev", action="store_true", help="score on dev data, to choose settings")
    flags = parser.parse_args(arguments)
    split = "dev" if flags.dev else "test"
    train, test = (read_documents(flags.corpora / f"ontonotes5/{name}.txt") for name in ("train", split))
    results = [*map(json.loads, flags.output.read_text().splitlines())] if flags.output.exists() else []
    setting = {"model": flags.model, "split": split}
    if any(result["setting"] != setting for result in results):
        parser.error(f"{flags.output} holds runs of another setting. Choose another --output.")
    start, done = IncrementalNER.from_backbone(flags.model), {(r["label"], r["seed"]) for r in results}
    with tokenizing_once(), reading_once(STATES_MEGABYTES):
        for seed, label in ((s, label) for s in flags.seeds for label in flags.labels if (label, s) not in done):
            facts = {"label": label, "seed": seed, "setting": setting}
            own = [
                {"row": row, **facts, **scores(ner, label, test), "corrections": step["corrections"]}
                for row, ner, step in rows(start, label, seed, train)
            ]
            with flags.output.open("a") as file:
                file.writelines(json.dumps(result) + "\n" for result in own)
            results += own
    print_table(f"OntoNotes' {split} file, from {flags.model}", table(results))


if __name__ == "__main__":
    main()
