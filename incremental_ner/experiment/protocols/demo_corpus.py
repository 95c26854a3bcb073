"""The demo corpus: made-up notes from a pharmacy chain, from the templates and names in demo_corpus.json.

A language model wrote both, so the corpus is synthetic and model-labelled. Test shares no template and no name with
train and dev.
"""

import json
import random
from importlib.resources import files
from string import Formatter
from typing import Any

from incremental_ner.core import Document, Entity

from .corpus import Corpus


def demo_corpus() -> Corpus:
    """Annotated for person, city and drug."""
    parts = json.loads(files(__package__).joinpath("demo_corpus.json").read_text(encoding="utf-8"))
    draw = random.Random(0)
    return Corpus(_fill(parts["train"], 288, draw), _fill(parts["train"], 60, draw), _fill(parts["test"], 120, draw))


def _fill(part: dict[str, Any], count: int, draw: random.Random) -> list[Document]:
    documents = []
    for number in range(count):
        text, entities = "", []
        for before, label, _, _ in Formatter().parse(part["templates"][number % len(part["templates"])]):
            text += before
            if label:
                name = draw.choice([name for name in part[label] if name not in text])
                entities.append(Entity(len(text), len(text) + len(name), label))
                text += name
        documents.append(Document(text, entities, id=str(number)))
    return documents
