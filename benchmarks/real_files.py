"""Learn real annotation files step by step with default settings, as a new user would, and score unseen documents.

python -m benchmarks.real_files TRIAL DATA_DIR [--dev]
"""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from incremental_ner import Document, Entity, IncrementalNER, read_documents
from incremental_ner.documents import labels_in
from incremental_ner.evaluation.scoring import score_entities

Trial = tuple[list[tuple[Sequence[Document], Sequence[str]]], Sequence[Document]]
"""Each step's documents and types, and the documents to score."""


def tasteset(folder: Path, dev: bool) -> Trial:
    train = read_documents(folder / "train.jsonl")[:200]
    return [(train, ["QUANTITY", "UNIT"]), (train, ["FOOD"])], _recipes_to_score(folder, dev)


def tasteset_all(folder: Path, dev: bool) -> Trial:
    train = read_documents(folder / "train.jsonl")
    return [(train, labels_in(train))], _recipes_to_score(folder, dev)


def litbank(folder: Path, dev: bool) -> Trial:
    """The first 20 books by file name; the last 10 are the test, and the 10 before them are dev."""
    books = read_documents(folder)
    rest = [label for label in labels_in(books[:20]) if label != "PER"]
    return [(books[:20], ["PER"]), (books[:20], rest)], books[-20:-10] if dev else books[-10:]


TRIALS = {"tasteset": tasteset, "tasteset-all": tasteset_all, "litbank": litbank}


def _recipes_to_score(folder: Path, dev: bool) -> list[Document]:
    return read_documents(folder / ("dev.jsonl" if dev else "test.jsonl"))


def is_inner(entity: Entity, others: Sequence[Entity]) -> bool:
    """Whether it lies inside a longer entity that is in one piece."""
    return any(
        not other.fragments and other.start <= entity.start and entity.end <= other.end
        for other in others
        if (other.start, other.end) != (entity.start, entity.end)
    )


def breakdown(gold: Sequence[Sequence[Entity]], found: Sequence[Sequence[Entity]], labels: Sequence[str]) -> Any:
    """Scores by type; recall of inner and of outer entities; and scores of discontinuous ones."""

    def those(lists: Sequence[Sequence[Entity]], keep: Callable[[Entity, Sequence[Entity]], Any]) -> list[list[Entity]]:
        return [[entity for entity in entities if keep(entity, entities)] for entities in lists]

    gold = those(gold, lambda entity, _: entity.label in labels)
    result = score_entities(gold, found, labels).to_dict()
    for name, inside in (("inner", True), ("outer", False)):
        part = those(gold, lambda entity, others, inside=inside: is_inner(entity, others) == inside)  # type: ignore[misc]
        counts = score_entities(part, found, labels).total
        result[name] = {"recall": counts.recall, "support": counts.support}
    joined = (those(lists, lambda entity, _: entity.fragments) for lists in (gold, found))
    counts = score_entities(next(joined), next(joined), labels).total
    return {**result, "discontinuous": {**counts.to_dict(), "predicted": counts.predicted}}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=TRIALS)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--backbone", default="facebook/bart-base")
    parser.add_argument("--dev", action="store_true", help="Score the dev documents, to choose settings.")
    parser.add_argument("--save", type=Path, help="Keep the model in this folder.")
    flags = parser.parse_args(arguments)
    steps, test = TRIALS[flags.trial](flags.data_dir, flags.dev)
    ner = IncrementalNER.from_backbone(flags.backbone)
    for documents, labels in steps:
        started = time.monotonic()
        training = ner.learn([document.restricted_to(labels) for document in documents])["training"]
        seconds = round(time.monotonic() - started)
        if flags.save:
            ner.save_pretrained(flags.save)
        found = list(ner.predict_many(document.text for document in test))
        facts = {name: training[name] for name in ("updates", "gold_entities", "lost_entities")}
        scores = breakdown([document.entities for document in test], found, ner.labels)
        print(json.dumps({"labels": labels, "seconds": seconds, **facts, **scores}), flush=True)


if __name__ == "__main__":
    main()
