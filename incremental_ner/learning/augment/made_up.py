"""Rehearsal text that needs nothing from the user: the step's own texts, with names from the vocabulary put in.

A step's text may hardly mention the old types. The teacher takes many of these names for entities, and the student has
to keep agreeing with it.
"""

import random
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from string import ascii_uppercase
from typing import Any

from incremental_ner.core import Document
from incremental_ner.methods.base import Method
from incremental_ner.methods.targets import Sample
from incremental_ner.text.words import split_words

from ..samples import samples_of

MAX_CHARACTERS = 200_000
WORDS_A_NAME = 4
LIST_LINES = 0.33


@dataclass(frozen=True)
class MadeUp:
    """edges: where each name in the document starts and ends, in order."""

    document: Document
    edges: Sequence[int]


def made_up_samples(
    documents: Sequence[Document], student: Method, annotated: Collection[str], *, share: float, seed: int
) -> Iterator[Sample]:
    made_up = made_up_documents(documents, vocabulary_names(student.tokenizer), share=share, seed=seed) if share else []
    for sample in samples_of([each.document for each in made_up], student, annotated):
        edges, words = made_up[sample.window.document].edges, sample.window.offsets
        inserted = {word for word, (start, _) in enumerate(words) if bisect_right(edges, start) % 2}
        yield replace(sample, origin="made-up", inserted=inserted)


def vocabulary_names(tokenizer: Any) -> list[str]:
    """The capitalised words that are one token; or, where the vocabulary has no capitals, all its words."""
    tokens = tokenizer.backend_tokenizer.decode_batch([[number] for number in range(tokenizer.vocab_size)])
    words = sorted({word for word in map(str.strip, tokens) if len(word) > 2 and word.isalpha()})
    return [word for word in words if word[0].isupper()] or [word.title() for word in words]


def made_up_documents(documents: Sequence[Document], names: Sequence[str], *, share: float, seed: int) -> list[MadeUp]:
    """Copies of a `share` of the documents, up to `MAX_CHARACTERS`, then list lines. Copies keep their entities."""
    chance = random.Random(seed)
    short = [document for document in documents if document.text.strip() and len(document.text) <= MAX_CHARACTERS]
    chosen = chance.sample(short, round(share * len(short))) if names else []
    totals = accumulate(len(document.text) for document in chosen)
    copies = [_with_names(d, names, chance) for d, total in zip(chosen, totals, strict=True) if total <= MAX_CHARACTERS]
    return [*copies, *(_list_line(names, chance) for _ in range(int(LIST_LINES * len(copies))))]


def _list_line(names: Sequence[str], chance: random.Random) -> MadeUp:
    """`3. Ida Berg (Oslo) 12.5`. On such a line, though not in a sentence, a checkpoint tags the stop as a name."""
    first, second, third = chance.choices(names, k=3)
    aside = chance.choice(["", f" ({third})", f" ( {third} )"])
    figure = chance.choice(["", f" {chance.randint(1, 999)}", f" {chance.uniform(1, 99):.2f}"])
    text = f"{chance.randint(1, 30)}. {first} {second}{aside}{figure}"
    return MadeUp(Document(text), [0, len(text)])


def _with_names(document: Document, names: Sequence[str], chance: random.Random) -> MadeUp:
    text = document.text
    inside = {offset for entity in document.entities for offset in range(entity.start + 1, entity.end)}
    starts = [start for start, _ in split_words(text) if start not in inside and not text[start - 1 : start].strip()]
    free = [*starts, len(text)]
    places = sorted(chance.sample(free, max(len(free) // WORDS_A_NAME, 1)))
    drawn = [_name(names, chance) for _ in places]
    added = [f" {name}" if place == len(text) else f"{name} " for place, name in zip(places, drawn, strict=True)]
    parts = [text[start:end] for start, end in pairwise([0, *places, len(text)])]
    shifts = [0, *accumulate(map(len, added))]
    moved = [entity.shifted(shifts[bisect_right(places, entity.start)]) for entity in document.entities]
    longer = "".join(part + name for part, name in zip(parts, [*added, ""], strict=True))
    edges = [place + shift for place, pair in zip(places, pairwise(shifts), strict=True) for shift in pair]
    return MadeUp(Document(longer, moved), edges)


def _name(names: Sequence[str], chance: random.Random) -> str:
    """Some have the shapes whose punctuation a checkpoint has never been taught: J. Smith, U.N., Oslo-based."""
    first, second, third = chance.choices(names, k=3)
    a, b = chance.choices(ascii_uppercase, k=2)
    small = chance.choice([third.lower(), chance.choice(["based", "led", "born", "owned"])])
    shapes = {first: 7, f"{first} {second}": 4, f"{first} {second} {third}": 1, first.upper(): 1.0}
    shapes |= {f"{a}. {first}": 1, f"{a}.{b}.": 1, f"{a}.{b}. {first}": 0.5}
    shapes |= {f"{first}-{second}": 1, f"{first}-{small}": 2, f"{first} {second}-{small}": 1, f"{small}-{first}": 0.5}
    shapes |= {f"{a}'{first}": 0.5, f"{first} {chance.choice(['Inc', 'Corp', 'Co'])}.": 0.5}
    return chance.choices(list(shapes), list(shapes.values()))[0]
