"""Where a model keeps the steps that nobody has saved yet."""

import shutil
import weakref
from collections.abc import Mapping
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from .folder import ModelFolder


class ScratchFolder(ModelFolder):
    """A temporary folder that lasts as long as this object. A pickle or a deep copy takes its files along."""

    def __init__(self, files: Mapping[Path, bytes] | None = None) -> None:
        super().__init__(Path(mkdtemp(prefix="incremental-ner-")))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
        for name, contents in (files or {}).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(contents)

    def __reduce__(self) -> tuple[Any, ...]:
        files = (path for path in self.path.rglob("*") if path.is_file())
        return type(self), ({path.relative_to(self.path): path.read_bytes() for path in files},)
