"""What prediction is measured against: stock `generate`, and the encoder alone."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationMixin, LogitsProcessor, LogitsProcessorList

from incremental_ner import Entity
from incremental_ner.inference import predict_texts
from incremental_ner.methods.generative.decoding.writing import Decoded, Masks, Writing
from incremental_ner.methods.generative.pointer.config import END, PAD, START
from incremental_ner.methods.kernels import fast_projections
from incremental_ner.methods.padding import CPU_ENCODER_TOKENS
from incremental_ner.methods.tensors import pad_inputs

GPU_ENCODER_TOKENS = 16384
_PLAIN = {  # In place of what BART's checkpoints ask for.
    "num_beams": 1,
    "no_repeat_ngram_size": 0,
    "forced_bos_token_id": None,
    "forced_eos_token_id": None,
    "max_length": 1024,
}


class _Constraint(LogitsProcessor):
    """Greedy search within each row's grammar. It does for a row what our own loop does, and no more."""

    def __init__(self, masks: Masks) -> None:
        self._symbols, self.writing = masks.symbols, Writing(masks)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        chosen = self._symbols.gather(1, self.writing.write(scores.gather(1, self._symbols)))
        return torch.full_like(scores, -torch.inf).scatter_(1, chosen, 0.0)


def through_generate(method: Any) -> Any:
    """The method, with the same weights and grammars, decoding by cached greedy `generate`."""

    def decode(sources: Sequence[Sequence[int]], masks: Masks, **_: Any) -> list[Decoded]:
        model = getattr(method.model, "get_base_model", lambda: method.model)()
        inputs = {name: tensor.to(model.device) for name, tensor in pad_inputs(sources, method.tokenizer).items()}
        start, pad, end = model.config.decoder_start_token_id, model.config.pad_token_id, model.config.eos_token_id
        if method.name == "pointer":
            start, pad, end, inputs["source_ids"] = START, PAD, END, inputs["input_ids"]
        tokens = {"decoder_start_token_id": start, "pad_token_id": pad, "eos_token_id": end}
        constraint = _Constraint(masks)
        GenerationMixin.generate(
            model, **inputs, **tokens, **_PLAIN, logits_processor=LogitsProcessorList([constraint])
        )
        return constraint.writing.outputs()

    stock = copy.copy(method)
    stock.decode = decode
    return stock


def in_file_order(method: Any, texts: Sequence[str], batch_size: int) -> list[list[Entity]]:
    batches = (texts[first : first + batch_size] for first in range(0, len(texts), batch_size))
    return [entities for batch in batches for entities in predict_texts(method, batch, batch_size=batch_size)]


def encoder_alone(method: Any, texts: Sequence[str]) -> Callable[[], None]:
    """The floor: the encoder's pass, with our kernels, over batches that are already tokenized, sorted and padded."""
    device = method.model.device
    budget = CPU_ENCODER_TOKENS if device.type == "cpu" else GPU_ENCODER_TOKENS
    groups: list[list[list[int]]] = [[]]
    for source in sorted((method.encode(window, []).input_ids for window in method.reader.windows(texts)), key=len):
        if groups[-1] and (len(groups[-1]) + 1) * len(source) > budget:
            groups.append([])
        groups[-1].append(source)
    batches = [
        {name: tensor.to(device) for name, tensor in pad_inputs(group, method.tokenizer).items()} for group in groups
    ]

    @torch.no_grad()
    def run() -> None:
        with fast_projections(method.model):
            for batch in batches:
                method.model.get_encoder()(**batch)

    return run
