"""DPI: stackable prefixes on a frozen sequence-to-sequence model."""

from .registration import register_dynamic_prefix

register_dynamic_prefix()
