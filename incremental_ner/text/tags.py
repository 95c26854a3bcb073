"""Tag sequences, in any of the usual schemes, as entities."""

from collections.abc import Sequence
from itertools import accumulate

from incremental_ner.core import DataError, Document, Entity, option
from incremental_ner.core.errors import UncertainError

_PREFIXES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}


def split_tag(tag: str, untyped: str | None = None) -> tuple[str, str]:
    """A tag's role (B, I, E, S, O, or "" for a bare type name) and its type. `untyped` is that of a plain B."""
    if tag in ("O", "o"):
        return "O", ""
    role = _PREFIXES.get(tag[:1].upper())
    if not tag or (role and tag[1:] in ("", "-", "_")):
        if role and untyped:
            return role, untyped
        raise UncertainError(f"the tag {tag!r} names no type. Give it one with {option('untyped_label', 'NAME')}.")
    if not any(character.isalpha() for character in tag):
        raise DataError(f"{tag!r} is not a tag. Outside an entity, write the letter O.")
    if not (role and tag[1] in "-_") and tag[-2:] in ("-B", "-I"):
        raise DataError(f"the tag {tag!r} has its type first. Write it as {tag[-1]}-{tag[:-2]}.")
    return (role, tag[2:]) if role and tag[1] in "-_" else ("", tag)


def tag_spans(tags: Sequence[str], untyped: str | None = None) -> list[tuple[int, int, str]]:
    """The (first word, last word, type) of each entity in BIO, IOB1, BIOES, BILOU, BMES or bare IO tags."""
    spans: list[tuple[int, int, str]] = []
    continuing = None
    for index, tag in enumerate(tags):
        role, label = split_tag(tag, untyped)
        if role in ("I", "E", "") and label == continuing:
            spans[-1] = (spans[-1][0], index, label)
        elif role != "O":
            spans.append((index, index, label))
        continuing = label if role in ("B", "I", "") else None
    return spans


def to_bio(tags: Sequence[str]) -> list[str]:
    bio = ["O"] * len(tags)
    for first, last, label in tag_spans(tags):
        bio[first : last + 1] = [f"B-{label}"] + [f"I-{label}"] * (last - first)
    return bio


def tagged_document(words: Sequence[str], *levels: Sequence[str], id: str, untyped: str | None = None) -> Document:
    """A document whose text is the words with a space between them. Each level of nesting has its own tags."""
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    entities = []
    for tags in levels:
        if len(words) != len(tags):
            raise DataError(f"there are {len(words)} words but {len(tags)} tags. Give each word one tag.")
        entities += [Entity(starts[a], starts[b + 1] - 1, label) for a, b, label in tag_spans(tags, untyped)]
    return Document(" ".join(words), entities, id=id)
