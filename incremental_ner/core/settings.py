"""Settings that come from Python have had no parser to check their types."""

import math
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import field
from numbers import Integral, Real
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from .errors import SettingsError

STATE_MEMORY = 2000.0
ByType = float | Mapping[str, float]
"""One value for all types, or one for each of some."""
_KINDS: dict[Any, type] = {bool: bool, int: Integral, float: Real, str: str, type(None): type(None)}


def setting(default: Any, text: str) -> Any:
    """A dataclass field that is also a flag, with its help."""
    return field(default=default, metadata={"help": text})


def check_types(settings: Any, names: Iterable[str]) -> None:
    """Refuse a value such as "false" for a switch. Only fields of plain types and `Literal`s are checked."""
    hints = get_type_hints(type(settings))  # Not the dataclass's fields, whose types HfArgumentParser rewrites.
    for name in names:
        kinds = get_args(hints[name]) if isinstance(hints[name], UnionType) else (hints[name],)
        value = getattr(settings, name)
        if get_origin(hints[name]) is Literal and value not in (choices := get_args(hints[name])):
            raise SettingsError(f"{name} is {value!r}. Choose {', '.join(choices[:-1])} or {choices[-1]}.")
        if all(kind in _KINDS for kind in kinds) and not isinstance(value, tuple(_KINDS[kind] for kind in kinds)):
            raise SettingsError(f"{name} is {value!r}, but must be of the type {kinds[0].__name__}.")
        if isinstance(value, float) and not math.isfinite(value):
            raise SettingsError(f"{name} is {value}, but must be a finite number.")


def plain_numbers(settings: Mapping[str, Any]) -> dict[str, Any]:
    """NumPy's scalars, as a grid search gives them, become Python's, which JSON can hold."""
    scalars = {name: value.item() for name, value in settings.items() if getattr(value, "ndim", None) == 0}
    inner = {name: plain_numbers(value) for name, value in settings.items() if isinstance(value, Mapping)}
    return {**settings, **scalars, **inner}


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise SettingsError(f"seed is {seed!r}, but must be a whole number from 0 to {2**32 - 1}.")


def check_min_score(min_score: ByType, labels: Collection[str] | None = None) -> None:
    _check_by_type("min_score", min_score, labels, "must be a number from 0 to 1")


def check_max_forgetting(max_forgetting: ByType | None, labels: Collection[str] | None = None) -> None:
    if max_forgetting is not None:
        _check_by_type("max_forgetting", max_forgetting, labels, "is a share from 0 to 1: 0.05 allows 5 points")


def _check_by_type(name: str, given: ByType, labels: Collection[str] | None, rule: str) -> None:
    for value in given.values() if isinstance(given, Mapping) else [given]:
        if not isinstance(value, Real) or not 0 <= value <= 1:
            raise SettingsError(f"{name} is {given!r}, but {rule}.")
    for label in given if isinstance(given, Mapping) and labels is not None else ():
        if label not in (labels or ()):
            raise SettingsError(f"{name} names {label!r}, but the model's types are {list(labels or ())}.")


def process_count() -> int:
    """How many processes `accelerate launch` has started."""
    return int(os.environ.get("WORLD_SIZE", 1))
