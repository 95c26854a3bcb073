"""The methods. Importing this package registers the built-in ones, here and with peft and transformers."""

from .base import Method
from .pointer.method import PointerMethod
from .prefix.method import PrefixMethod
from .registry import method_for_backbone, method_named, register_method
from .tagger.method import TaggerMethod

register_method(TaggerMethod)  # First, so that it continues a token classifier that is a T5.
register_method(PointerMethod)  # Before prefix, so that it is the choice for BART, which both methods suit.
register_method(PrefixMethod)

__all__ = ["Method", "method_for_backbone", "method_named", "register_method"]
