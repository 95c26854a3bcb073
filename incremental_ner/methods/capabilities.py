"""What only some methods can do. A `Method` has a capability if it has its members."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from incremental_ner.core import Entity
from incremental_ner.text import Distribution, Span, Window

from .reader import Reader
from .targets import Sample, Target

if TYPE_CHECKING:
    from torch import Tensor

PART = "part-"
"""A file whose name starts so is stored once, by the first of the steps that save it."""


class Predicting(Protocol):
    """All that prediction needs. Every `Method` has it, and so has an export to ONNX."""

    @property
    def labels(self) -> tuple[str, ...]: ...

    @property
    def reader(self) -> Reader: ...

    def predict(self, windows: Sequence[Window]) -> list[list[Span]]: ...


@runtime_checkable
class Encoding(Protocol):
    """What the trainer needs. `model(**collate(targets)).logits` has the shape (batch, positions, classes), and a class
    keeps its number when types are added."""

    def extended(self, new_labels: Sequence[str]) -> Self:
        """The next step's student: a copy that also has `new_labels`, ready to train. `self` does not change."""

    def encode(self, window: Window, gold: Sequence[Span], pseudo: Sequence[Span] = ()) -> Target:
        """The target that holds the gold spans and the teacher's."""

    def soft_labels(self, targets: Sequence[Target]) -> list[dict[int, Distribution]]:
        """As the teacher: for each of one batch of the student's targets, the distributions to distil, by position."""


@runtime_checkable
class Fitting(Protocol):
    """In place of `Encoding`: a method that needs no teacher, and trains in a loop of its own."""

    def fitted(
        self,
        samples: Sequence[Sample],
        labels: Sequence[str],
        refines: Mapping[str, str],
        arguments: Any,
        on_update: Callable[[int, float], None],
    ) -> Self:
        """The next step, in which only `labels` have changed. `on_update` gets the updates in all, and the loss."""


@runtime_checkable
class Editable(Protocol):
    """Each of these gives the next step, and leaves `self` as it is."""

    def renamed(self, old: str, new: str) -> Self: ...

    def without(self, labels: Sequence[str]) -> Self: ...

    def merged(self, folder: Path, labels: Sequence[str]) -> Self:
        """With these types of the model that was saved to `folder`."""


@runtime_checkable
class Overlapping(Protocol):
    """`predict` gives every type's own spans, whatever the other types find."""

    @property
    def parents(self) -> Mapping[str, str]:
        """For each finer type, the type that it refines."""

    def settled(self, entities: Sequence[Entity], *, keep_overlaps: bool) -> list[Entity]:
        """One text's entities, from those of its windows."""


@runtime_checkable
class Guessing(Protocol):
    def guessing(self, label: str) -> Self:
        """For `suggest`: a model of this type alone, which gives its near misses too."""


@runtime_checkable
class Wrapping(Protocol):
    @classmethod
    def drives(cls, model: Any) -> bool:
        """Whether `Method.wrap` should choose this method for `model`."""


@runtime_checkable
class Inheriting(Protocol):
    @classmethod
    def inherited_labels(cls, config: Any, options: Any) -> tuple[str, ...]:
        """The types that `from_backbone` will know already, and that become step 1."""


@runtime_checkable
class Nesting(Protocol):
    nested: bool

    def allow_nesting(self) -> None:
        """From now on `nested` is true, and an entity may lie inside another."""


@runtime_checkable
class Joining(Protocol):
    def allow_fragments(self) -> None:
        """From now on, targets and predictions may hold discontinuous entities."""


@runtime_checkable
class PartlyLabelled(Protocol):
    def encode_partial(self, sample: Sample) -> Target:
        """As `encode`, teaching no unknown type as absent. Without this, only such a sample's pseudo-labels count."""


@runtime_checkable
class Generating(Protocol):
    def leave_open(self, target: Target, pruned: Sequence[Span], *, constrained: bool) -> Target:
        """`target`, not teaching the `pruned` spans as absent. `constrained`: whether the loss heeds `allowed`."""


@runtime_checkable
class Augmenting(Protocol):
    def augmented(self, samples: Sequence[Sample]) -> list[Sample]:
        """The samples to learn from, given those that the teacher has labelled."""


class Candidates(NamedTuple):
    """The places in one window at which a model decides for a type or for none. The spans' labels mean nothing.

    margins: (spans, types), each type's logit over that of no entity.
    continues: (spans, types), true where a span would lengthen the entity of the span before it.
    """

    spans: Sequence[Span]
    margins: np.ndarray
    continues: np.ndarray


@runtime_checkable
class Calibrating(Protocol):
    def candidates(self, windows: Sequence[Window]) -> list[Candidates]:
        """Read one batch, so that its entities can be worked out for any offsets."""

    def add_offsets(self, offsets: Mapping[str, float]) -> None:
        """Make these offsets of the types' logits a part of the model."""


@runtime_checkable
class Layered(Protocol):
    def head_parameters(self) -> Sequence["Tensor"]:
        """The weights that `head_learning_rate` is for."""

    def lower_parameters(self, share: float) -> Sequence["Tensor"]:
        """The weights that `frozen_layers` is for: those of this share of the layers, and what feeds them."""


@runtime_checkable
class Exporting(Protocol):
    def export(self, folder: Path) -> None:
        """Write the model in a form that opens without this package."""


def is_nested(method: object) -> bool:
    return getattr(method, "nested", False)


def parents_of(method: object) -> Mapping[str, str]:
    return method.parents if isinstance(method, Overlapping) else {}
