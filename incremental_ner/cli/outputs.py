"""No command overwrites what it reads."""

import os
import sys
from pathlib import Path

from incremental_ner.core import SettingsError
from incremental_ner.formats.source import STANDARD_INPUT
from incremental_ner.formats.standoff.brat import partner


def check_output(output: Path, *, data: Path | None, model: str | None = None) -> None:
    if output.is_dir():
        raise SettingsError(f"{output} is a folder. Give a file's name for the output.")
    if not output.is_file():
        return
    if data == STANDARD_INPUT:
        same = os.path.samestat(os.fstat(sys.stdin.fileno()), output.stat())
    else:
        inputs = [path for path in (data, model and Path(model)) if path and path.exists()]
        if data is not None and data.is_file() and partner(data, ".ann"):
            inputs += filter(None, (partner(data, ".txt"), partner(data, ".ann")))
        same = any(place.samefile(path) for path in inputs for place in (output, *output.resolve().parents))
    if same:
        raise SettingsError(f"{output} is among this command's inputs, and would be lost. Choose another output.")
