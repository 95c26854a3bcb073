"""Unlabelled text, split into what a step rehearses and what it is checked on."""

import random
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from incremental_ner.core import DataError, Document
from incremental_ner.core.limits import check_length
from incremental_ner.text.sentences import sentence_starts
from incremental_ner.text.words import split_words

MIN_REHEARSED_CHARACTERS = 40_000
MAX_CHECKED_CHARACTERS = 250_000
PASSAGE_CHARACTERS = 1000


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


def split_rehearsal(texts: Sequence[str], *, own_characters: int, seed: int) -> tuple[list[str], list[str]]:
    """Those to rehearse, and those to hold out.

    A step rehearses about as much as its own text, so that a large file does not make it slow. At least a fifth is held
    out, with or without a file to check on, so that the choice of a check never changes the model.
    """
    shuffled = random.Random(seed).sample(texts, len(texts))
    rehearsed = _up_to(shuffled[: len(texts) - len(texts) // 5], max(own_characters, MIN_REHEARSED_CHARACTERS))
    return rehearsed, _up_to(shuffled[len(rehearsed) :], MAX_CHECKED_CHARACTERS)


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
