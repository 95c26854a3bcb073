"""A record in one of three shapes: text with spans, words with tags, or words with spans of words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from numbers import Integral
from typing import Any

from incremental_ner.core import DataError, Document, Entity, option
from incremental_ner.core.errors import UncertainError
from incremental_ner.core.limits import check_length
from incremental_ner.text.words import on_word_boundaries

from .. import certainty
from ..certainty import UNLESS_UNLABELLED, Name, called, meaning
from ..reading import Reading
from .values import are_predictions, are_suggestions, as_tags, as_words, decoded, is_span, looks_like_labels

Record = Mapping[str, Any]
TEXT_NAMES, WORDS_NAMES = ("text", "sentence", "data"), ("tokens", "words", "tokenized_text")
_A_RECORD_A_TEXT = 'Write one record for each text, as pandas does with to_json(orient="records").'


@dataclass(frozen=True)
class Text:
    """field: where the text is. words: if the record has them. raw: false if the text is only those, joined.

    gliner: whether the words' field has the name that GLiNER gives it.
    """

    field: str
    text: str
    words: list[str] | None
    raw: bool
    gliner: bool = False


def text_in(record: Record, wanted: str | None) -> Text:
    wanted = wanted or (record["text_field"] if isinstance(record.get("text_field"), str) else None)
    listed = [name for name in (called(name, record) for name in WORDS_NAMES) if name]
    fields = [name for name in (called(name, record) for name in ([wanted] if wanted else TEXT_NAMES)) if name]
    if not (fields := fields if wanted else [n for n in fields if n == "text" or isinstance(record[n], str)] + listed):
        raise _which_text(record, wanted)
    value = record[field := fields[0]]
    if (words := as_words(value)) or (field in listed and decoded(value) == []):
        text = Text(field, " ".join(words or []), words or [], raw=False)
    elif isinstance(value, Mapping):
        raise UncertainError(f"{field} is a table's whole column. {_A_RECORD_A_TEXT}")
    elif not isinstance(value, str):
        raise DataError(f"{field} must be a string or a list of strings, not {str(value)[:80]}.")
    else:
        words = value.split() if field in listed else next(filter(None, (as_words(record[n]) for n in listed)), None)
        text = Text(field, value, words, raw=field not in listed)
    check_length(text.text)
    return replace(text, gliner="tokenized_text" in listed)


def _which_text(record: Record, wanted: str | None) -> UncertainError:
    texts = [name for name, value in record.items() if isinstance(value, str) or as_words(value)]
    if texts in ([], ["columns"]):
        return UncertainError(f"none of the fields {list(record)[:20]} holds a text. {_A_RECORD_A_TEXT}")
    if wanted:
        return certainty.no_such_field("text_field", wanted, texts)
    return UncertainError(f"the record has the fields {list(record)}. Name the text's with {option('text_field')}.")


@dataclass(frozen=True)
class Labels:
    """The field that was chosen, and its tags or else its spans."""

    field: str
    tags: list[Any] | None
    spans: Sequence[Any] = ()


def labels_in_record(record: Record, text: Text, reading: Reading) -> Labels | None:
    """None if the record is unlabelled. Whatever looks like labels is either read or refused."""
    count = len(text.words or text.text.split())
    if reading.tag_column is not None:
        field = None if reading.unlabelled else called(reading.tag_column, record)
        if field is None or (value := decoded(record[field])) in (None, ""):
            return None
        return _labels(field, value, Name.ENTITIES, count) or Labels(field, None, _listed(value))
    if are_suggestions(suggested := decoded(record.get("entities"))):  # Its input may have had labels of its own.
        return Labels("entities", None, suggested)
    own = {text.field, *WORDS_NAMES, "text", "annotated_labels", called("rejected", record)}
    values = {n: decoded(v) for n, v in record.items() if n not in own and meaning(n) != Name.SOMETHING_ELSE}
    found = {name: labels for name, value in values.items() if (labels := _labels(name, value, meaning(name), count))}
    chosen = _chosen(found)
    reading.skip("tags in other fields", sum(bool(other.tags) and other is not chosen for other in found.values()))
    for name, value in values.items():
        if name not in found and _is_unread(name, value, None if chosen else text.text):
            remedy = f"To read only {chosen.field}, give {option('tag_column', chosen.field)}." if chosen else ""
            raise _not_read(name, value, remedy)
    if chosen is None and (start := called("start", record)) and called("end", record):
        raise _not_read(start, record[start], "")
    return chosen


def _labels(field: str, value: Any, name: Name, words: int) -> Labels | None:
    if isinstance(value, list) and (is_span(value[0]) if value else name <= Name.LABELS):
        typeless = value and name > Name.LABELS and not looks_like_labels(value[0], None)
        return None if typeless else Labels(field, None, value)
    tags = as_tags(value, name, words)
    return Labels(field, tags) if tags else None


def _chosen(found: Mapping[str, Labels]) -> Labels | None:
    """A person's labels win over our predictions, and tags go by their fields' names."""
    syntax = [n for n, each in found.items() if meaning(n) and certainty.is_syntax(list(map(str, each.tags or ())))]
    others = [name for name in found if name not in syntax]
    human = [name for name in others if name != "entities" or not are_predictions(found[name].spans)] or others
    if not (filled := [name for name in human if found[name].tags or found[name].spans]):
        if syntax and not human:
            raise certainty.which_labels(syntax)
        return found[human[0]] if human else None
    spans, best = [name for name in filled if found[name].spans], certainty.best_named(filled)
    if len(spans) > 1 or meaning(best[0]) == Name.UNKNOWN or any(meaning(name) == Name.UNKNOWN for name in spans):
        raise certainty.which_labels(filled)
    best = [name for name in best if name in spans] or best
    return found[certainty.the_labels([*certainty.corrections(filled), *best])]


def _is_unread(name: str, value: Any, text: str | None) -> bool:
    """`text` is given if the record has no other labels. Then less evidence is enough."""
    named = text is not None and meaning(name) <= Name.LABELS and value not in (None, "")
    quote = text is not None and isinstance(value, str) and name.isupper() and value[1:].strip("0123456789")
    return named or bool(quote and value in (text or "")) or looks_like_labels(value, text)


def _not_read(name: str, value: Any, remedy: str) -> UncertainError:
    return UncertainError(
        f"{name!r} looks like labels, in a form that is not read: {str(value)[:80]}. Write a list of spans like "
        f'[0, 3, "person"], or a list of objects with start, end and label. {remedy or UNLESS_UNLABELLED}'
    )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def counts_words(text: Text, labels: Labels, entities: Sequence[Entity], format: str | None) -> bool:
    """Whether the spans' offsets number words. Only GLiNER's own field names, or `format`, say so for certain."""
    if format in ("gliner", "token-spans") or (format is None and labels.field == "ner" and text.gliner):
        return True
    if format is not None or text.words is None or not entities or are_predictions(labels.spans):
        return False
    fit = all(isinstance(entity.end, Integral) and entity.end <= len(text.words) for entity in entities)
    if not text.raw or (fit and not all(entity.text for entity in entities) and not _on_words(text, entities)):
        raise UncertainError(
            f"the record has a list of words, so the offsets in {labels.field!r} may count words or characters. For "
            f"words, give {option('format', 'token-spans')} if an end is exclusive, or --format gliner if it is "
            "inclusive. For characters, give --format jsonl."
        )
    return False


def _on_words(text: Text, entities: Sequence[Entity]) -> bool:
    return all(isinstance(e.start, Integral) for e in entities) and all(on_word_boundaries(text.text, entities))


def spans_of_words(words: Sequence[str], entities: Sequence[Entity], *, inclusive: bool) -> Document:
    starts, moved = [0, *accumulate(len(word) + 1 for word in words)], list[Entity]()
    for entity in entities:
        if not (isinstance(entity.start, Integral) and isinstance(entity.end, Integral)):
            raise DataError("an entity has offsets that are not whole numbers, written without quotes.")
        if not 0 <= entity.start < (stop := entity.end + inclusive) <= len(words):
            raise DataError(f"the span [{entity.start}, {entity.end}] is empty, or not within the {len(words)} words.")
        moved.append(replace(entity, start=starts[entity.start], end=starts[stop] - 1))
    return Document(" ".join(words), moved)
