"""What a record's value is: words, tags, spans, or something else that looks like labels."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any
from warnings import catch_warnings

from incremental_ner.core import DataError, Entity

from ..certainty import PLAIN_TAG, Name, plain_name
from ..reading import Reading

LITERAL_CHARACTERS = 1_000_000
_ITEM = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++"""
_WITHOUT_COMMAS = re.compile(rf"\[\s*+(?:(?:{_ITEM})\s++)++(?:{_ITEM})\s*+\]")
_OFFSETS = (("start", "end"), ("start_offset", "end_offset"))
_QUOTES = ("text", "mention", "surface", "word")  # A pipeline's `word` may differ from the text.
_TYPES = ("label", "type", "entity_group", "entity", "tag")


def decoded(value: Any) -> Any:
    """A list that was saved in a cell, by `json`, pandas or NumPy; or columns of spans, as `datasets` keeps them."""
    if isinstance(value, str) and (cell := value.strip()).startswith(("[", "{")):
        value = _literal(cell, value)
    if isinstance(value, Mapping) and value.keys() == {"entities"}:
        return decoded(value["entities"])
    if isinstance(value, Mapping) and "start" in value and all(isinstance(column, list) for column in value.values()):
        return [dict(zip(value, row, strict=False)) for row in zip(*value.values(), strict=False)]
    return list(value) if isinstance(value, tuple) else value.tolist() if hasattr(value, "tolist") else value


def _literal(cell: str, otherwise: str) -> Any:
    if _WITHOUT_COMMAS.fullmatch(cell):  # Python would join NumPy's strings into one.
        cell = f"[{','.join(re.findall(_ITEM, cell))}]"
    for parse in (json.loads, ast.literal_eval)[: 1 + (len(cell) <= LITERAL_CHARACTERS)]:
        try:
            with catch_warnings(action="ignore"):
                return parse(cell)
        except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
            continue
    return otherwise


def as_words(value: Any) -> list[str] | None:
    words = decoded(value)
    return words if isinstance(words, list) and words and all(isinstance(word, str) for word in words) else None


def as_tags(value: Any, name: Name, words: int) -> list[Any] | None:
    """`value` as a tag for each of so many words, if it is that. The less its name says, the more the tags must."""
    if isinstance(value, str) and not value.lstrip().startswith("["):
        parts = value.split(",") if ", " in value or len(value.split()) == 1 else value.split()
        value = [int(part) if part.strip().isdecimal() and len(part) < 9 else part.strip() for part in parts]
        if len(value) == 1 and (name > Name.LABELS or value == [""]):
            return None
    if not (isinstance(value, list) and value and all(isinstance(tag, str | Integral) for tag in value)):
        return None
    if all(isinstance(tag, str) and PLAIN_TAG.fullmatch(tag) for tag in value):
        return value
    if "O" in value or any(str(tag).startswith(("B-", "I-")) for tag in value):
        return value if name <= Name.LABELS or len(value) == words else None
    return value if len(value) == words and (name == Name.ENTITIES or (name == Name.LABELS and words > 1)) else None


def is_span(item: Any) -> bool:
    if isinstance(item, Mapping):
        return any(a in item and b in item for a, b in _OFFSETS) and any(key in item for key in _TYPES)
    return isinstance(item, list | tuple) and len(item) == 3 and all(isinstance(n, Real) for n in item[:2])


def are_predictions(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(e, Mapping) and e.get("score") for e in value)


def are_suggestions(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(e, Mapping) and e.get("suggested") is True for e in value)


def entity_of(span: Any, reading: Reading) -> Entity:
    if not is_span(span):
        raise DataError(
            f'{str(span)[:80]} is not a span. Write a list of spans like [0, 3, "person"], or a list of objects like '
            '{"start": 0, "end": 3, "label": "person"}.'
        )
    if not isinstance(span, Mapping):
        return Entity(span[0], span[1], reading.tag_name(span[2]))
    start, end = next((span[a], span[b]) for a, b in _OFFSETS if a in span and b in span)
    label = next(span[key] for key in _TYPES if key in span)
    try:
        fragments = tuple((a, b) for a, b in span.get("fragments") or ())
    except (TypeError, ValueError):
        raise DataError("fragments must be a list of pairs of offsets, like [[0, 3], [9, 12]].") from None
    label = reading.tag_name(label) if isinstance(label, Integral) else label
    quote = next(filter(None, map(span.get, _QUOTES[: None if "label" in span else -1])), "")
    return Entity(start, end, label, str(quote), span.get("score"), fragments, span.get("suggested") is True)


def looks_like_labels(value: Any, text: str | None, depth: int = 5) -> bool:
    """Whether it has typed offsets or tags at any depth; or, given the `text`, a list of quotes from it."""
    if isinstance(value, Mapping):
        keys = " ".join(map(plain_name, value))
        typed = re.search(r"label|type|tag|entity|categor|class", keys)
        if typed and re.search(r"start|begin|offset|points|span|position", keys):
            return True
        value = [item for item in value.values() if not isinstance(item, str | Real) or (typed and text is not None)]
    if not isinstance(value, Sequence) or isinstance(value, str | bytes) or not depth:
        return False
    strings = [item for item in value if isinstance(item, str)]
    offsets = len(value) in (3, 4) and bool(strings) and sum(isinstance(item, Integral) for item in value) == 2
    if offsets or any(re.fullmatch(r"[BI]-[^\W\d]\S*", item) for item in strings):
        return True
    if text is not None and any(len(quote) > 1 and quote.rpartition(": ")[2] in text for quote in strings[:20]):
        return True
    return any(looks_like_labels(item, text, depth - 1) for item in value if not isinstance(item, str | Real))
