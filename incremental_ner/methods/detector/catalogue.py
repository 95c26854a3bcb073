"""A detector's types: what each is computed from, by name, and the edits that need no training."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from incremental_ner.core import SettingsError, option

CHECKPOINT = "checkpoint"


@dataclass(frozen=True)
class EntityType:
    """Nothing here mentions a name, so a type is the same under any.

    sources: a part and its row, for each step that taught the type. The first gives a span's logit, and each later one
        adds a correction. The first part may be `CHECKPOINT`.
    nested: whether its data had entities inside others.
    takes: by the id of another type, the highest score at which an entity of that type gives way to one of this.
    parent: the type that it refines, as that was when this one was last taught.
    understated: whether its true entities often have low scores. A correction only just lifts one, and among many
        types of one step a score is the lead over the next type.
    """

    sources: tuple[tuple[str, int], ...]
    nested: bool = False
    takes: Mapping[str, float] = field(default_factory=dict, compare=False)
    parent: "EntityType | None" = None
    understated: bool = field(default=False, compare=False)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "EntityType":
        sources = tuple((part, row) for part, row in saved["sources"])
        parent = saved["parent"] and cls.from_dict(saved["parent"])
        return cls(sources, saved["nested"], saved["takes"], parent, saved.get("understated", False))

    @property
    def id(self) -> str:
        """It lasts through further examples, and is the same in every model that has the type."""
        return "{}:{}".format(*self.sources[0])

    @property
    def lineage(self) -> Iterator["EntityType"]:
        """This type, its parent, and so on."""
        yield self
        if self.parent is not None:
            yield from self.parent.lineage

    def includes(self, other: "EntityType") -> bool:
        """Whether this is `other`, or what further examples made of it."""
        return self.sources[: len(other.sources)] == other.sources


Catalogue = Mapping[str, EntityType]
"""The types by name, from the oldest."""


def parts_in(types: Catalogue) -> set[str]:
    return {part for kind in types.values() for each in kind.lineage for part, _ in each.sources} - {CHECKPOINT}


def parents_in(types: Catalogue) -> dict[str, str]:
    """For each finer type, the nearest type above it that has not been dropped."""
    names = {kind.id: label for label, kind in types.items()}
    above = {label: [names[each.id] for each in kind.lineage if each.id in names] for label, kind in types.items()}
    return {label: chain[1] for label, chain in above.items() if len(chain) > 1}


def taught(types: Catalogue, lessons: Catalogue, parents: Mapping[str, str]) -> Catalogue:
    """With each of `lessons` as a new type, or as a correction to the type of its name."""
    result = dict(types)
    for label, new in lessons.items():
        if old := types.get(label):
            takes = {
                other: max(each.takes.get(other, 0.0) for each in (old, new)) for other in {**old.takes, **new.takes}
            }
            new = EntityType((*old.sources, *new.sources), new.nested, takes, old.parent, understated=True)
        result[label] = new
    for label in sorted(lessons.keys() & parents.keys(), key=lambda label: len([*lineage(label, parents)])):
        own, parent = result[label].parent, result[parents[label]]
        if own is None or own.id == parent.id:
            result[label] = replace(result[label], parent=parent)
    return result


def lineage(label: str, parents: Mapping[str, str]) -> Iterator[str]:
    """A type's name, that of the one that it refines, and so on."""
    yield label
    if label in parents:
        yield from lineage(parents[label], parents)


def renamed(types: Catalogue, old: str, new: str) -> Catalogue:
    check_known(types, [old])
    if not isinstance(new, str) or not new.strip() or new != new.strip():
        raise SettingsError(f"{new!r} cannot be a type's name. Give one that neither starts nor ends with a space.")
    if new == old:
        raise SettingsError(f"The type is called {old!r} already.")
    if other := _spelled_alike(new, [label for label in types if label != old]):
        raise SettingsError(f"The model has a type {other!r} already. Choose another name, or drop that type first.")
    return {new if label == old else label: kind for label, kind in types.items()}


def without(types: Catalogue, labels: Sequence[str]) -> Catalogue:
    if not labels:
        raise SettingsError(f"Name the types to drop. The model has {list(types)}.")
    check_known(types, labels)
    if set(labels) == types.keys():
        raise SettingsError("That would leave the model with no type. Keep one, or start a new model.")
    return {label: kind for label, kind in types.items() if label not in labels}


def merged(types: Catalogue, others: Catalogue, labels: Sequence[str]) -> Catalogue:
    """With those of `others` that `labels` names, and that `types` lacks under any name."""
    check_known(others, labels, model="The other model")
    names, result = {kind.id: label for label, kind in types.items()}, dict(types)
    leave_out = f"or leave it out with {option('labels', 'A,B')}"
    for label, kind in others.items():
        own = names.get(kind.id)
        if label not in labels or (own and types[own].includes(kind)):
            continue
        if own:
            raise SettingsError(
                f"The other model's {label!r} has had examples that this one's {own!r} has not, so they are different "
                f"types. Drop {own!r} to take theirs, {leave_out}."
            )
        if clash := _spelled_alike(label, types):
            raise SettingsError(
                f"This model's {clash!r} and the other's {label!r} are different types of one name. Rename or drop one "
                f"of them, {leave_out}."
            )
        result[label] = kind
    if len(result) == len(types) and labels:
        raise SettingsError(f"There is nothing to merge: this model has the very same {', '.join(labels)} already.")
    if len(result) == len(types):
        raise SettingsError(
            f"There is nothing to merge: this model has, or has had, each of the other's {list(others)}. "
            f"To take back one that was dropped, name it with {option('labels', 'A,B')}."
        )
    return result


def check_known(types: Collection[str], labels: Sequence[str], *, model: str = "The model") -> None:
    if unknown := [label for label in labels if not isinstance(label, str) or label not in types]:
        raise SettingsError(f"{model} has no type {unknown[0]!r}. Its types are {list(types)}.")


def _spelled_alike(label: str, others: Collection[str]) -> str | None:
    return next((other for other in others if other.casefold() == label.casefold()), None)
