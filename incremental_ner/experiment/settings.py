"""A run's settings: the defaults, under the recipe, under the baseline, under the flags that were given."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from incremental_ner.core import SettingsError
from incremental_ner.learning.arguments import IncrementalTrainingArguments
from incremental_ner.learning.recipe import NO_TEACHER, named_recipe, training_arguments
from incremental_ner.methods.backbone import Backbone
from incremental_ner.methods.base import Method, MethodOptions, options_for
from incremental_ner.methods.devices import choose_device
from incremental_ner.methods.registry import checkpoint_labels, method_for_backbone

from .flags import ExperimentArguments, given_flags
from .protocols.presets import Preset, preset_named
from .protocols.tasks import Protocol


@dataclass(frozen=True)
class Settings:
    experiment: ExperimentArguments
    training: IncrementalTrainingArguments
    method: type[Method]
    options: MethodOptions
    backbone: Backbone
    preset: Preset | None

    def flags(self) -> dict[str, Any]:
        """Every flag by its name, with secrets masked."""
        return asdict(self.experiment) | {"method": self.method.name} | asdict(self.options) | self.training.to_dict()


def parse_settings(command_line: Sequence[str]) -> Settings:
    given = given_flags(command_line)
    experiment = ExperimentArguments(**_take(given, ExperimentArguments))
    _check(experiment, given)
    protocol = Protocol.parse(experiment.protocol)
    preset = None if experiment.dataset in (None, "demo") else preset_named(str(experiment.dataset))
    backbone = Backbone.pinned(str(experiment.model_name_or_path), experiment.model_revision)
    method = method_for_backbone(backbone.config(), experiment.method)

    if experiment.baseline and (clashes := [name for name in NO_TEACHER if given.get(name)]):
        raise SettingsError(f"--baseline {experiment.baseline} has no teacher, so --{clashes[0]} cannot be on.")
    recipe = named_recipe(method, experiment.recipe, types_a_step=protocol.later)
    recipe |= named_recipe(method, experiment.baseline)
    training, by_recipe = (_take(values, IncrementalTrainingArguments) for values in (given, recipe))
    options = options_for(method, {**recipe, **given})
    if inherited := checkpoint_labels(method, backbone, options):
        raise SettingsError(
            f"{experiment.model_name_or_path} already knows {', '.join(inherited)}, but a protocol starts from no "
            "types. Give a plain encoder, or continue this model with `incremental-ner learn`."
        )

    device = choose_device("cpu" if training.get("use_cpu") else None)
    arguments = training_arguments(
        method, options, {"data_seed": 0, **training}, device=device, has_dev=True, recipe=by_recipe
    )
    if preset is not None:
        published = {} if "confidence_threshold" in training else preset.thresholds
        arguments.confidence_thresholds = published | {preset.name_of(k): v for k, v in arguments.deltas.items()}
    return Settings(experiment, arguments, method, options, backbone, preset)


def _take(values: dict[str, Any], arguments: type) -> dict[str, Any]:
    return {field.name: values.pop(field.name) for field in fields(arguments) if field.name in values}


def _check(experiment: ExperimentArguments, given: dict[str, Any]) -> None:
    if experiment.model_name_or_path is None:
        raise SettingsError("Give the backbone with --model_name_or_path, such as facebook/bart-base.")
    if "output_dir" not in given:
        raise SettingsError("Give a folder for the results with --output_dir.")
    if (experiment.data_dir is None) != (experiment.dataset == "demo"):
        raise SettingsError("Give either --data_dir, the folder of your copy of the corpus, or --dataset demo.")
    for name in ("max_eval_samples", "max_predict_samples", "stop_after_step"):
        if getattr(experiment, name) is not None and getattr(experiment, name) < 1:
            raise SettingsError(f"--{name} must be at least 1.")
    if given.get("resume_from_checkpoint"):
        raise SettingsError("Leave --resume_from_checkpoint out: the same command goes on from its last checkpoint.")
    if given.get("push_to_hub"):
        raise SettingsError("--push_to_hub would upload each step over the last. Upload the finished model folder.")
