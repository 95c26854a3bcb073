"""Learn real annotation files step by step with default settings, as a new user would, and score unseen documents.

python -m benchmarks.real_files TRIAL DATA_DIR [--dev]
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from incremental_ner import Document, Entity, IncrementalNER, read_documents
from incremental_ner.core import labels_in
from incremental_ner.evaluation.scoring import score_entities
from incremental_ner.formats.summary import inner_entities

Trial = tuple[list[tuple[Sequence[Document], Sequence[str]]], Sequence[Document]]
"""Each step's documents and types, and the documents to score."""


def tasteset(folder: Path, dev: bool) -> Trial:
    train = read_documents(folder / "train.jsonl")[:200]
    return [(train, ["QUANTITY", "UNIT"]), (train, ["FOOD"])], _recipes_to_score(folder, dev)


def tasteset_all(folder: Path, dev: bool) -> Trial:
    train = read_documents(folder / "train.jsonl")[:300]
    return [(train, labels_in(train))], _recipes_to_score(folder, dev)


def litbank(folder: Path, dev: bool) -> Trial:
    """The first 20 books by file name; the last 10 are the test, and the 10 before them are dev."""
    books = read_documents(folder)
    rest = [label for label in labels_in(books[:20]) if label != "PER"]
    return [(books[:20], ["PER"]), (books[:20], rest)], books[-20:-10] if dev else books[-10:]


def resume_zh(folder: Path, dev: bool) -> Trial:
    """Three of the eight types from one half of the training file, and the rest from the other."""
    train, first = read_documents(folder / "train.char.bmes"), ["NAME", "ORG", "TITLE"]
    steps = [(train[::2], first), (train[1::2], [label for label in labels_in(train) if label not in first])]
    return [*steps], read_documents(folder / f"{'dev' if dev else 'test'}.char.bmes")


TRIALS = {"tasteset": tasteset, "tasteset-all": tasteset_all, "litbank": litbank, "resume-zh": resume_zh}


def _recipes_to_score(folder: Path, dev: bool) -> list[Document]:
    return read_documents(folder / ("dev.jsonl" if dev else "test.jsonl"))


def breakdown(documents: Sequence[Document], found: Sequence[Sequence[Entity]], labels: Sequence[str]) -> Any:
    """Scores by type; recall of inner and of outer entities; and scores of discontinuous ones."""
    documents = [document.restricted_to(labels) for document in documents]
    result = score_entities([document.entities for document in documents], found, labels).to_dict()
    inner = [set(inner_entities(document)) for document in documents]
    outer = [set(document.entities) - inside for document, inside in zip(documents, inner, strict=True)]
    for name, part in (("inner", inner), ("outer", outer)):
        counts = score_entities(part, found, labels).total
        result[name] = {"recall": counts.recall, "support": counts.support}
    gold = [[entity for entity in document.entities if entity.fragments] for document in documents]
    counts = score_entities(gold, [[e for e in entities if e.fragments] for entities in found], labels).total
    return {**result, "discontinuous": {**counts.to_dict(), "predicted": counts.predicted}}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=TRIALS)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--backbone", default="facebook/bart-base", help="An encoder takes detector.")
    parser.add_argument("--dev", action="store_true", help="Score the dev documents, to choose settings.")
    parser.add_argument("--save", type=Path, help="Keep the model in this folder, and go on from what is there.")
    flags = parser.parse_args(arguments)
    steps, test = TRIALS[flags.trial](flags.data_dir, flags.dev)
    ner = IncrementalNER.from_backbone(flags.backbone)
    for documents, labels in steps:
        training = ner.learn([document.restricted_to(labels) for document in documents], save_to=flags.save)["training"]
        found = list(ner.predict_many(document.text for document in test))
        facts = {name: training[name] for name in ("train_seconds", "updates", "gold_entities", "lost_entities")}
        scores = breakdown(test, found, ner.labels)
        print(json.dumps({"labels": labels, **facts, **scores}), flush=True)


if __name__ == "__main__":
    main()
