"""The pretrained model that a first step starts from.

transformers is imported only to load one, so that a model's history can be read without waiting for it.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from incremental_ner.core import ModelError, option

FINGERPRINT = "backbone.json"
MIN_VOCABULARY = 10
LOADING = {"dtype": "float32", "use_kernels": False}
"""For every model. On a GPU, transformers would otherwise fetch code from the Hub and run it, or fail offline."""


@dataclass(frozen=True)
class Backbone:
    """A Hub id with its revision, or a folder.

    access: `token`, `cache_dir` and `local_files_only`, for every download. They are never saved.
    """

    name: str
    revision: str | None = None
    access: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def pinned(cls, name: str | Path, revision: str | None = None, **access: Any) -> "Backbone":
        """The backbone as it is now, named so that it can be found again from any directory at any time."""
        if Path(name).is_dir():
            return cls(str(Path(name).resolve()))
        (moving := cls(str(name), revision, access)).config()
        return cls(str(name), moving.folder().name, access)

    def folder(self) -> Path:
        """Where the files that have been loaded are."""
        from transformers.utils import cached_file

        return Path(cached_file(self.name, "config.json", revision=self.revision, **self.access)).parent

    @property
    def is_local(self) -> bool:
        return Path(self.name).is_absolute()

    def config(self) -> Any:
        from transformers import AutoConfig

        return self.load(AutoConfig, trust_remote_code=False)

    def tokenizer(self) -> Any:
        """Without its files, transformers makes up a tokenizer that has only special tokens."""
        from transformers import AutoTokenizer

        tokenizer = self.load(AutoTokenizer, trust_remote_code=False)
        if not tokenizer.is_fast:
            raise ModelError(f"{self.name} has no fast tokenizer. Save it with a tokenizer.json.")
        if len(tokenizer) - len(tokenizer.added_tokens_decoder) < MIN_VOCABULARY:
            raise ModelError(
                f"{self.name} has no tokenizer files, so every word would be unknown. "
                "Save the tokenizer that it was trained with beside it: tokenizer.save_pretrained(folder)."
            )
        return tokenizer

    def model(self, loader: Any, config: Any, *, new_head: bool = False) -> Any:
        """The weights, marked for an adapter to record. The file may lack only a `new_head` or a pooler."""
        from transformers.utils import logging

        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()  # It would list the new head as missing, and the pretraining heads as unused.
        try:
            with repeatable():
                model, report = self.load(loader, config=config, output_loading_info=True, **LOADING)
        finally:
            logging.set_verbosity(verbosity)
        missing = sorted(report["missing_keys"])
        needed = [name for name in missing if name.startswith(f"{model.base_model_prefix}.") or not new_head]
        if needed := [name for name in needed if "pooler" not in name]:
            raise ModelError(
                f"{self.name} has no weight called {needed[0]}, which {type(model).__name__} needs. It may come "
                "from a class of its authors' own. Rename its weights to that class's, and save it again."
            )
        inside = (weight for name, weight in model.base_model.named_parameters() if "pooler" not in name)
        model.backbone_revision, model.backbone_hash = self.revision, hash_of_weights(inside)
        return in_own_memory(model)

    def load(self, loader: Any, **keywords: Any) -> Any:
        if self.is_local and not Path(self.name).exists():
            raise ModelError(f"The backbone {self.name} cannot be loaded. Say where it is with {option('backbone')}.")
        try:
            return loader.from_pretrained(self.name, revision=self.revision, **self.access, **keywords)
        except (OSError, ValueError) as error:
            raise ModelError(
                f"The backbone {self.name!r} cannot be loaded. Give a model's folder or its Hub id. "
                f"transformers says: {str(error).partition(chr(10))[0]}"
            ) from error


def hash_of_weights(weights: Iterable[Any]) -> str:
    """It depends on neither the weights' names nor their file, so a copy that was saved anew has the same."""
    digests = {hashlib.sha256(weight.detach().contiguous().numpy()).digest() for weight in weights}
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def fingerprint(model: Any, tokenizer: Any) -> dict[str, str]:
    """What a step that needs its backbone writes to `FINGERPRINT`. `model` is from `Backbone.model`."""
    vocabulary = json.dumps(sorted(tokenizer.get_vocab().items())).encode()
    return {"weights": model.backbone_hash, "vocabulary": hashlib.sha256(vocabulary).hexdigest()}


def other_backbone(step: object, backbone: str) -> ModelError:
    return ModelError(
        f"{step} was trained on other weights or tokens than {backbone} now has. Put the original back, "
        f"or say where a copy of it is with {option('backbone', 'FOLDER')}."
    )


def in_own_memory(model: Any) -> Any:
    """Copy weights out of their mapped file. Their alignment there changes how matrix products round."""
    for weight in model.parameters():
        weight.data = weight.data.clone()
    return model


@contextmanager
def repeatable() -> Iterator[None]:
    """Weights that a checkpoint lacks are drawn alike every time, so that the same checkpoint is the same step 1."""
    import torch

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield
