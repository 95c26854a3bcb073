"""The pretrained model that a first step starts from.

transformers is imported only to load one, so that a model's history can be read without waiting for it.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import ModelError


@dataclass(frozen=True)
class Backbone:
    """A Hub id with its revision, or a folder."""

    name: str
    revision: str | None = None

    @classmethod
    def pinned(cls, name: str | Path, revision: str | None = None) -> "Backbone":
        """The backbone as it is now, named so that it can be found again from any directory at any time."""
        from transformers.utils import cached_file

        if Path(name).is_dir():
            return cls(str(Path(name).resolve()))
        cls(str(name), revision).config()
        snapshot = Path(cached_file(str(name), "config.json", revision=revision)).parent
        return cls(str(name), snapshot.name)

    @property
    def is_local(self) -> bool:
        return Path(self.name).is_absolute()

    def config(self) -> Any:
        from transformers import AutoConfig

        return self.load(AutoConfig, trust_remote_code=False)

    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        return self.load(AutoTokenizer, trust_remote_code=False)

    def model(self, loader: Any, config: Any) -> Any:
        """The weights, with `backbone_revision` for an adapter's config to record."""
        model = in_own_memory(self.load(loader, config=config, dtype="float32"))
        model.backbone_revision = self.revision
        return model

    def load(self, loader: Any, **keywords: Any) -> Any:
        try:
            return loader.from_pretrained(self.name, revision=self.revision, **keywords)
        except (OSError, ValueError) as error:
            raise ModelError(
                f"The backbone {self.name!r} cannot be loaded. Give a model's folder or its Hub id. "
                f"transformers says: {str(error).partition(chr(10))[0]}"
            ) from error


def in_own_memory(model: Any) -> Any:
    """Copy weights out of their mapped file. Their alignment there changes how matrix products round."""
    for weight in model.parameters():
        weight.data = weight.data.clone()
    return model
