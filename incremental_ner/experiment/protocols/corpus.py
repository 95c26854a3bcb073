"""A fully annotated corpus: train, dev and test."""

import json
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from string import Formatter
from typing import Any

from incremental_ner.core import DataError, Document, Entity
from incremental_ner.formats import read_documents
from incremental_ner.formats.rows import documents_from_dataset

from .presets import Preset

_PARTS = {"train": {"train"}, "dev": {"dev", "valid", "validation", "val", "testa"}, "test": {"test", "testb"}}


@dataclass(frozen=True)
class Corpus:
    train: Sequence[Document]
    dev: Sequence[Document]
    test: Sequence[Document]

    @classmethod
    def from_folder(cls, folder: str | Path) -> "Corpus":
        """Find the three files by a word in their names, as in train.txt, eng.testa or valid.conll."""
        if not Path(folder).is_dir():
            raise DataError(f"{folder} is not a folder. Give the folder that holds the train, dev and test files.")
        names = sorted(path.name for path in Path(folder).iterdir() if path.is_file() and path.name[0] != ".")
        files = [Path(folder, _name_of(part, names, place=str(folder))) for part in _PARTS]
        try:
            return cls(*(read_documents(file) for file in files))
        except DataError as error:
            if "(in Python," not in str(error):
                raise
            raise DataError(f"{error} Such options are those of `incremental-ner convert`; run that first.") from None

    @classmethod
    def from_dataset_dict(cls, dataset: Mapping[str, Any], **keywords: Any) -> "Corpus":
        names = [_name_of(part, [str(name) for name in dataset], place="The DatasetDict") for part in _PARTS]
        return cls(*(documents_from_dataset(dataset[name], **keywords) for name in names))

    def spelt_as(self, preset: Preset) -> "Corpus":
        """The corpus with the preset's names for its types."""
        parts = (self.train, self.dev, self.test)
        labels = {entity.label for part in parts for document in part for entity in document.entities}
        names = {label: preset.name_of(label) for label in labels}

        def renamed(document: Document) -> Document:
            if all(names[entity.label] == entity.label for entity in document.entities):
                return document
            return replace(document, entities=[replace(e, label=names[e.label]) for e in document.entities])

        return Corpus(*([renamed(document) for document in part] for part in parts))


def _name_of(part: str, names: Sequence[str], *, place: str) -> str:
    found = [name for name in names if _PARTS[part] & set(re.split(r"[^a-z]+", name.lower()))]
    if len(found) != 1:
        words = " or ".join(sorted(_PARTS[part]))
        raise DataError(
            f"{place} needs exactly one {part} part, with {words} in its name. It has {found or list(names)}."
        )
    return found[0]


def demo_corpus() -> Corpus:
    """Made-up notes from a pharmacy chain, annotated for person, city and drug.

    A language model wrote the templates and names in demo_corpus.json, so the corpus is synthetic and model-labelled.
    Test shares no template and no name with train and dev.
    """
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
