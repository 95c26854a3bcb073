"""What the rows of a token classifier's head mean."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from incremental_ner.core import DataError, ModelError, option
from incremental_ner.text.tags import split_tag

OUTSIDE = 0
_BOOKKEEPING = re.compile(r"X|PAD|IGN|IGNORE|-100|\[\w+\]|</?\w+>|", re.IGNORECASE)
_UNNAMED = re.compile(r"LABEL_\d+")


class TagSet:
    """Row 0 is O. Each type has a row that continues an entity, and its other rows are of any scheme."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self.roles, self.types = zip(*map(split_tag, names), strict=True)
        self._rows = {tag: row for row, tag in enumerate(zip(self.roles, self.types, strict=True))}

    @classmethod
    def of(cls, config: Any) -> "TagSet":
        return cls([config.id2label[row] for row in range(config.num_labels)])

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.types[1:]))

    def with_types(self, labels: Iterable[str]) -> "TagSet":
        return TagSet([*self.names, *(f"{role}-{label}" for label in labels for role in "BI")])

    def completed(self) -> "TagSet":
        """With an I row for each type that can only begin, such as one whose mentions were all single words."""
        lacking = [label for label in self.labels if not {("I", label), ("", label)} & self._rows.keys()]
        return TagSet([*self.names, *(f"I-{label}" for label in lacking)])

    def rows_of(self, labels: Collection[str]) -> list[int]:
        """O, and these types' rows."""
        return [row for row, label in enumerate(self.types) if row == OUTSIDE or label in labels]

    @cached_property
    def rows_by_type(self) -> np.ndarray:
        """(types, rows), padded with repeats."""
        rows = [self.rows_of([label])[1:] for label in self.labels]
        return np.array([np.resize(own, max(map(len, rows))) for own in rows])

    def rows_along(self, label: str, words: int) -> list[int]:
        """The rows that spell an entity of so many words."""
        if words == 1:
            return [self._row(label, "S", "B")]
        return [self._row(label, "B"), *[self._row(label)] * (words - 2), self._row(label, "E")]

    def continuing(self, row: int) -> int:
        """The row for a further piece of a word that has this one."""
        return OUTSIDE if row == OUTSIDE else self._row(self.types[row])

    def beginnings(self, labels: Iterable[str]) -> dict[int, int]:
        """The B row by the I row, for each of these types that has just those two, as `with_types` gives it."""
        plain = (label for label in labels if [self.roles[row] for row in self.rows_of([label])[1:]] == ["B", "I"])
        return {self._rows["I", label]: self._rows["B", label] for label in plain}

    def as_bio(self) -> list[str]:
        """The names in the only scheme that the stock pipeline groups correctly. Two rows may then share one."""
        tags = zip(self.roles[1:], self.types[1:], strict=True)
        return ["O", *(f"{'B' if role in ('B', 'S') else 'I'}-{label}" for role, label in tags)]

    def _row(self, label: str, *roles: str) -> int:
        return next(self._rows[role, label] for role in (*roles, "I", "") if (role, label) in self._rows)


def is_token_classifier(config: Any) -> bool:
    return any(name.endswith("ForTokenClassification") for name in config.architectures or ())


def inherited_tags(config: Any, given: str) -> tuple[TagSet, list[int]]:
    """A checkpoint's tags without those for bookkeeping, and the row that each has there. `given` renames them all."""
    place, remedy = config.name_or_path, option("checkpoint_tags", "O,B-person,I-person")
    if not is_token_classifier(config):
        if given:
            raise ModelError(f"{place} is not a token classifier, and has no tags to name. Leave out {remedy}.")
        return TagSet(["O"]), []
    own = [str(config.id2label[row]) for row in range(config.num_labels)]
    names = [name.strip() for name in (given.split(",") if given else own)]
    remedy = f"Name its {len(own)} tags in their order, with {remedy}."
    if len(names) != len(own):
        raise ModelError(f"{place} has {len(own)} tags, but {len(names)} names were given. {remedy}")
    if unnamed := [name for name in names if _UNNAMED.fullmatch(name)]:
        raise ModelError(f"{place} does not say what its tags mean: one is called {unnamed[0]}. {remedy}")
    outside = [row for row, name in enumerate(names) if name in ("O", "o")]
    typed = [row for row, name in enumerate(names) if row not in outside and not _BOOKKEEPING.fullmatch(name)]
    if not outside or not typed:
        raise ModelError(f"{place} has the tags {names[:10]}, but needs O, for no entity, and a type. {remedy}")
    try:
        return TagSet(["O", *(names[row] for row in typed)]), [outside[0], *typed]
    except DataError:
        raise ModelError(f"{place} has the tags {names[:10]}, and not all name a type. {remedy}") from None
