"""Models of the published sizes with random weights, for a machine that can download nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import (
    AutoModel,
    AutoModelForSeq2SeqLM,
    BartConfig,
    BertConfig,
    PreTrainedConfig,
    PreTrainedTokenizerFast,
    T5Config,
)

from incremental_ner.methods.backbone import Backbone
from incremental_ner.methods.base import options_for
from incremental_ner.methods.registry import method_named

_SPECIAL = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>"}
_SPECIAL_IDS = {f"{name}_id": number for number, name in enumerate(_SPECIAL)}
_TOKENS = 8000


def base_config(name: str) -> PreTrainedConfig:
    """The sizes of BART-base for `pointer`, of T5-base for `prefix`, and of BERT-base for the others."""
    if name == "prefix":
        return T5Config(d_model=768, d_ff=3072, num_layers=12, num_heads=12, decoder_start_token_id=1, **_SPECIAL_IDS)
    if name == "pointer":
        return BartConfig(d_model=768, **_on_both_sides(layers=6, attention_heads=12, ffn_dim=3072), **_SPECIAL_IDS)
    return BertConfig(**_SPECIAL_IDS)


def narrow_config(name: str) -> PreTrainedConfig:
    """One layer a side, so narrow that nearly all of a prediction's time is the host's, as it is on a GPU."""
    shared = {"d_model": 16, "vocab_size": _TOKENS, **_SPECIAL_IDS}
    if name == "prefix":
        return T5Config(d_ff=32, d_kv=16, num_layers=1, num_heads=1, decoder_start_token_id=1, **shared)
    return BartConfig(**_on_both_sides(layers=1, attention_heads=1, ffn_dim=32), **shared)


def untrained_method(name: str, config: PreTrainedConfig, texts: Sequence[str], folder: Path) -> Any:
    """A method before its first step, on a backbone that is written to `folder`."""
    write_backbone(config, texts, folder)
    method = method_named(name)
    return method.from_backbone(Backbone(str(folder)), options_for(method, {}))


def write_backbone(config: PreTrainedConfig, texts: Sequence[str], folder: Path) -> None:
    """With a tokenizer that is learned from `texts`."""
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
    (AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModel).from_config(config).save_pretrained(folder)


def _on_both_sides(**sizes: int) -> dict[str, Any]:
    return {f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()}
