"""A window with what is known of its entities, and the same as a model's target."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from incremental_ner.text import Span, Window

IGNORE = -100
CONFIDENT = 0.9
"""From this score on, a pseudo-label is trusted. In rehearsed text, only there is a new type taught as absent."""


@dataclass(frozen=True)
class Sample:
    """A window to learn from.

    annotated: the types of which `gold` has every entity, except at the made-up words that `inserted` numbers.
    taught: the types of which `pseudo`, the teacher's spans, has every entity. A type in neither is unknown.
    pruned: the teacher's spans that confidence filtering has taken out of `pseudo`.
    rejected: spans that are known not to be of their label.

    In the `background`, which is unlabelled text, new types are taken to be absent where the model is not sure of them.
    So they are in the `built-in` sentences.
    """

    window: Window
    gold: Sequence[Span] = ()
    pseudo: Sequence[Span] = ()
    annotated: Collection[str] = ()
    taught: Collection[str] = ()
    origin: Literal["data", "negative", "list", "made-up", "rehearsal", "excerpt", "background", "built-in"] = "data"
    inserted: Collection[int] = ()
    pruned: Sequence[Span] = ()
    rejected: Sequence[Span] = ()

    @property
    def rehearsed(self) -> bool:
        """Whether it is neither the step's labelled data nor a copy of that."""
        return self.origin in ("made-up", "rehearsal", "excerpt", "background", "built-in")

    def knows_all(self, labels: Collection[str]) -> bool:
        return not self.inserted and {*self.annotated, *self.taught} >= set(labels)


@dataclass
class Target:
    """A window as a training example. A position is an output symbol for a generator, or a token for a tagger.

    labels: the right class at each position, or -100.
    allowed: the classes that are well-formed at each position; None if all are.
    gold: the gold spans that are in the target.
    pseudo: each of the teacher's spans that is in the target, and its positions.
    lost: the spans that the method cannot write down so that they read back the same.
    outputs: for each position, the place of its logits among the model's; None if those are the positions. Several
        positions can so ask about one token, each among other classes.
    asked: for `soft_labels`, if it needs to know: the positions that the teacher is to answer, and among which classes.
    taught: likewise: the types that the teacher speaks for.
    """

    window: Window
    input_ids: list[int]
    labels: list[int]
    allowed: list[list[int]] | None = None
    gold: list[Span] = field(default_factory=list)
    pseudo: list[tuple[Span, range]] = field(default_factory=list)
    lost: list[Span] = field(default_factory=list)
    outputs: list[int] | None = None
    asked: dict[int, list[int]] = field(default_factory=dict)
    taught: Collection[str] = ()

    @property
    def spans(self) -> list[Span]:
        return [*self.gold, *(span for span, _ in self.pseudo)]

    def only_pseudo(self) -> Self:
        """A copy in which only the positions of the teacher's spans count."""
        counted = {position for _, positions in self.pseudo for position in positions}
        return replace(self, labels=[label if n in counted else IGNORE for n, label in enumerate(self.labels)])
