"""A stock token classifier whose head can grow."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from torch import Tensor, nn
from transformers import AutoModelForTokenClassification
from transformers.utils import logging

from incremental_ner.core import ModelError

from ..backbone import Backbone
from .tags import OUTSIDE, TagSet

NEW_ROW_BIAS = -3.0
UNUSED_ROW_BIAS = -10.0


@contextmanager
def repeatable() -> Iterator[None]:
    """Weights that a checkpoint lacks are drawn alike every time, so that the same checkpoint is the same step 1."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def classifier_from(backbone: Backbone, config: Any) -> Any:
    """transformers would list the head as missing and the pretraining heads as unused, which is all as it should be."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        with repeatable():
            return backbone.model(AutoModelForTokenClassification, config)
    finally:
        logging.set_verbosity(verbosity)


def check_loaded(model: Any, *, with_head: bool) -> None:
    """A weight that the file lacks, or has under another name, is left random. No tag depends on a pooler."""
    encoder = f"{model.base_model_prefix}."
    needed = [
        name for name in model.missing_weights if (with_head or name.startswith(encoder)) and "pooler" not in name
    ]
    if needed:
        raise ModelError(
            f"{model.name_or_path} has no weight called {needed[0]}, which {type(model).__name__} needs. It may come "
            "from a class of its authors' own. Rename its weights to that class's, and save it again."
        )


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


def with_lora(model: Any, rank: int, carried: Mapping[str, Tensor]) -> PeftModel:
    """An adapter on every linear layer of the encoder, which starts from the `carried` weights and holds the head."""
    inside = set(model.base_model.modules())
    layers = [name for name, module in model.named_modules() if type(module) is nn.Linear and module in inside]
    config = LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules=layers or "all-linear", modules_to_save=[head_name(model)]
    )
    adapted = get_peft_model(model, config, revision=getattr(model, "backbone_revision", None))
    adapted.load_state_dict(carried, strict=False)
    return adapted


def without_lora(adapted: PeftModel) -> tuple[Any, dict[str, Tensor]]:
    """The backbone under the adapter's head, and the adapter's other weights."""
    carried = {name: weight for name, weight in adapted.state_dict().items() if ".lora_" in name}
    name = adapted.active_peft_config.modules_to_save[0]
    head = adapted.get_base_model().get_submodule(name).modules_to_save["default"]
    model = adapted.unload()
    model.set_submodule(name, head)
    return model, carried
