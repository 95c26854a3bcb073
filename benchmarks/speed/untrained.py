"""Models of the published sizes with random weights, for a machine that can download nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoModelForSeq2SeqLM, BartConfig, PreTrainedConfig, PreTrainedTokenizerFast, T5Config

from incremental_ner.methods.backbone import Backbone
from incremental_ner.methods.base import options_for
from incremental_ner.methods.registry import method_named

_SPECIAL = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>"}
_SPECIAL_IDS = {f"{name}_id": number for number, name in enumerate(_SPECIAL)}
_TOKENS = 8000


def base_config(name: str) -> PreTrainedConfig:
    """The sizes of BART-base for `pointer`, and of T5-base for `prefix`."""
    if name == "prefix":
        return T5Config(d_model=768, d_ff=3072, num_layers=12, num_heads=12, decoder_start_token_id=1, **_SPECIAL_IDS)
    sizes = {"layers": 6, "attention_heads": 12, "ffn_dim": 3072}
    sides = {f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()}
    return BartConfig(d_model=768, **sides, **_SPECIAL_IDS)


def untrained_method(name: str, config: PreTrainedConfig, texts: Sequence[str], folder: Path) -> Any:
    """A method before its first step. Its backbone, with a tokenizer learned from `texts`, is written to `folder`."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=min(_TOKENS, config.vocab_size),
        special_tokens=list(_SPECIAL.values()),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.pre_tokenizer.add_prefix_space = False
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **_SPECIAL).save_pretrained(folder)
    AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    method = method_named(name)
    return method.from_backbone(Backbone(str(folder)), options_for(method, {}))
