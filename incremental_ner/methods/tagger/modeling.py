"""A stock token classifier whose head can grow."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    MODEL_FOR_MASKED_LM_MAPPING,
    MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING,
    AutoModelForTokenClassification,
)

from incremental_ner.core import ModelError

from ..backbone import Backbone
from .tags import OUTSIDE, TagSet, is_token_classifier

NEW_ROW_BIAS = -3.0
UNUSED_ROW_BIAS = -10.0


def can_tag(config: Any) -> bool:
    is_encoder = type(config) in MODEL_FOR_MASKED_LM_MAPPING and not config.is_encoder_decoder
    return type(config) in MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING and (is_encoder or is_token_classifier(config))


def classifier_from(backbone: Backbone) -> Any:
    config = backbone.config()
    return backbone.model(AutoModelForTokenClassification, config, new_head=not is_token_classifier(config))


def head_name(model: Any) -> str:
    inside = set(model.base_model.modules())
    names = [name for name, module in model.named_modules() if type(module) is nn.Linear and module not in inside]
    if not names or model.get_submodule(names[-1]).out_features != model.config.num_labels:
        raise ModelError(f"{model.name_or_path} does not end in a linear layer with a row for each tag.")
    return names[-1]


def lower_weights(model: Any, share: float) -> list[Tensor]:
    """The embeddings and the lowest `share` of the layers. An encoder that repeats one layer, as ALBERT, has none."""
    depth = getattr(model.config, "num_hidden_layers", 0)
    stacks = (module for module in model.base_model.modules() if isinstance(module, nn.ModuleList))
    layers = next((stack for stack in stacks if len(stack) == depth), None)
    if layers is None or not (count := int(share * depth)):
        return []
    first = next(layers.parameters())
    embeddings = takewhile(lambda weight: weight is not first, model.base_model.parameters())
    return [*embeddings, *layers[:count].parameters()]


def set_tags(model: Any, tags: TagSet, *, kept: Sequence[int], bias: float, noise: float = 0.0) -> None:
    """Give the head a row for each of `tags`: first its `kept` ones, then copies of O's with `bias` and `noise` added.

    A new tag thus starts a little below O on every word, and no old decision changes.
    """
    name = head_name(model)
    old = model.get_submodule(name)
    rows = [*kept, *[kept[OUTSIDE]] * (len(tags.names) - len(kept))]
    weight = old.weight.detach()[rows]
    biases = weight.new_zeros(len(rows)) if old.bias is None else old.bias.detach()[rows]
    weight[len(kept) :] += noise * torch.randn(weight[len(kept) :].shape).to(weight)
    biases[len(kept) :] += bias
    head = nn.Linear(old.in_features, len(rows), device="meta")
    head.weight, head.bias = nn.Parameter(weight), nn.Parameter(biases)
    model.set_submodule(name, head)
    if hasattr(model.config, "token_classification_bias"):  # Or a reloaded head would have no place for its bias.
        model.config.token_classification_bias = True
    name_rows(model, tags.names)


def name_rows(model: Any, names: Sequence[str]) -> None:
    model.config.id2label = dict(enumerate(names))
    model.config.label2id = {name: row for row, name in reversed(list(enumerate(names)))}
    model.num_labels = len(names)


def linear_layers(model: Any) -> list[str]:
    """Those of the encoder."""
    inside = set(model.base_model.modules())
    return [name for name, module in model.named_modules() if type(module) is nn.Linear and module in inside]
