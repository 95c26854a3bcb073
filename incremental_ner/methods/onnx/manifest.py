"""onnx.json: all that prediction needs beside the graphs and the tokenizer."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from incremental_ner.core import ModelError

ONNX_MANIFEST, ENCODER, TOKENIZER = "onnx.json", "encoder.onnx", "tokenizer.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Manifest:
    """docs/format.md says what each field holds."""

    version: str
    labels: Sequence[str]
    int8: bool
    reader: Mapping[str, Any]
    codec: Mapping[str, Any]
    types: Sequence[Mapping[str, Any]] | None
    longest: Mapping[str, int]
    sizes: Mapping[str, int]
    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / ONNX_MANIFEST
        try:
            fields = json.loads(path.read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise ModelError(f"{path} is from a later release. Upgrade incremental-ner.")
            return cls(**fields)
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{path} is damaged ({error!r}). Export the model again.") from None


def is_onnx(folder: str | Path) -> bool:
    return os.path.isfile(Path(folder, ONNX_MANIFEST))  # noqa: PTH113


def only_predicts(folder: object) -> ModelError:
    return ModelError(f"{folder} is an export to ONNX, which only predicts. Use the model that it was exported from.")
