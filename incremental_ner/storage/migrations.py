"""Manifests of older formats, as today's. Their steps keep their ids and their files."""

from pathlib import Path
from typing import Any


def migrated(manifest: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Formats 1 and 2 hash the weights alone. Any other file gets None for its hash, and is not checked."""
    for step in manifest["steps"] if manifest["format_version"] < 3 else ():
        weights = step.pop("weights")
        names = step.get("files") or _format_1_files(manifest, folder / f"step-{step['step']:d}")
        step.update(files=dict.fromkeys(names) | weights if weights else {}, window_limits=step.pop("reach", None))
    return manifest


def _format_1_files(manifest: dict[str, Any], folder: Path) -> list[str]:
    """Format 1 does not list them, and a step on the Hub has to be asked for by name."""
    if manifest["method"] == "prefix":
        return ["adapter_config.json"]
    if manifest["method"] != "pointer":
        return sorted(path.name for path in folder.glob("[!.]*") if path.is_file())
    full = ["generation_config.json", "tokenizer.json", "tokenizer_config.json"]
    return ["config.json", *(["adapter_config.json"] if manifest["options"]["tuning"] == "lora" else full)]
