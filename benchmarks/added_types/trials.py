"""Each trial's data. The draws are fixed, so that all rows and seeds get the same sentences."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from incremental_ner import Document, read_documents

FIRST = ["Dish", "Cuisine", "Hours"]
PRODUCTS = ("airplane", "car", "food", "game", "other", "ship", "software", "train", "weapon")
STEPS = {
    "restaurant": [FIRST],
    "date": [["DATE"]],
    "products": [[f"product-{kind}" for kind in PRODUCTS]],
    "six-steps": [FIRST, ["Amenity"], ["Location"], ["Price"], ["Rating"], ["Restaurant_Name"]],
}
OLD_NAMES = {"person": "PER", "organisation": "ORG", "location": "LOC", "misc": "MISC"}
TRAINED, REHEARSAL, CHECKED, SCORED = 300, 375, 2000, 1200
SCORED_FOR_RARE_TYPES = 3000

Item = TypeVar("Item")


@dataclass(frozen=True)
class Trial:
    """Each of `steps` has its own sentences. new_test and old_test score the new and the old types.

    `learn` holds out a fifth of `rehearsal`.
    """

    labels: list[str]
    steps: list[list[Document]]
    new_test: list[Document]
    old_test: list[Document]
    rehearsal: list[str]
    check: list[str]


def trial_named(name: str, corpora: Path, *, dev: bool) -> Trial:
    """With `dev`, the new types are scored on unused training sentences, and the old ones on CoNLL's dev file.

    Its training file would not do, because the checkpoint has learned that by heart.
    """
    labels = [label for step in STEPS[name] for label in step]
    folder = corpora / {"date": "ontonotes5", "products": "fewnerd-66"}.get(name, "mit-restaurant")
    scored = SCORED_FOR_RARE_TYPES if name == "products" else SCORED
    ontonotes = _shuffled(read_documents(corpora / "ontonotes5/train.txt"))
    rehearsal, pool = ontonotes[:REHEARSAL], ontonotes[REHEARSAL:]
    if name != "date":
        pool = _part(folder, "train")
    spare, pool = pool[:scored], [document.restricted_to(labels) for document in pool[scored:]]
    steps = [[d.restricted_to(step) for d in pool[n * TRAINED :][:TRAINED]] for n, step in enumerate(STEPS[name])]
    if name in ("date", "products"):  # At random, 300 sentences would have some 50 mentions.
        half = TRAINED // 2
        steps = [[*[d for d in pool if d.entities][:half], *[d for d in pool if not d.entities][:half]]]
    new_test = spare if dev else _part(folder, "test")[:scored]
    news = conll(corpora, "dev")
    return Trial(
        labels,
        steps,
        [document.restricted_to(labels) for document in new_test],
        news[CHECKED:][:SCORED] if dev else conll(corpora, "test")[:SCORED],
        [document.text for document in rehearsal],
        [document.text for document in news[:CHECKED]],
    )


def conll(corpora: Path, split: str) -> list[Document]:
    """Shuffled, and with the types' names as dslim/bert-base-NER has them."""
    documents = _shuffled(read_documents(corpora / f"conll2003/{split}.txt"))
    return [
        Document(d.text, [replace(e, label=OLD_NAMES.get(e.label, e.label)) for e in d.entities]) for d in documents
    ]


def _part(folder: Path, split: str) -> list[Document]:
    """Shuffled. A cut that `benchmarks.papers.corpora` drew is in JSON Lines."""
    drawn = folder / f"{split}.jsonl"
    return _shuffled(read_documents(drawn if drawn.exists() else drawn.with_suffix(".txt")))


def _shuffled(items: Sequence[Item]) -> list[Item]:
    return random.Random(0).sample(items, len(items))
