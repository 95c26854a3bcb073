"""BART with a pointer in place of its language-model head (GenCNER, eq. 1 to 7)."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import BartModel, BartPreTrainedModel, GenerationConfig, GenerationMixin, LogitsProcessorList
from transformers.modeling_outputs import Seq2SeqLMOutput

from incremental_ner.core import SettingsError

from .config import END, PAD, START, PointerBartConfig
from .grammar import TripletConstraint
from .symbols import IndexSymbols

# The supported versions of transformers have two names for the decoder's cache.
CACHE = "cache" if "cache" in inspect.signature(Seq2SeqLMOutput).parameters else "past_key_values"


class PointerBartForEntityTriplets(BartPreTrainedModel, GenerationMixin):
    """Generates entities as triplets of indices: two that point into the source, and one that names a type.

    `config.position_index` and `config.type_index` give the indices, and `config.end_index` ends a sequence.
    The types' tokens continue BART's vocabulary in a table of their own, so an adapter can hold them and no text
    can spell one.

    >>> model = PointerBartForEntityTriplets.from_pretrained("facebook/bart-base", entity_types=["person"])
    """

    config_class = PointerBartConfig
    config: PointerBartConfig
    _keys_to_ignore_on_load_unexpected = ("lm_head.weight", "final_logits_bias", "encoder.version", "decoder.version")

    def __init__(self, config: PointerBartConfig) -> None:
        super().__init__(config)
        self.model = BartModel(config)
        self.key_projection = nn.Linear(config.d_model, config.d_model)
        self.type_embeddings = nn.Embedding(len(config.entity_types), config.d_model)
        self.generation_config = _plain_generation_config(config)
        self.post_init()
        # Tied to the shared table, and so absent from a checkpoint. `Trainer` would report them as missing.
        self._keys_to_ignore_on_save = set(self.all_tied_weights_keys)

    def adjust_generation_fn(
        self, generation_config: GenerationConfig | None, *arguments: Any, **keywords: Any
    ) -> None:
        """Leave out a plain checkpoint's beams, forced tokens and banned trigrams: each corrupts triplets."""
        super().adjust_generation_fn(generation_config, *arguments, **keywords)
        if generation_config is None and not getattr(self.generation_config, "entity_triplets", False):
            self.generation_config = _plain_generation_config(self.config)

    def add_entity_types(self, names: Sequence[str], tokenizer: Any = None) -> None:
        """Add a token for each type, and leave the old indices and embeddings as they are.

        With a tokenizer, a type's embedding starts as the mean of its name's; without one it starts at random.
        """
        types = [*self.config.entity_types, *names]
        if isinstance(names, str) or len(set(types)) < len(types):
            raise SettingsError(f"Give a list of different new types. The model has {self.config.entity_types}.")
        words = self.get_input_embeddings().weight.detach()
        rows = torch.randn(len(names), self.config.d_model).to(words) * self.config.init_std
        if tokenizer is not None:
            for row, name in zip(rows, names, strict=True):
                spelling = " " + name.lower().replace("_", " ")
                row.copy_(words[tokenizer(spelling, add_special_tokens=False).input_ids].mean(0))
        table = torch.cat([self.type_embeddings.weight.detach().to(words), rows])
        self.type_embeddings = nn.Embedding.from_pretrained(table, freeze=False)
        self.config.entity_types = types

    def prepare_decoder_input_ids_from_labels(self, labels: Tensor) -> Tensor:
        shifted = nn.functional.pad(labels[:, :-1], (1, 0), value=START)
        return shifted.masked_fill(shifted < 0, PAD)

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        encoder_outputs: Any = None,
        source_ids: Tensor | None = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        **keywords: Any,
    ) -> Seq2SeqLMOutput:
        """Score every index at every target position. The logits are (batch, target, indices).

        input_ids, attention_mask: (batch, source), padded on the right.
        labels, decoder_input_ids: (batch, target), output indices. Labels are padded with -100.
        source_ids: the input ids again, for calls that pass `encoder_outputs` in their place.
        """
        source = input_ids if source_ids is None else source_ids
        if decoder_input_ids is None and labels is not None:
            decoder_input_ids, use_cache = self.prepare_decoder_input_ids_from_labels(labels), False
        if source is None or decoder_input_ids is None:
            raise SettingsError("The pointer needs input_ids or source_ids, and labels or decoder_input_ids.")
        keywords["return_dict"] = True
        items, width = keywords.pop("num_items_in_batch", None), keywords.pop("logits_width", 0)
        if encoder_outputs is None:
            wanted = {name: value for name, value in keywords.items() if name.startswith("output_")}
            encoder_outputs = self.model.encoder(input_ids=source, attention_mask=attention_mask, **wanted)
        symbols = self.index_symbols(source, encoder_outputs[0])
        rows = torch.arange(len(source), device=source.device)[:, None]
        cache = keywords.get(CACHE)
        primer = int(self.config.primed_decoder and (cache is None or not cache.get_seq_length()))
        if self.config.primed_decoder and decoder_attention_mask is not None:
            decoder_attention_mask = nn.functional.pad(decoder_attention_mask, (1, 0), value=1)
        outputs = self.model(
            attention_mask=attention_mask,
            decoder_inputs_embeds=symbols.embed(rows, nn.functional.pad(decoder_input_ids, (primer, 0), value=END)),
            decoder_attention_mask=decoder_attention_mask,
            encoder_outputs=encoder_outputs,
            use_cache=use_cache,
            **keywords,
        )
        logits = symbols.score_all(outputs.last_hidden_state[:, primer:], decoder_input_ids, attention_mask)
        if width > logits.shape[-1]:
            logits = nn.functional.pad(logits, (0, width - logits.shape[-1]), value=-torch.inf)
        loss = None
        if labels is not None:
            total = nn.functional.cross_entropy(logits.transpose(1, 2), labels, reduction="sum")
            loss = total / ((labels >= 0).sum() if items is None else items)
        extras = {name: value for name, value in outputs.items() if name != "last_hidden_state"}
        return Seq2SeqLMOutput(loss=loss, logits=logits, **extras)

    def index_symbols(self, source: Tensor, states: Tensor) -> IndexSymbols:
        """source: (batch, source), the input ids. states: (batch, source, width), the encoder's."""
        config, embed = self.config, self.get_input_embeddings()
        specials = embed(source.new_tensor([config.bos_token_id, config.pad_token_id, config.eos_token_id]))
        types = self.type_embeddings(torch.arange(len(config.entity_types), device=source.device))
        tokens, projected, scale = embed(source), self.key_projection(states), embed.embed_scale

        def joined(first: Tensor, positions: Tensor, last: Tensor) -> Tensor:
            return torch.cat([first.expand(len(source), -1, -1), positions, last.expand(len(source), -1, -1)], dim=1)

        inputs = tokens + projected if config.contextual_inputs else tokens
        keys = projected.add(tokens, alpha=1 / scale).div_(2) if config.average_keys else projected
        inputs, keys = joined(specials, inputs, types * scale), joined(specials / scale, keys, types)
        return IndexSymbols(config, inputs, keys, present=source != config.pad_token_id)

    def generate(
        self,
        input_ids: Tensor,
        *,
        word_starts: Tensor | None = None,
        word_ends: Tensor | None = None,
        logits_processor: LogitsProcessorList | None = None,
        **keywords: Any,
    ) -> Any:
        """Stock generation, held to well-formed triplets. Each row starts with `START` and is padded with `PAD`.

        word_starts, word_ends: (batch, source), true where an entity may start and end. By default it may at any
        token but a special one.
        """
        config = self.config
        special = input_ids.new_tensor([config.bos_token_id, config.pad_token_id, config.eos_token_id])
        edges = (~torch.isin(input_ids, special) if given is None else given for given in (word_starts, word_ends))
        constraint = TripletConstraint(config, *edges)
        if keywords.get("generation_config") is None:
            keywords.update(decoder_start_token_id=START, pad_token_id=PAD, eos_token_id=END)
        keywords.pop("labels", None)
        settings = keywords.get("generation_config") or self.generation_config
        if (keywords.get("num_beams") or settings.num_beams or 1) > 1:
            keywords["logits_width"] = config.vocab_size  # Beam search in transformers 5.17 assumes it.
        processors = LogitsProcessorList([constraint, *(logits_processor or [])])
        return super().generate(input_ids, source_ids=input_ids, logits_processor=processors, **keywords)

    def _prepare_encoder_decoder_kwargs_for_generation(
        self, inputs: Tensor, keywords: dict[str, Any], *arguments: Any, **others: Any
    ) -> dict[str, Any]:
        ours = {name: keywords.pop(name) for name in ("source_ids", "logits_width") if name in keywords}
        prepared = super()._prepare_encoder_decoder_kwargs_for_generation(inputs, keywords, *arguments, **others)
        return {**prepared, **ours}

    def _validate_model_kwargs(self, keywords: dict[str, Any]) -> None:
        super()._validate_model_kwargs({name: keywords[name] for name in keywords.keys() - {CACHE, "logits_width"}})


def _plain_generation_config(config: PointerBartConfig) -> GenerationConfig:
    indices = {"decoder_start_token_id": START, "bos_token_id": START, "pad_token_id": PAD, "eos_token_id": END}
    return GenerationConfig(**indices, max_length=config.max_position_embeddings, entity_triplets=True)
