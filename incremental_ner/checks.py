"""Settings that come from Python have had no parser to check their types."""

from collections.abc import Iterable
from dataclasses import Field
from numbers import Integral, Real
from types import UnionType
from typing import Any, get_args

from .errors import SettingsError

_KINDS: dict[Any, type] = {bool: bool, int: Integral, float: Real, str: str, type(None): type(None)}


def check_types(settings: Any, fields: Iterable[Field[Any]]) -> None:
    """Refuse a value such as "false" for a switch. Only fields of plain types are checked."""
    for field in fields:
        kinds = get_args(field.type) if isinstance(field.type, UnionType) else (field.type,)
        value = getattr(settings, field.name)
        if all(kind in _KINDS for kind in kinds) and not isinstance(value, tuple(_KINDS[kind] for kind in kinds)):
            raise SettingsError(f"{field.name} is {value!r}, but must be of the type {kinds[0].__name__}.")
