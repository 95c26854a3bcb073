"""The records of a file of JSON Lines, or of one JSON list."""

import json
import re
from collections.abc import Iterator
from typing import Any

from incremental_ner.core import DataError
from incremental_ner.core.limits import JSON_DEPTH

from .label_studio import tasks_from_minimal
from .source import STANDARD_INPUT, Source

_ONE_VALUE = re.compile(r"\s*(\[\s*[{\[\]]|\{[ \t]*\n)")


def json_values(source: Source) -> Iterator[tuple[str, Any]]:
    """Each record, and its place. JSON Lines are read as they are asked for."""
    if source.path != STANDARD_INPUT and _ONE_VALUE.match(source.start()):
        yield from _in_one_value(source)
        return
    for number, line in source.lines():
        with source.record(), source.at(f"line {number}"):
            try:
                if line.strip():
                    yield f"line {number}", _parse(line)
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
    for number, record in enumerate(tasks_from_minimal(value if isinstance(value, list) else [value]), start=1):
        yield f"record {number}", record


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
