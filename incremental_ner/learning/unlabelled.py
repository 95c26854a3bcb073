"""Unlabelled text, the user's or built in, split into what a step learns from and what it is measured on."""

import random
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import regex

from incremental_ner.core import DataError, Document
from incremental_ner.core.limits import check_length
from incremental_ner.text.sentences import sentence_starts
from incremental_ner.text.words import split_words

MIN_REHEARSED_CHARACTERS = 40_000
MAX_BACKGROUND_CHARACTERS = MAX_CHECKED_CHARACTERS = 250_000
PASSAGE_CHARACTERS = 1000
FAMILIAR_SHARE = 0.25
"""Of the distinct words in a passage of English, more than this are among the built-in sentences' words."""


@dataclass(frozen=True)
class Unlabelled:
    """rehearsed: the user's texts on which old types are kept.
    background, built_in: ordinary text, the user's and our own, in which new types are taken to be rare.
    spare, spare_built_in: those of each kind that nothing is learned from.
    """

    rehearsed: list[str]
    background: list[str]
    built_in: list[str]
    spare: list[str]
    spare_built_in: list[str]

    @classmethod
    def of(cls, texts: Sequence[str], own: Sequence[str], *, background: bool, seed: int) -> "Unlabelled":
        """A step takes only so much, so that a large file does not make it slow. `own` are its labelled texts.

        At least a fifth is held out, with or without a file to check on, so that a check never changes the model.
        """
        usable, spare = _fifths(untrained(texts, own), seed)
        rehearsed = _up_to(usable, max(sum(map(len, own)), MIN_REHEARSED_CHARACTERS))
        taken = _up_to(usable, MAX_BACKGROUND_CHARACTERS) if background else []
        spare = _up_to([*usable[max(len(rehearsed), len(taken)) :], *spare], MAX_CHECKED_CHARACTERS)
        ours, spare_of_ours = _fifths(untrained(ordinary_sentences(), own), seed) if is_english(own) else ([], [])
        return cls(rehearsed, taken, ours if background else [], spare, spare_of_ours)


@cache
def ordinary_sentences() -> list[str]:
    """They are synthetic: a model wrote them for this package."""
    return files(__package__).joinpath("ordinary.txt").read_text(encoding="utf-8").splitlines()


def is_english(texts: Sequence[str]) -> bool:
    """Elsewhere the built-in sentences would not be ordinary text, and would teach nothing that is sure to hold."""
    familiar, words = set(_words(" ".join(ordinary_sentences()))), [set(_words(t[:200])) for t in texts[:1000]]
    return sum(len(own & familiar) for own in words) > FAMILIAR_SHARE * sum(map(len, words))


def _words(text: str) -> list[str]:
    return regex.findall(r"\p{L}{3,}", text.lower())


def _fifths(texts: Sequence[str], seed: int) -> tuple[list[str], list[str]]:
    shuffled, cut = random.Random(seed).sample(texts, len(texts)), len(texts) - len(texts) // 5
    return shuffled[:cut], shuffled[cut:]


def as_texts(given: Iterable[str | Document], *, name: str) -> list[str]:
    """The distinct texts that are not blank, with long ones cut between sentences. A document's labels are ignored."""
    if isinstance(given, str | Mapping) or hasattr(given, "columns") or not isinstance(given, Iterable):
        raise DataError(f"{name} takes a list of texts or of documents. For a file, give it read_documents(path).")
    texts = [item.text if isinstance(item, Document) else item for item in given]
    for text in texts:
        if not isinstance(text, str):
            raise DataError(f"{name} takes texts or documents, not {type(text).__name__}.")
        check_length(text)
    if not (found := list(dict.fromkeys(part for text in texts for part in _passages(text) if part.strip()))):
        raise DataError(f"There is no text to {name}. Give some, or leave {name} out.")
    return found


def untrained(texts: Sequence[str], trained: Collection[str]) -> list[str]:
    """The texts that are not among the `trained` ones, nor passages of them."""
    seen = {part.strip() for text in trained for part in _passages(text)}
    return [text for text in texts if text.strip() not in seen]


def _up_to(texts: Sequence[str], characters: int) -> list[str]:
    taken = []
    for text in texts:
        taken.append(text)
        if (characters := characters - len(text)) <= 0:
            break
    return taken


def _passages(text: str) -> Iterator[str]:
    begin = 0
    if len(text) > PASSAGE_CHARACTERS:
        words = split_words(text)
        for start in (words[number][0] for number in sentence_starts(text, words)):
            if start - begin >= PASSAGE_CHARACTERS // 2:
                yield text[begin:start]
                begin = start
    yield text[begin:]
