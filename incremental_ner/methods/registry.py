"""Methods by name."""

from transformers import PreTrainedConfig

from incremental_ner.core import ModelError, SettingsError

from .backbone import Backbone
from .base import METHODS, Method, MethodOptions
from .capabilities import Inheriting
from .detector.method import DetectorMethod
from .generative.pointer.method import PointerMethod
from .generative.prefix.method import PrefixMethod
from .tagger.method import TaggerMethod


def register_method(method: type[Method]) -> type[Method]:
    """Make a `Method` subclass available under its `name`. Write `@register_method` above the class."""
    if METHODS.setdefault(method.name, method) is not method:
        raise SettingsError(f"There is already a method called {method.name!r}. Choose another name.")
    return method


def method_named(name: str) -> type[Method]:
    if name not in METHODS:
        raise SettingsError(
            f"There is no method called {name!r}. Choose from {', '.join(METHODS)}, "
            "or first import the package that registers it."
        )
    return METHODS[name]


def method_for_backbone(config: PreTrainedConfig, name: str | None = None) -> type[Method]:
    """The method called `name` if it suits the backbone, or with no name the first that does."""
    for method in METHODS.values() if name is None else [method_named(name)]:
        if method.suits(config):
            return method
    subject = "No method can" if name is None else f"The {name} method cannot"
    raise ModelError(
        f"{subject} use {config.name_or_path}, a {config.model_type!r} model. pointer needs BART; prefix, T5 or BART; "
        "detector and tagger, an encoder or a token classifier."
    )


def checkpoint_labels(method: type[Method], backbone: Backbone, options: MethodOptions) -> tuple[str, ...]:
    """The types that a model has before it learns any."""
    return method.inherited_labels(backbone.config(), options) if issubclass(method, Inheriting) else ()


register_method(DetectorMethod)  # First, so that it is the choice for encoders, and for a classifier that is a T5.
register_method(TaggerMethod)
register_method(PointerMethod)  # Before prefix, so that it is the choice for BART, which both methods suit.
register_method(PrefixMethod)
