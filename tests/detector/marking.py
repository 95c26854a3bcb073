"""Documents that are written with their entities in them, as in "[[Ida|person] left|event]"."""

import random
import re

from incremental_ner import Document, Entity, IncrementalNER
from tests.tiny import FILLERS

BRIEF = {"max_steps": 60, "disable_tqdm": True}


def marked(markup):
    text, starts, entities = "", [], []
    for piece in re.split(r"(\[|\|\w+\])", markup):
        if piece == "[":
            starts.append(len(text))
        elif piece.startswith("|"):
            entities.append(Entity(starts.pop(), len(text), piece[1:-1]))
        else:
            text += piece
    return Document(text, entities)


def sentences(phrases, count=60, seed=0):
    """Each has two of the phrases, among fillers."""
    draw = random.Random(seed)
    words = ([draw.choice(pool) for pool in (FILLERS, phrases, FILLERS, phrases, FILLERS)] for _ in range(count))
    return [marked(" ".join(each)) for each in words]


def found(ner, text, **settings):
    return [(entity.text, entity.label) for entity in ner.predict(text, **settings)]


def opened(model, **keywords):
    return IncrementalNER.from_pretrained(model, device="cpu", dtype="float32", **keywords)
