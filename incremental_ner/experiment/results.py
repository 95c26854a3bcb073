"""results.json: written when a run starts, and again after every step."""

import json
import os
import platform
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from incremental_ner.core import SettingsError
from incremental_ner.evaluation.scoring import forgetting

from .settings import Settings

# These change no result. The data is compared by its contents, wherever it lies.
_MAY_CHANGE = {
    *("output_dir", "data_dir", "slices", "stop_after_step", "keep_only_last_step", "first_steps", "local_rank"),
    *("report_to", "run_name", "disable_tqdm", "log_level", "log_level_replica", "dataloader_num_workers", "hub_token"),
}
_LIBRARIES = ("incremental-ner", "torch", "transformers", "peft", "accelerate", "datasets")


def open_results(path: Path, settings: Settings, *, data: str, steps: int) -> dict[str, Any]:
    """The results so far, if they are this run's. `data` is the fingerprint of its steps' data."""
    fresh = {
        "finished": False,
        "total_steps": steps,
        "steps": [],
        "settings": json.loads(json.dumps(settings.flags())),
        "data_fingerprint": data,
        "backbone_revision": settings.backbone.revision,
        "versions": {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}},
        "hardware": _hardware(settings),
    }
    if settings.experiment.dataset == "demo":
        fresh["note"] = "The demo corpus is synthetic and model-labelled."
    if not path.exists():
        if (path.parent / "model").exists():
            raise SettingsError(f"{path.parent} has a model but no {path.name}. Choose another --output_dir.")
        return fresh
    try:
        results = json.loads(path.read_bytes())
        before, now = identity(results), identity(fresh)
    except (KeyError, TypeError, ValueError):
        raise SettingsError(f"{path} is not the results of a run. Choose another --output_dir.") from None
    if changes := [
        f"{name} was {before[name]!r} and is {now[name]!r}" for name in now if before.get(name, now[name]) != now[name]
    ]:
        raise SettingsError(
            f"{path.parent} holds a run with other settings: {'; '.join(changes)}. "
            "Repeat its command to go on, or choose another --output_dir."
        )
    return {**results, "settings": fresh["settings"]}


def with_step(results: dict[str, Any], step: dict[str, Any]) -> dict[str, Any]:
    steps = [*results["steps"], step]
    names = [name for name in ("micro_f1", "macro_f1", "grouped_macro_f1") if name in step]
    summary = {
        "finished": len(steps) == results["total_steps"],
        **{f"average_{name}": fmean(step[name] for step in steps) for name in names},
        "forgetting": forgetting([{label: row["f1"] for label, row in step["per_label"].items()} for step in steps]),
    }
    return {**summary, **results, **summary, "steps": steps}


def identity(results: dict[str, Any]) -> dict[str, Any]:
    """What two runs must have in common to give the same results."""
    return {
        **{f"--{name}": value for name, value in results["settings"].items() if name not in _MAY_CHANGE},
        "the steps' data": results["data_fingerprint"],
        "the number of processes": results["hardware"]["processes"],
    }


def _hardware(settings: Settings) -> dict[str, Any]:
    device = settings.training.device
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "processes": settings.training.world_size,
        "cpu": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
    }
