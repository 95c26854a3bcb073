"""The seam between a way of finding entities and everything else."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from incremental_ner.core import ModelError, SettingsError
from incremental_ner.core.settings import check_types
from incremental_ner.text import Distribution, Span, Window
from incremental_ner.text.sentences import sentence_starts
from incremental_ner.text.windows import Reach, cut_windows

from .backbone import Backbone
from .tokens import WordTokenizer

IGNORE = -100
SURE = 0.9
"""From this score on, a teacher is sure of a span. In rehearsed text, only there is a new type taught as absent."""
METHODS: dict[str, type["Method"]] = {}
Rescorer = Callable[[Mapping[str, float]], list[Span]]
"""One window's spans, if each type's logits were higher by its offset."""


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

    def only_pseudo(self) -> Self:
        """A copy in which only the positions of the teacher's spans count."""
        counted = {position for _, positions in self.pseudo for position in positions}
        return replace(self, labels=[label if n in counted else IGNORE for n, label in enumerate(self.labels)])


@dataclass(frozen=True)
class MethodOptions:
    """What is fixed when a model is made, and saved with every step. A method adds its own in a subclass."""

    window_tokens: int = field(default=192, metadata={"help": "Longer texts are read in overlapping windows."})

    def __post_init__(self) -> None:
        check_types(self, asdict(self))
        if self.window_tokens < 32:
            raise SettingsError(f"window_tokens is {self.window_tokens}, but must be at least 32.")


class Method(ABC):
    """One step's model, with the knowledge of how entities become its targets and its outputs become entities.

    The trainer needs only that `model(**collate(targets)).logits` has the shape (batch, positions, classes), and
    that a class keeps its number when types are added.
    """

    name: ClassVar[str]
    options_class: ClassVar[type[MethodOptions]] = MethodOptions
    words_class: ClassVar[type[WordTokenizer]] = WordTokenizer
    naive_recipe: ClassVar[Mapping[str, Any]] = {}
    """The training arguments and options that, beside having no teacher, make the method plain fine-tuning."""
    can_nest: ClassVar[bool] = False
    """Whether a target can hold an entity inside another."""
    can_join: ClassVar[bool] = False
    """Whether a target can hold a discontinuous entity. If not, `encode` is never given one."""
    lists_types: ClassVar[bool] = False
    """Whether the input lists the types to find, and `encode_partial` leaves out those that are not annotated."""
    can_export: ClassVar[bool] = False
    """Whether the method has a form that opens without this package."""
    can_calibrate: ClassVar[bool] = False
    """Whether an offset to a type's logits can become a part of the saved model."""
    batches_like_targets: ClassVar[bool] = True
    """Whether a batch's targets may be of like length. It saves padding, but some batches then have no entity."""

    def __init__(
        self, model: Any, tokenizer: PreTrainedTokenizerBase, labels: Sequence[str], options: Any = None
    ) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.labels = tuple(labels)
        self.options: Any = options or self.options_class()
        self.words = self.words_class(tokenizer)
        self.nested = False
        """Whether the model has learned from nested entities. If not, its predictions never overlap."""
        self.reach: Reach | None = None
        """How much text the model has learned to read at once. With None, windows are as long as they may be."""
        self.exact = True
        """Whether the weights are as they were saved. If not, the next step has to start from a fresh `load`."""

    @staticmethod
    def wrap(model: Any, tokenizer: PreTrainedTokenizerBase, labels: Sequence[str], **options: Any) -> "Method":
        """Pair a model that you built yourself with the registered method that can drive it."""
        for method in METHODS.values():
            if method.drives(model):
                return method(model, tokenizer, labels, method.make_options(options))
        raise ModelError(f"No method can drive a {type(model).__name__}. The methods are {', '.join(METHODS)}.")

    @classmethod
    def make_options(cls, given: Mapping[str, Any]) -> MethodOptions:
        names = [option.name for option in fields(cls.options_class)]
        if unknown := [name for name in given if name not in names]:
            raise SettingsError(f"The {cls.name} method has no option {unknown[0]!r}. It has {', '.join(names)}.")
        return cls.options_class(**given)

    @classmethod
    def training_defaults(cls, options: Any) -> dict[str, Any]:
        """The training arguments that suit the method, by name."""
        return {}

    @classmethod
    def paper_recipe(cls, *, types_a_step: int) -> dict[str, Any]:
        """The training arguments and options of the method's paper. `types_a_step` is b in FG-a-PG-b, or else 0."""
        return {}

    @classmethod
    def drives(cls, model: Any) -> bool:
        """Whether `wrap` should choose this method for `model`."""
        return False

    @classmethod
    def inherited_labels(cls, config: PreTrainedConfig, options: Any) -> tuple[str, ...]:
        """The types that `from_backbone` will know already, and that become step 1."""
        return ()

    @classmethod
    @abstractmethod
    def suits(cls, config: PreTrainedConfig) -> bool:
        """Whether the method can start from a backbone with this config."""

    @classmethod
    @abstractmethod
    def from_backbone(cls, backbone: Backbone, options: Any) -> Self:
        """The model before its first step."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, backbone: Backbone, labels: Sequence[str], options: Any) -> Self:
        """The step that `save` wrote."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the step as safetensors and JSON."""

    @abstractmethod
    def extended(self, new_labels: Sequence[str]) -> Self:
        """The next step's student: a copy that also has `new_labels`, ready to train. `self` does not change."""

    @abstractmethod
    def encode(self, window: Window, gold: Sequence[Span], pseudo: Sequence[Span] = ()) -> Target:
        """The target that holds the gold spans and the teacher's."""

    @abstractmethod
    def predict(self, windows: Sequence[Window]) -> list[list[Span]]:
        """The spans in each window of one batch, with their scores."""

    @abstractmethod
    def soft_labels(self, targets: Sequence[Target]) -> list[dict[int, Distribution]]:
        """As the teacher: for each of one batch of the student's targets, the distributions to distil, by position."""

    def encode_partial(
        self,
        window: Window,
        gold: Sequence[Span],
        pseudo: Sequence[Span],
        *,
        annotated: Collection[str],
        taught: Collection[str],
        inserted: Collection[int] = (),
    ) -> Target:
        """As `encode`, in a step with a teacher: `gold` has all entities of `annotated`, and `pseudo` of `taught`.

        In rehearsal the new types are in neither, and must not be taught as absent. By default only the positions of
        the teacher's spans then count. So too in made-up text, whose `inserted` words the annotation does not cover.
        """
        target = self.encode(window, gold, pseudo)
        return target if not inserted and {*annotated, *taught} >= set(self.labels) else target.only_pseudo()

    def leave_open(self, target: Target, doubted: Sequence[Span], *, constrained: bool) -> Target:
        """`target`, changed so that it does not teach the `doubted` spans as absent. Filtering has pruned them.

        constrained: whether the loss heeds `allowed`.
        """
        return target

    def export(self, folder: Path) -> None:
        """With `can_export`: write the model in that form."""
        raise NotImplementedError

    def allow_fragments(self) -> None:
        """With `can_join`: from now on, targets and predictions may hold discontinuous entities."""
        raise NotImplementedError

    def rescorers(self, windows: Sequence[Window]) -> list[Rescorer]:
        """With `can_calibrate`: read the windows once, for many predictions. The results have to be picklable."""
        raise NotImplementedError

    def add_offsets(self, offsets: Mapping[str, float]) -> None:
        """With `can_calibrate`: make these offsets of the types' logits a part of the model."""
        raise NotImplementedError

    def head_parameters(self) -> Sequence[Tensor]:
        """The weights that `head_learning_rate` is for."""
        return ()

    def lower_parameters(self, share: float) -> Sequence[Tensor]:
        """The weights that `frozen_layers` is for: those of this share of the layers, and what feeds them."""
        return ()

    def prepare_for_prediction(self, device: torch.device, dtype: torch.dtype | None = None) -> None:
        """Move the model, and do whatever makes it predict faster, even if it is then no longer `exact`."""
        self.model.to(device, dtype)
        self.exact = self.exact and dtype in (None, torch.float32)

    def collate(self, targets: Sequence[Target]) -> dict[str, Tensor]:
        """The model's inputs for one batch."""
        return self.pad_inputs([target.input_ids for target in targets])

    def pad_inputs(self, rows: Sequence[Sequence[int]]) -> dict[str, Tensor]:
        return {
            "input_ids": pad(rows, self.tokenizer.pad_token_id),
            "attention_mask": pad([[1] * len(row) for row in rows], 0),
        }

    @property
    def window_budget(self) -> int:
        """How many of a text's tokens fit into one window."""
        return self.options.window_tokens

    @property
    def longest_window(self) -> int:
        return self.window_budget if self.reach is None else min(self.window_budget, self.reach.window)

    def windows(self, texts: Sequence[str]) -> list[Window]:
        windows, budget, reach = [], self.longest_window, self.reach
        for number, text in enumerate(texts):
            offsets, tokens = self.words.words(text)
            cuts = {} if reach is None else reach.cuts(text, offsets)
            windows += cut_windows(number, offsets, tokens, budget=budget, text=text, **cuts)
        return windows

    def reach_after(self, texts: Sequence[str]) -> Reach | None:
        """The reach of the next step, which learns from `texts`."""
        whole, sentences = [], []
        for text in texts:
            offsets, tokens = self.words.words(text)
            edges = pairwise([0, *sentence_starts(text, offsets), len(tokens)])
            sentences += [sum(map(len, tokens[first:stop])) for first, stop in edges]
            whole.append(sum(map(len, tokens)))
        multiline = 20 * sum("\n" in text.strip() for text in texts) > len(texts)
        return Reach.measured(texts=whole, sentences=sentences, multiline=multiline).with_earlier(self.reach)


def pad(rows: Sequence[Sequence[int]], value: int) -> Tensor:
    """rows, padded on the right: (rows, longest)."""
    return pad_sequence([torch.tensor(row, dtype=torch.long) for row in rows], batch_first=True, padding_value=value)
