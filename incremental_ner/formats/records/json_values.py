"""The records of a file of JSON Lines, or of one JSON list."""

import json
import re
from collections.abc import Iterator
from typing import Any

from incremental_ner.core import DataError
from incremental_ner.core.limits import JSON_DEPTH

from ..source import STANDARD_INPUT, Source

_ONE_VALUE = re.compile(r"\s*(\[\s*[{\[\]]|\{[ \t]*\n)")


class AnnotatorRecord(dict[str, Any]):
    """A text of NER Annotator, which counts as a browser does."""


def json_values(source: Source) -> Iterator[tuple[str, Any]]:
    """Each record, and its place. JSON Lines are read as they are asked for."""
    if source.path != STANDARD_INPUT and _ONE_VALUE.match(source.start()):
        yield from _in_one_value(source)
        return
    for number, line in source.lines():
        with source.record(), source.at(f"line {number}"):
            try:
                if line.strip():
                    yield from _unpacked(f"line {number}", _parse(line), source)
            except json.JSONDecodeError as error:
                raise DataError(f"not JSON ({error.msg}). Write one whole record on each line.") from None


def _in_one_value(source: Source) -> Iterator[tuple[str, Any]]:
    text = source.whole()
    try:
        with source.at("as a whole"):
            value = _parse(text)
    except json.JSONDecodeError as error:
        cause = f"not JSON ({error.msg}). Write one list of records, or one whole record on each line."
        raise source.error(f"line {error.lineno}", cause) from None
    for number, record in enumerate(value if isinstance(value, list) else [value], start=1):
        yield from _unpacked(f"record {number}", record, source)


def _unpacked(place: str, value: Any, source: Source) -> Iterator[tuple[str, Any]]:
    """NER Annotator has all its texts in one record, and null for one that was passed over."""
    if not (isinstance(value, dict) and "classes" in value and isinstance(value.get("annotations"), list)):
        yield place, value
        return
    for number, pair in enumerate(value["annotations"], start=1):
        match pair:
            case [str(text), dict(fields)] if text.strip():
                yield f"annotation {number}", AnnotatorRecord({"text": text, **fields})
            case None | [str(), _]:
                source.reading.skip("texts that were passed over or are empty")
            case _:
                yield f"annotation {number}", pair


def _parse(text: str) -> Any:
    too_deep = DataError(f"the JSON is nested over {JSON_DEPTH} levels deep. Flatten it.")
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise DataError("a number has thousands of digits. Write it in quotes.") from None
    level = [value]
    for _ in range(JSON_DEPTH + 1):
        containers = [item for item in level if isinstance(item, list | dict)]
        if not containers:
            return value
        level = [inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)]
    raise too_deep
