"""The flags of examples/run_cner.py, from a command line or a file."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, fields
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import yaml
from transformers import HfArgumentParser
from transformers.hf_argparser import string_to_bool

from incremental_ner.core import SettingsError
from incremental_ner.core.settings import setting
from incremental_ner.learning.arguments import IncrementalTrainingArguments
from incremental_ner.methods.base import METHODS

_CONFIG_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass
class ExperimentArguments:
    model_name_or_path: str | None = setting(None, "The backbone: a Hub id or a folder.")
    model_revision: str | None = setting(None, "The backbone's revision on the Hub.")
    method: str | None = setting(None, "detector, tagger, pointer or prefix. By default the first that suits.")
    method_module: str | None = setting(None, "A Python file or module that registers a method of your own.")
    dataset: str | None = setting(None, "conll2003, ontonotes5, fewnerd, i2b2 or demo; or else the data's own types.")
    data_dir: str | None = setting(None, "The folder with the train, dev and test files.")
    protocol: str = setting("fg-1-pg-1", "fg-A-pg-B, split-all, split-filter, filter-all or filter-filter.")
    slices: str | None = setting(None, "A JSON file of published slices: sentence numbers for each step.")
    order: str | None = setting(None, "The number of a paper's order, or types with commas between them.")
    train_fraction: float = setting(1.0, "The share of each step's sentences to train on.")
    recipe: Literal["default", "paper"] = setting("default", "paper sets the paper's own hyperparameters.")
    baseline: Literal["naive", "joint"] | None = setting(None, "naive: no teacher. joint: gold for all types so far.")
    max_eval_samples: int | None = setting(None, "How many dev sentences a step gets. By default, 300 mentions' worth.")
    score_on: Literal["test", "dev"] = setting("test", "dev scores on a half of the dev file that no step sees.")
    max_predict_samples: int | None = setting(None, "Score a fixed sample of this size, not the whole file.")
    stop_after_step: int | None = setting(None, "Stop after this step. The command without this flag goes on.")
    keep_only_last_step: bool = setting(False, "Delete each step's weights once the next step is saved.")
    first_steps: str | None = setting(None, "A folder where runs that differ only from step 2 on share their first.")


def given_flags(command_line: Sequence[str]) -> dict[str, Any]:
    """Only the flags that were given. A YAML or JSON file may come first, and the rest then override it."""
    _import_method_module(command_line)
    parser = HfArgumentParser(
        (ExperimentArguments, IncrementalTrainingArguments),
        description="Learn entity types step by step. A YAML or JSON file of flags may come first. "
        "docs/experiments.md lists the defaults.",
        usage="%(prog)s [FILE] [--flag VALUE ...]",
        allow_abbrev=False,
        formatter_class=argparse.HelpFormatter,
    )
    options = {option.name: option for method in METHODS.values() for option in fields(method.options_class)}
    for name, option in options.items():
        kind: dict[str, Any] = {"type": type(option.default)}
        if isinstance(option.default, bool) or option.type == bool | None:
            kind = {"type": string_to_bool, "nargs": "?", "const": True}
        parser.add_argument(f"--{name}", help=option.metadata.get("help"), **kind)
    for action in parser._actions:
        action.default = argparse.SUPPRESS
        if action.type is string_to_bool:
            action.nargs, action.const = "?", True
    words = list(command_line)
    if _starts_with_a_file(words):
        words[:1] = _as_command_line(Path(words[0]), {action.dest: action for action in parser._actions})
    return vars(parser.parse_args(words))


def _starts_with_a_file(words: Sequence[str]) -> bool:
    return bool(words) and words[0].lower().endswith(_CONFIG_SUFFIXES) and not words[0].startswith("-")


def _import_method_module(words: Sequence[str]) -> None:
    """Before the other flags are read, because its method's options are among them."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    in_file = _values_in(Path(words[0])) if _starts_with_a_file(words) else {}
    parser.add_argument("--method_module", "--method-module", default=in_file.get("method_module"))
    if (name := parser.parse_known_args(words)[0].method_module) is None:
        return
    module = Path(name).stem if name.endswith(".py") else name
    if name.endswith(".py"):
        sys.path.insert(0, str(Path(name).resolve().parent))
    try:
        import_module(module)
    except ModuleNotFoundError as error:
        raise SettingsError(f"--method_module {name} cannot be imported: {error}.") from None


def _values_in(path: Path) -> dict[str, Any]:
    try:
        values = (json.loads if path.suffix.lower() == ".json" else yaml.safe_load)(path.read_bytes())
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise SettingsError(f"{path} cannot be read: {error}") from None
    if not isinstance(values, dict):
        raise SettingsError(f"{path} must map flags to values, as in `protocol: fg-1-pg-1`.")
    return {str(key).lstrip("-").replace("-", "_"): value for key, value in values.items()}


def _as_command_line(path: Path, actions: dict[str, argparse.Action]) -> list[str]:
    """Going through the parser gives a file the same checks, and reads 7e-5, which is a string to YAML, as a number."""
    words = []
    for name, value in _values_in(path).items():
        if name not in actions:
            raise SettingsError(f"{path}: there is no flag {name!r}. --help lists them.")
        if value is False and actions[name].type is not string_to_bool:
            value = "no"  # YAML reads `eval_strategy: no` as false.
        if isinstance(value, list) and actions[name].nargs == "+":
            words += [f"--{name}", *map(str, value)]
        elif isinstance(value, list):
            words += [f"--{name}={','.join(map(str, value))}"] if value else []
        elif value is not None:
            words.append(f"--{name}={json.dumps(value) if isinstance(value, dict) else value}")
    return words
