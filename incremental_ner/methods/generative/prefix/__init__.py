"""DPI: stackable prefixes on a frozen sequence-to-sequence model. Importing any part of it registers them with peft.

`peft.register_peft_method` takes only names from peft's own enum, so its three tables are filled here directly.
"""

from peft.mapping import PEFT_TYPE_TO_CONFIG_MAPPING, PEFT_TYPE_TO_PREFIX_MAPPING, PEFT_TYPE_TO_TUNER_MAPPING
from transformers import AttentionInterface

from .config import DynamicPrefixConfig, DynamicPrefixType
from .layer import ATTENTION_NAME, prefix_attention
from .tuner import DynamicPrefixModel

PEFT_TYPE_TO_CONFIG_MAPPING[DynamicPrefixType.DYNAMIC_PREFIX] = DynamicPrefixConfig
PEFT_TYPE_TO_TUNER_MAPPING[DynamicPrefixType.DYNAMIC_PREFIX] = DynamicPrefixModel
PEFT_TYPE_TO_PREFIX_MAPPING[DynamicPrefixType.DYNAMIC_PREFIX] = DynamicPrefixModel.prefix
AttentionInterface.register(ATTENTION_NAME, prefix_attention)
