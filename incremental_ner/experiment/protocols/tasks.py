"""Which types a protocol learns in which step."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from incremental_ner.core import SettingsError

from .presets import Preset

Task = tuple[str, ...]
Order = int | str | Sequence[str] | None


@dataclass(frozen=True)
class Protocol:
    """train: greedy, split or filter. test: all or filter. Greedy steps add `first` types, then `later` each."""

    train: str
    test: str = "all"
    first: int = 0
    later: int = 0

    @classmethod
    def parse(cls, name: str) -> "Protocol":
        if match := re.fullmatch(r"fg-([1-9]\d*)-pg-([1-9]\d*)", name.lower()):
            return cls("greedy", first=int(match[1]), later=int(match[2]))
        if match := re.fullmatch(r"(split|filter)-(all|filter)", name.lower()):
            return cls(match[1], match[2])
        raise SettingsError(
            f"There is no protocol {name!r}. Choose fg-A-pg-B (such as fg-1-pg-1), split-all, split-filter, "
            "filter-all or filter-filter."
        )

    def tasks(self, preset: Preset, order: Order = None) -> list[Task]:
        """`order` is the number of a paper's order, or a list of types and groups in which `a+b` is one step."""
        if order is None:
            order = 1 if preset.orders and self.train != "greedy" else preset.types
        if isinstance(order, int) or (isinstance(order, str) and order.strip().isdigit()):
            if not 1 <= int(order) <= len(preset.orders):
                raise SettingsError(
                    f"There is no order {order}: this corpus has {len(preset.orders)} numbered orders. "
                    f"You can list its types instead: {', '.join(preset.types)}."
                )
            order = preset.orders[int(order) - 1]
        items = [item for item in order.split(",") if item.strip()] if isinstance(order, str) else order
        tasks = [_types_of(item.strip(), preset) for item in items]
        types = [label for task in tasks for label in task]
        if not types or len(set(types)) < len(types):
            raise SettingsError(f"The order must name each of its types once, but it has {types}.")
        if self.train != "greedy":
            return tasks
        if self.first > len(types):
            raise SettingsError(f"The first step is to learn {self.first} types, but there are only {len(types)}.")
        starts = range(self.first, len(types), self.later)
        return [tuple(types[: self.first]), *(tuple(types[start : start + self.later]) for start in starts)]


def _types_of(item: str, preset: Preset) -> Task:
    if item in preset.types:
        return (item,)
    if "+" in item:
        return tuple(label for part in item.split("+") for label in _types_of(part.strip(), preset))
    members = tuple(label for label, group in preset.groups.items() if group == item.casefold())
    if not members and preset.name_of(item) not in preset.types:
        raise SettingsError(f"The order names {item!r}, but the types are {', '.join(preset.types)}.")
    return members or (preset.name_of(item),)
