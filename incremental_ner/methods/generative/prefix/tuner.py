"""The PEFT tuner: puts prefix layers into a model, grows them, and decides what is saved."""

from collections.abc import Iterator
from typing import Any

import torch
from peft.tuners.tuners_utils import BaseTuner
from torch import Tensor, nn

from incremental_ner.core import ModelError, SettingsError

from .config import DynamicPrefixConfig
from .layer import DynamicPrefixLayer

ATTENTIONS = {  # A layer's name after that of its stack, then its two attentions' names.
    "t5": (r"block\.\d+\.layer", r"0\.SelfAttention", r"1\.EncDecAttention"),
    "bart": (r"layers\.\d+", "self_attn", "encoder_attn"),
}


class DynamicPrefixModel(BaseTuner):
    """A saved adapter has one tensor a layer, (prefixes, 2, width): all blocks, with the network folded in."""

    prefix = "dynamic_prefix_"
    tuner_layer_cls = DynamicPrefixLayer

    def __init__(self, model: nn.Module, peft_config: Any, *arguments: Any, **keywords: Any) -> None:
        if not isinstance(peft_config, dict):  # Only `PeftModel` gives one, and only it converts the saved tensors.
            raise ModelError(
                "transformers' own adapter loading would leave dynamic prefixes random. Open them with "
                "PeftModel.from_pretrained(base, folder) or AutoPeftModelForSeq2SeqLM, or add some with get_peft_model."
            )
        super().__init__(model, peft_config, *arguments, **keywords)

    def add_prefix_block(self, length: int | None = None) -> None:
        """Freeze the active adapter's blocks and append one to train, by default as long as the last."""
        adapter = self.active_adapters[0]
        config = self.peft_config[adapter]
        length = config.block_lengths[-1] if length is None else length
        if length < 1:
            raise SettingsError(f"A prefix block's length must be at least 1, not {length}.")
        config.block_lengths, config.inference_mode = [*config.block_lengths, length], False
        for _, layer in _layers(self.model, adapter):
            layer.set_blocks(adapter, config, older=layer.prefixes(adapter).float(), newest=layer.random_block(length))

    def reopen_prefix_block(self) -> None:
        """Make the active adapter's last block trainable again."""
        adapter = self.active_adapters[0]
        config = self.peft_config[adapter]
        config.inference_mode = False
        for _, layer in _layers(self.model, adapter):
            older, newest = _older_and_newest(layer.prefixes(adapter).float(), config)
            layer.set_blocks(adapter, config, older=older, newest=newest)

    def _prepare_adapter_config(self, config: DynamicPrefixConfig, model_config: dict[str, Any]) -> DynamicPrefixConfig:
        if model_config["model_type"] not in ATTENTIONS:
            raise ModelError(f"Dynamic prefixes work on T5 and BART, not on {model_config['model_type']!r}.")
        if self.model.config._attn_implementation not in ("sdpa", "eager"):
            raise ModelError('Dynamic prefixes need a model loaded with attn_implementation="sdpa" or "eager".')
        if config.target_modules is None:
            layer, own, cross = ATTENTIONS[model_config["model_type"]]
            names = {stack: rf"{stack}\.{layer}\.{own}" for stack in ("encoder", "decoder")}
            names["cross"] = rf"decoder\.{layer}\.{cross}"
            config.target_modules = rf"(.*\.)?({'|'.join(names[place] for place in config.places)})"
        return config

    def _create_and_replace(
        self, config: DynamicPrefixConfig, adapter: str, target: Any, target_name: str, parent: nn.Module, **_: Any
    ) -> None:
        layer = target if isinstance(target, DynamicPrefixLayer) else DynamicPrefixLayer(target)
        older, newest = _older_and_newest(layer.random_block(sum(config.block_lengths)), config)
        layer.set_blocks(adapter, config, older=older, newest=newest)
        self._replace_module(parent, target_name, layer, target)

    def _replace_module(self, parent: nn.Module, child_name: str, new_module: nn.Module, child: nn.Module) -> None:
        setattr(parent, child_name, new_module)  # peft's own expects a layer with one `weight`.

    def _check_merge_allowed(self) -> None:
        raise ModelError("Prefixes cannot be merged into a model's weights. Keep the adapter beside its backbone.")

    @classmethod
    @torch.no_grad()
    def _get_adapter_state_dict(cls, model: nn.Module, adapter_name: str, **_: Any) -> dict[str, Tensor]:
        return {f"{name}.dynamic_prefix": layer.prefixes(adapter_name) for name, layer in _layers(model, adapter_name)}

    @classmethod
    def _remap_adapter_state_dict_for_load(
        cls, model: Any, config: DynamicPrefixConfig, adapter_name: str, state_dict: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        remapped = dict(state_dict)
        for name, layer in _layers(model, adapter_name):
            if (prefixes := remapped.pop(f"{name}.dynamic_prefix", None)) is None:
                continue
            older, newest = _older_and_newest(prefixes, config)
            remapped[f"{name}.dynamic_prefix_older.{adapter_name}"] = older
            remapped[f"{name}.dynamic_prefix_newest.{adapter_name}"] = newest
            if adapter_name in layer.dynamic_prefix_network:
                network = layer.dynamic_prefix_network[adapter_name]
                key = f"{name}.dynamic_prefix_network.{adapter_name}"
                remapped[f"{key}.hidden"] = torch.randn(network.hidden.shape)
                remapped[f"{key}.output"] = torch.zeros(network.output.shape)
        return remapped


def _layers(model: nn.Module, adapter: str) -> Iterator[tuple[str, DynamicPrefixLayer]]:
    for name, module in model.named_modules():
        if isinstance(module, DynamicPrefixLayer) and adapter in module.dynamic_prefix_newest:
            yield name, module


def _older_and_newest(prefixes: Tensor, config: DynamicPrefixConfig) -> tuple[Tensor, Tensor]:
    return prefixes[: -config.block_lengths[-1]], prefixes[-config.block_lengths[-1] :]
