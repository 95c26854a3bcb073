"""Every default of a step: the shared ones, under the method's, under a named recipe, under the caller's settings."""

import math
from collections.abc import Mapping
from dataclasses import fields
from itertools import product
from typing import Any

import torch

from incremental_ner.core import SettingsError, option
from incremental_ner.inference import BATCH_SIZE
from incremental_ner.methods.base import Method
from incremental_ner.methods.capabilities import Fitting
from incremental_ner.methods.devices import has_fast_bfloat16

from .arguments import IncrementalTrainingArguments

MIN_UPDATES, MIN_UPDATES_WITH_NEGATIVES = 120, 180
MAX_UPDATES = 10_000
_BEYOND_THE_PAPERS = {
    **{"negative_copies": 0.5, "list_copies": 0.1, "weight_averaging": 0.5, "fit_windows": True, "fit_epochs": True},
    **dict.fromkeys(["made_up_rehearsal", "head_learning_rate", "frozen_layers", "calibration"], 0.0),
}
_SHARED = {
    **_BEYOND_THE_PAPERS,
    **dict.fromkeys(["confidence_filtering", "distillation", "self_entropy"], False),
    **{"warmup_steps": 0.1, "per_device_eval_batch_size": BATCH_SIZE, "train_sampling_strategy": "group_by_length"},
    **{"logging_steps": 0.1, "save_strategy": "no", "save_total_limit": 1},
}
_WITH_DEV = {
    **{"eval_strategy": "steps", "eval_steps": 0.34, "save_strategy": "steps", "save_steps": 0.34},
    **{"load_best_model_at_end": True, "metric_for_best_model": "overall_f1"},
}
_PAPER = {
    **{name: type(value)(0) for name, value in _BEYOND_THE_PAPERS.items()},
    **{"bf16": False, "train_sampling_strategy": "random", "eval_strategy": "epoch", "save_strategy": "epoch"},
}
NO_TEACHER = {"label_augmentation": False, "confidence_filtering": False, "distillation": False}


def named_recipe(method: type[Method], name: str | None, *, types_a_step: int = 0) -> dict[str, Any]:
    """The training arguments and options in which `paper`, `naive` or `joint` differs from the default."""
    if issubclass(method, Fitting) and name not in (None, "default"):
        raise SettingsError(f"{method.name} has no {name} recipe. For an encoder, give {option('method', 'tagger')}.")
    naive = {**NO_TEACHER, **getattr(method, "naive_recipe", {})}
    paper = {**_PAPER, **method.paper_recipe(types_a_step=types_a_step)}
    return dict({"paper": paper, "naive": naive, "joint": NO_TEACHER}.get(name or "", {}))


def training_arguments(
    method: type[Method],
    options: Any,
    given: Mapping[str, Any],
    *,
    device: torch.device,
    has_dev: bool,
    recipe: Mapping[str, Any] | None = None,
) -> IncrementalTrainingArguments:
    if issubclass(method, Fitting):
        _check_without_a_teacher(method, given)
    hardware = {"use_cpu": device.type == "cpu", "dataloader_pin_memory": device.type == "cuda"}
    values = {**_SHARED, **hardware, "bf16": has_fast_bfloat16(device), **method.training_defaults(options)}
    values |= {**(_WITH_DEV if has_dev else {}), **(recipe or {}), **(_schedule(given) if has_dev else {})}
    values |= {"fit_epochs": False} if "num_train_epochs" in given else {}
    values |= {"confidence_filtering": True} if {"confidence_threshold", "confidence_thresholds"} & set(given) else {}
    values |= {"bf16": False} if given.get("fp16") else {}
    if unknown := sorted(set(values := values | dict(given)) - {f.name for f in fields(IncrementalTrainingArguments)}):
        raise SettingsError(f"There is no argument {unknown[0]!r}. IncrementalTrainingArguments has the names.")
    try:
        arguments = IncrementalTrainingArguments(**values)
    except (TypeError, ValueError) as error:
        raise SettingsError(str(error)) from None
    arguments.pin_to(device)
    return arguments


def _check_without_a_teacher(method: type[Method], given: Mapping[str, Any]) -> None:
    for name in IncrementalTrainingArguments.__annotations__:
        if given.get(name) and name not in ("fit_epochs", "state_memory"):
            raise SettingsError(
                f"{name} does not apply to {method.name}, which trains neither its encoder nor its old types. "
                f"Leave it out, or start a model with {option('method', 'tagger')}."
            )


def fitted_epochs(arguments: IncrementalTrainingArguments, windows: int, least: int = MIN_UPDATES) -> float:
    """Little data gets as many more epochs as make `least` updates, and much as many fewer as stay under the most."""
    size = arguments.train_batch_size * arguments.gradient_accumulation_steps * arguments.world_size
    updates = max(math.ceil(windows / size), 1)
    return max(min(arguments.num_train_epochs, MAX_UPDATES // updates), math.ceil(least / updates))


def _schedule(given: Mapping[str, Any]) -> dict[str, Any]:
    """Choosing a checkpoint needs one at every evaluation, so a schedule that is not given follows the other."""
    values: dict[str, Any] = {}
    if {"eval_steps", "save_steps"} & set(given):
        values.update(eval_strategy="steps", save_strategy="steps")
    for kind, (one, other) in product(("strategy", "steps"), [("eval", "save"), ("save", "eval")]):
        if given.get(f"{one}_{kind}", "no") not in ("no", "best"):
            values[f"{other}_{kind}"] = given[f"{one}_{kind}"]
    if "no" in (given.get("eval_strategy"), given.get("save_strategy")):
        values.update(load_best_model_at_end=False, metric_for_best_model=None)
    return values
