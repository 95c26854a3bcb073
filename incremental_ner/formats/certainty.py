"""The one rule: a file is read when its shape is certain.

Otherwise the message names what was found, and the flag that settles it. Names and values are the evidence.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import chain

from incremental_ner.core import DataError, option
from incremental_ner.core.errors import UncertainError

NO_LABELS = "none"
UNLESS_UNLABELLED = f"If the file has no labels, say so with {option('tag_column', NO_LABELS)}."

TAG = re.compile(r"[OBI]|[BIMELSU][-_].+", re.IGNORECASE)
PLAIN_TAG = re.compile(r"O|[BIMELSU]-\S+")
_NO_TYPE = re.compile(r"^O$|^[BI]-|^O[,;|\s]+O\b|[,;|][BI]-|\sO(?:\s|$)|\s[BI]-[^\W\d]")
_PHRASE = re.compile(r"[BIES]-(?:NP|VP|PP|ADJP|ADVP|SBAR|PRT|INTJ|CONJP|LST|UCP)")
_PART_OF_SPEECH = re.compile(
    r"NNP?S?|VB[DGNPZ]?|(?:JJ|RB)[RS]?|PRP\$?|DT|IN|CC|CD|MD|TO|\W+|NOUN|PROPN|VERB|AD[JPV]|AUX|DET|PRON|PUNCT|.?CONJ"
)
_INLINE_LABELS = re.compile(r"<START:|(?i:<ENAMEX )|\]\{\"entity|\w[/|_\t][BI]-[A-Za-z]{2}|\bB-(\w+)[ ,]+I-\1\b")
_LIKE_INLINE_LABELS = re.compile(  # Prose has these too, but not in a third of its lines.
    r"<[A-Za-z]{1,20}[^<>]{0,80}\b(?i:type|label)=|<([A-Z][A-Z_]{2,20})>[^<]{1,200}</\1>"  # Markup
    r"|\]\([\w -]{1,30}\)|\[[A-Za-z_]{2,30} : [^\]]|\[[A-Z]{3,12} [^\]]{1,80}\]"  # Brackets
    r"|\w\w[/|_\t]O(?:\s|$)|\bO[ ,]+(?:O|B-\w+)\b"  # Tags
    r"|\t\d{1,9}(?:\t|$)|\d, ?\d{1,9}, ?[\"']\w"  # Offsets
)


class Name(IntEnum):
    """What a field's name says that it holds. Of several that could be the labels, the lowest wins."""

    ENTITIES = 0
    LABELS = 1
    UNKNOWN = 2
    SOMETHING_ELSE = 3


_NAMES = {
    Name.ENTITIES: r"(conll |bio |iob2? |input )?(ner?|(named )?entit(y|ies))( tags?| labels?| types?| ids)?"
    r"|ne coarse lit|(bio|iob2?)( tags?| labels?)?",
    Name.LABELS: r"(word |token )?(tags?|labels?)|spans|ents|annotations?",
    Name.SOMETHING_ELSE: r"(?!.*\bner\b).*\b([ux]?pos|chunks?|lemmas?|dep(rel|s)?|feats|relations|langs?|comments"
    r"|pred|predictions?|predicted|versions|history|misc|nel)\b.*",
}


@lru_cache(maxsize=1024)
def plain_name(name: object) -> str:
    return " ".join(re.findall(r"[^\W_]+", str(name).lower()))


@lru_cache(maxsize=1024)
def meaning(name: object) -> Name:
    return next((kind for kind, pattern in _NAMES.items() if re.fullmatch(pattern, plain_name(name))), Name.UNKNOWN)


def called(wanted: str, names: Collection[str]) -> str | None:
    """Letter case and punctuation matter only if two names differ in nothing else."""
    return wanted if wanted in names else next((n for n in names if plain_name(n) == plain_name(wanted)), None)


def best_named(names: Collection[str]) -> list[str]:
    return [name for name in names if meaning(name) == min(map(meaning, names))]


def corrections(names: Iterable[str]) -> list[str]:
    """The fields whose names say that they overrule another."""
    return [name for name in names if re.search(r"gold|correct|true|truth|manual|human|review|final|fixed", name, re.I)]


def the_labels(candidates: Sequence[str]) -> str:
    if len(candidates := list(dict.fromkeys(candidates))) > 1:
        raise which_labels(candidates)
    return candidates[0]


def which_labels(candidates: Sequence[str]) -> UncertainError:
    remedy = f"Name them with {option('tag_column', candidates[0])}."
    if len(candidates) > 1:
        return UncertainError(f"any of {list(candidates)} could be the labels. {remedy}")
    return UncertainError(f"{candidates[0]!r} looks like labels, but may not be entities. {remedy} {UNLESS_UNLABELLED}")


def no_such_field(flag: str, wanted: str, names: Iterable[str]) -> UncertainError:
    return UncertainError(f"there is no {wanted!r}, only {list(names)}. Give one of those to {option(flag)}.")


def is_syntax(tags: Sequence[str]) -> bool:
    """Whether these are parts of speech, among which there is no O, or syntactic chunks."""
    typed = [tag for tag in tags if tag != "O"]
    kinds = [_PHRASE, _PART_OF_SPEECH] if len(typed) == len(tags) else [_PHRASE]
    return any(2 * sum(bool(kind.fullmatch(tag)) for tag in typed) > len(typed) for kind in kinds)


def is_type_name(label: str) -> bool:
    """Whether data files and flags could name it."""
    return not (_NO_TYPE.search(label) or {",", "="} & set(label))


def check_type(label: str) -> None:
    """Refuse a tag, or several, in the place of a type's name."""
    if not _NO_TYPE.search(label):
        return
    if re.search(r"[,;|\s]", label):
        raise DataError(f"the type {label[:80]!r} is several tags. Give each word one tag, in a cell of its own.")
    rename = f"{label}={label[2:]}"
    raise UncertainError(
        f"the type {label!r} looks like a tag. {'Rename it' if label[2:] else 'Leave it out'} with "
        f"{option('map', rename)}, or keep it with --map {label}={label}."
    )


def check_no_inline_labels(texts: Sequence[str]) -> None:
    """Of a file's texts that have no other labels."""
    alike = [found for text in texts if (found := _LIKE_INLINE_LABELS.search(text))]
    for found in chain(alike if 3 * len(alike) >= len(texts) else [], filter(None, map(_INLINE_LABELS.search, texts))):
        raise UncertainError(
            f"{found.string[max(found.start() - 20, 0) : found.end() + 20]!r} looks like labels, in a form that is not "
            f"read. Export them as JSON Lines or CoNLL. {UNLESS_UNLABELLED}"
        )
