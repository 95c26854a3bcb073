"""The unlabelled texts whose labels would teach most, chosen in one pass and in bounded memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Integral
from typing import Any
from zlib import crc32

from incremental_ner.core import DataError, Document, Entity, SettingsError, option
from incremental_ner.inference import chunks, predict_texts
from incremental_ner.methods.capabilities import Guessing, Predicting
from incremental_ner.text.names import NameList
from incremental_ner.text.words import split_words

MAX_COUNT = 10_000
LIKELY = 0.2
"""Beside a text's finds, a near miss is suggested if it has this score, or is the text's best."""
REPEAT_WORTH = 0.3
ALIKE, SKETCH = 0.5, 6
"""Two texts are near-duplicates if they share this much of their pairs of words. So many hashes find such a text."""


@dataclass(frozen=True)
class Candidate:
    """mention: the guess that is most in doubt. shingles: hashes of the text's pairs of words."""

    document: Document
    worth: float
    mention: str
    shingles: frozenset[int]


def check_suggestible(label: str, count: int, known: Sequence[str], *, has_names: bool) -> None:
    if not isinstance(count, Integral) or not 1 <= count <= MAX_COUNT:
        raise SettingsError(f"count is {count!r}, but must be a whole number from 1 to {MAX_COUNT:,}.")
    if not isinstance(label, str) or not label.strip():
        raise SettingsError(f"label is {label!r}. Give a type's name.")
    if label not in known and (other := {name.casefold(): name for name in known}.get(label.casefold())):
        raise SettingsError(f"The model calls that type {other!r}, not {label!r}. Spell it so.")
    if label not in known and not has_names:
        raise SettingsError(
            f"The model's types are {list(known)}. To start {label!r}, learn some examples of it first, or list some "
            f"of its names in {option('names', 'FILE')}."
        )


def suggestions(
    method: Predicting,
    texts: Iterable[str | Document],
    label: str,
    count: int,
    names: Iterable[str] | None,
    on_progress: Callable[[float], Any] | None,
) -> list[Document]:
    check_suggestible(label, count, method.labels, has_names=names is not None)
    listed, pool = NameList(() if names is None else names), list[Candidate]()
    if names is not None and not listed:
        raise DataError("The list of names is empty. Give a name on each line.")
    guesser: Any = method.guessing(label) if isinstance(method, Guessing) and label in method.labels else method
    for some in chunks(_documents(texts), size=lambda document: len(document.text)):
        found: list[list[Entity]] = [[] for _ in some]
        if label in method.labels:
            found = predict_texts(guesser, [d.text for d in some], keep_overlaps=True, on_progress=on_progress)
        guesses = (_guesses(d.text, own, listed, label) for d, own in zip(some, found, strict=True))
        pool += [_candidate(document, own) for document, own in zip(some, guesses, strict=True) if own]
        pool = _best(pool, 4 * count) if len(pool) > 8 * count else pool
    return [candidate.document for candidate in _best(pool, count)]


def _documents(texts: Iterable[str | Document]) -> Iterator[Document]:
    return (text if isinstance(text, Document) else Document(text, id=str(n)) for n, text in enumerate(texts))


def _guesses(text: str, found: Sequence[Entity], names: NameList, label: str) -> list[Entity]:
    """A listed name stands in the place of the model's guesses. Unless the model found it too, it has no score."""
    own = sorted((entity for entity in found if entity.label == label), key=lambda entity: -(entity.score or 0.0))
    sure = {(entity.start, entity.end) for entity in own if (entity.score or 0.0) > 0.5}
    named = [Entity(start, end, label) for start, end in names.found_in(text) if (start, end) not in sure]
    taken = {offset for entity in named for offset in range(entity.start, entity.end)}
    likely = (entity for number, entity in enumerate(own) if not number or (entity.score or 0.0) >= LIKELY)
    return [*named, *(entity for entity in likely if taken.isdisjoint(range(entity.start, entity.end)))]


def _doubt(entity: Entity) -> float:
    """Highest at a score of 5/6. Unlabelled text gives negatives for nothing, so a true mention teaches more."""
    return 1.0 if entity.score is None else entity.score**0.5 * (1 - entity.score) ** 0.1


def _candidate(document: Document, guesses: Sequence[Entity]) -> Candidate:
    """Each further guess counts half, or the longest texts would always win."""
    text, ordered = document.text, sorted(guesses, key=_doubt, reverse=True)
    words = [text[start:end].casefold() for start, end in split_words(text)]
    words = ["0" if word.isdigit() else word for word in words if any(map(str.isalnum, word))]
    pairs = (" ".join(pair).encode(errors="replace") for pair in pairwise(["", *words, ""]))
    marked = [replace(entity, suggested=True) for entity in guesses]
    return Candidate(
        replace(document, entities=marked, rejected=(), annotated_labels=None),
        sum(_doubt(entity) * 0.5**number for number, entity in enumerate(ordered[:4])),
        text[ordered[0].start : ordered[0].end].casefold(),
        frozenset(map(crc32, pairs)),
    )


def _best(candidates: Sequence[Candidate], count: int) -> list[Candidate]:
    """Without near-duplicates. A mention that a better text asks about already is worth less."""
    by_hash: dict[int, list[Candidate]] = {}
    asked, ranked = Counter[str](), list[tuple[float, Candidate]]()
    for candidate in sorted(candidates, key=lambda each: (-each.worth, sum(each.shingles) % 1009)):
        own, sketch = candidate.shingles, sorted(candidate.shingles)[:SKETCH]
        others = (other.shingles for shingle in sketch for other in by_hash.get(shingle, ())[-50:])
        if not any(len(own & other) >= ALIKE * len(own | other) for other in others):
            ranked.append((candidate.worth * REPEAT_WORTH ** asked[candidate.mention], candidate))
            asked[candidate.mention] += 1
            for shingle in sketch:
                by_hash.setdefault(shingle, []).append(candidate)
    return [candidate for _, candidate in sorted(ranked, key=lambda pair: -pair[0])[:count]]
