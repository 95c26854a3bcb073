"""Text as words, sentences, windows and spans."""

from .spans import Distribution, Span
from .windows import Window
