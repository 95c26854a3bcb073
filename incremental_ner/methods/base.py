"""The seam between a way of finding entities and everything else."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from incremental_ner.core import ModelError, SettingsError, option
from incremental_ner.core.settings import check_types, setting
from incremental_ner.text import Span, Window

from .backbone import Backbone
from .capabilities import Wrapping
from .reader import Reader
from .targets import Target
from .tensors import pad_inputs
from .tokens import WordTokenizer

METHODS: dict[str, type["Method"]] = {}


@dataclass(frozen=True)
class MethodOptions:
    """What is fixed when a model is made, and saved with every step. A method adds its own in a subclass."""

    window_tokens: int = setting(192, "Longer texts are read in overlapping windows.")

    def __post_init__(self) -> None:
        check_types(self, asdict(self))
        if self.window_tokens < 32:
            raise SettingsError(f"window_tokens is {self.window_tokens}, but must be at least 32.")


class Method(ABC):
    """One step's model, with the knowledge of how its outputs become entities.

    `capabilities` has what only some methods can do. To learn, a method must be `Encoding` or `Fitting`.
    """

    name: ClassVar[str]
    options_class: ClassVar[type[MethodOptions]] = MethodOptions

    def __init__(self, model: Any, tokenizer: Any, labels: Sequence[str], options: Any = None) -> None:
        self.model, self.tokenizer, self.labels = model, tokenizer, tuple(labels)
        self.options: Any = options or self.options_class()

    @staticmethod
    def wrap(model: Any, tokenizer: PreTrainedTokenizerBase, labels: Sequence[str], **options: Any) -> "Method":
        """Pair a model that you built yourself with the registered method that can drive it.

        >>> student = Method.wrap(model, tokenizer, ["person"])
        """
        for method in METHODS.values():
            if issubclass(method, Wrapping) and method.drives(model):
                return method(model, tokenizer, labels, options_for(method, options))
        raise ModelError(f"No method can drive a {type(model).__name__}. The methods are {', '.join(METHODS)}.")

    @classmethod
    def training_defaults(cls, options: Any) -> dict[str, Any]:
        """The default recipe: the training arguments that suit the method, by name."""
        return {}

    @classmethod
    def paper_recipe(cls, *, types_a_step: int) -> dict[str, Any]:
        """The training arguments and options of the method's paper. `types_a_step` is b in FG-a-PG-b, or else 0."""
        return {}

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
    def predict(self, windows: Sequence[Window]) -> list[list[Span]]:
        """The spans in each window of one batch, with their scores."""

    def collate(self, targets: Sequence[Target]) -> dict[str, Tensor]:
        """The model's inputs for one batch."""
        return pad_inputs([target.input_ids for target in targets], self.tokenizer)

    def prepare_for_prediction(self, device: torch.device, dtype: torch.dtype | None = None) -> bool:
        """Move the model, and make it predict faster. Returns whether its weights are still as they were saved."""
        self.model.to(device, dtype)
        return dtype in (None, torch.float32)

    @cached_property
    def reader(self) -> Reader:
        """Cuts texts into the windows that `encode` and `predict` take."""
        return Reader(WordTokenizer(self.tokenizer), self.options.window_tokens)


def options_for(method: type[Method], given: Mapping[str, Any]) -> MethodOptions:
    names = [each.name for each in fields(method.options_class)]
    if unknown := [name for name in given if name not in names]:
        owners = [m for m in METHODS.values() if unknown[0] in {each.name for each in fields(m.options_class)}]
        remedy = f" {unknown[0]} needs {option('method', ' or '.join(m.name for m in owners))}." if owners else ""
        raise SettingsError(
            f"The {method.name} method has no option {unknown[0]!r}. It has {', '.join(names)}.{remedy}"
        )
    return method.options_class(**given)
