"""Reading a model from the Hub, a step at a time."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from incremental_ner.core import IncrementalNERError, ModelError

from .card import CARD
from .folder import ModelFolder, Origin
from .history import MANIFEST, History, Step

_REPO_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def locate(name: str | Path, **download: Any) -> Origin:
    """A folder, or else a repository on the Hub. `download` has the keywords of `hf_hub_download`."""
    path = Path(name)
    if path.exists() or not (isinstance(name, str) and _REPO_ID.fullmatch(name)):
        return ModelFolder(path.absolute())
    with hub_errors(f"There is no {path / MANIFEST} here, and the Hub gives no such model"):
        manifest = _download(name, MANIFEST, download)
    return HubModel(name, manifest.parent, {**download, "revision": manifest.parent.name})


def is_plain_classifier(name: str | Path, **download: Any) -> bool:
    """Whether `name` is somebody's token classifier, and not a model of ours."""
    try:
        on_hub = not Path(name).exists() and isinstance(name, str) and _REPO_ID.fullmatch(name)
        with hub_errors(str(name)):
            path = _download(str(name), "config.json", download) if on_hub else Path(name, "config.json")
            return any(
                kind.endswith("ForTokenClassification") for kind in json.loads(path.read_bytes())["architectures"]
            )
    except ModelError:
        return False


@dataclass(frozen=True, repr=False)
class HubModel:
    """One commit of a repository, and its folder in the cache."""

    repo_id: str
    snapshot: Path
    download: dict[str, Any]

    def history(self) -> History:
        return History.read(self.snapshot)

    def fetch(self, step: Step) -> Path:
        for name in step.files:
            with hub_errors(f"{self.repo_id}/{step.folder_name}/{name} cannot be downloaded"):
                _download(self.repo_id, f"{step.folder_name}/{name}", self.download)
        return self.snapshot

    def card(self) -> str:
        from huggingface_hub.errors import EntryNotFoundError

        with hub_errors(f"{self.repo_id}/{CARD} cannot be downloaded"):
            try:
                return ModelFolder(_download(self.repo_id, CARD, self.download).parent).card()
            except EntryNotFoundError:
                return ""


@contextmanager
def hub_errors(what: str) -> Iterator[None]:
    """The client raises errors of its own, of its HTTP library and of the system, with no common base."""
    try:
        yield
    except IncrementalNERError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())
        raise ModelError(f"{what}. Check the name, the network and your login (hf auth login). {cause}") from error


def _download(repo_id: str, name: str, keywords: dict[str, Any]) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repo_id, name, **keywords))
