"""The configuration of the dynamic prefix, as a PEFT method."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from peft import PeftConfig

from incremental_ner.core import SettingsError
from incremental_ner.core.settings import setting

PLACES = ("encoder", "decoder", "cross")


class DynamicPrefixType(StrEnum):
    """Stands in for a member of peft's `PeftType`, which cannot be extended."""

    DYNAMIC_PREFIX = "DYNAMIC_PREFIX"


@dataclass
class DynamicPrefixConfig(PeftConfig):
    """Blocks of key and value prefixes in the attention layers of T5 or BART (DPI, eq. 4 and 5).

    Only the last block is trained. `model.add_prefix_block()` freezes it and appends another.

    >>> get_peft_model(t5, DynamicPrefixConfig(task_type="SEQ_2_SEQ_LM")).add_prefix_block()
    """

    block_lengths: Sequence[int] = setting((10,), "The number of prefixes in each block, oldest first.")
    hidden_size: int = setting(1024, "The width of the network that trains a block; 0 trains it directly.")
    places: Sequence[str] = setting(PLACES, "The attentions to prefix: encoder, decoder, cross.")
    target_modules: str | None = setting(None, "A regular expression for attentions' names. By default, from places.")
    late_end: bool = setting(False, "The output ends after an opening bracket, in the place of a mention.")
    type_offsets: dict[str, float] | None = setting(None, "By type, 0 or less: an offset to its entities' logits.")
    key_rate: float = setting(1.0, "How fast the network moves the keys; the values have 1.")
    gain: float = setting(1.0, "The factor on the network's output, and so on its speed.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.peft_type = DynamicPrefixType.DYNAMIC_PREFIX
        self.block_lengths, self.places = list(self.block_lengths), list(self.places)
        if not self.block_lengths or min(self.block_lengths) < 1:
            raise SettingsError(f"The prefix blocks' lengths are {self.block_lengths}. Each must be at least 1.")
        if self.hidden_size < 0:
            raise SettingsError(f"The prefix network's width is {self.hidden_size}. Give 0 to train without one.")
        if not 0 < self.key_rate <= 1:
            raise SettingsError(f"The keys' share of the learning rate is {self.key_rate}. Give above 0, at most 1.")
        if not self.gain > 0:
            raise SettingsError(f"The prefix network's gain is {self.gain}. Give a number above 0, such as 1.")
        if not self.places or not set(self.places) <= set(PLACES):
            raise SettingsError(f"The prefixes' places are {self.places}. Choose from {', '.join(PLACES)}.")
