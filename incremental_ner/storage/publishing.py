"""Writing a model to the Hub.

`main` is the model's folder. The branch `step-N` is the model as it was after that step, with the step's files at its
root too, where `PeftModel.from_pretrained` and its like look for them. They are copied on the server.
"""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationCopy, CommitOperationDelete, HfApi

from incremental_ner.core import ModelError
from incremental_ner.core.files import json_text

from .card import CARD, card_text
from .folder import Origin
from .history import CONFIG, MANIFEST, History, Step
from .hub import hub_errors
from .integrity import verify

logger = logging.getLogger(__name__)

# Another model's files at the root. Each branch would inherit them, and transformers would load them beside a step's.
_MODEL_FILE = re.compile(
    r"(\w+_)?model(-\d+-of-\d+)?\.(safetensors|bin|h5|msgpack)(\.index\.json)?"
    r"|(spiece|spm|sentencepiece\.bpe|tokenizer)\.model|(vocab|merges)\.txt"
    r"|(adapter_config|generation_config|tokenizer|tokenizer_config|special_tokens_map|added_tokens|vocab)\.json"
)


def push(
    origins: Sequence[Origin],
    history: History,
    repo_id: str,
    private: bool | None,
    token: str | bool | None,
    commit_message: str | None,
    force: bool,
) -> str:
    """Upload the steps that the repository lacks, and return its address. A second call finishes a cut-off one."""
    if not history.steps:
        raise ModelError("The model has no step to push. Call learn first.")
    api = HfApi(token=token)
    with hub_errors(f"{repo_id} cannot be pushed to"):
        address = api.create_repo(repo_id, private=private, exist_ok=True)
        repository = _Repository(api, address.repo_id, card=origins[-1].card())
        if private and not repository.private:
            raise ModelError(
                f"{repo_id} exists and is public, so nothing was uploaded. Make it private in its settings on the Hub, "
                "or choose another name."
            )
        published = repository.published(force=force) or history.until(0)
        shared = history.shared_steps(published)
        if (replaced := published.steps[shared:]) and not force:
            raise ModelError(
                f"{repo_id} has a step {shared + 1} ({replaced[0].id}) that this model lacks, and others may be using "
                "it. Go on from the published model, or pass force=True to replace it."
            )
        uploads = {}
        for origin, step in list(zip(origins, history.steps, strict=True))[shared:]:
            if step.files:
                verify(folder := origin.fetch(step) / step.folder_name, step)
                uploads.update({f"{step.folder_name}/{name}": folder / name for name in step.files})
        history = replace(history, steps=(steps := (*published.steps[:shared], *history.steps[shared:])))
        if history.backbone.is_local and uploads and steps[-1].needs_backbone:
            logger.warning("The backbone is a folder on this machine. Others need a copy of it to open the model.")
        if uploads or replaced or repository.other_model():
            repository.update_main(history, uploads, replaced, commit_message or f"Publish step {len(steps)}")
        for step in (step for step in steps if step.files):
            repository.give_a_branch(history.until(step.step))
    return str(address)


class _Repository:
    """`main`'s head and files, and the branches, kept up to date through one push. Its own card wins over `card`."""

    def __init__(self, api: HfApi, name: str, *, card: str) -> None:
        info = api.model_info(name)
        self._api, self._name, self._head = api, name, info.sha
        self.private = bool(info.private)
        self._paths = {file.rfilename for file in info.siblings or []}
        self._branches = {branch.name for branch in api.list_repo_refs(name).branches}
        self._card = self._download(CARD).read_text(encoding="utf-8") if CARD in self._paths else card

    def published(self, *, force: bool) -> History | None:
        ours = MANIFEST in self._paths
        if (self.other_model() or ("config.json" in self._paths and not ours)) and not force:
            raise ModelError(f"{self._name} holds another model. Choose another name, or pass force=True.")
        return History.read(self._download(MANIFEST).parent) if ours else None

    def update_main(
        self, history: History, uploads: Mapping[str, Path], replaced: Sequence[Step], message: str
    ) -> None:
        """One commit, which the Hub refuses if somebody else has pushed meanwhile."""
        for branch in sorted({step.folder_name for step in replaced} & self._branches):
            self._api.delete_branch(self._name, branch=branch)
            self._branches.remove(branch)
        stale = {path for step in replaced for path in self._paths_of(step)} - uploads.keys()
        stale |= self.other_model()
        operations: list[CommitOperation] = [CommitOperationDelete(path) for path in sorted(stale)]
        operations += [CommitOperationAdd(path, file) for path, file in uploads.items()]
        operations += [*self._index(history), _text("config.json", json_text(CONFIG))]
        self._head = self._api.create_commit(
            self._name, operations, commit_message=message, parent_commit=self._head
        ).oid
        self._paths = (self._paths - stale) | uploads.keys()

    def give_a_branch(self, history: History) -> None:
        """For the last step of `history`, unless it has a whole one."""
        step, branch = history.steps[-1], history.steps[-1].folder_name
        if branch not in self._branches:
            self._api.create_branch(self._name, branch=branch, revision=self._head)
        elif self._api.file_exists(self._name, max(step.files), revision=branch):
            return
        copies = [CommitOperationCopy(path, path.removeprefix(f"{branch}/")) for path in self._paths_of(step)]
        message = f"Put step {step.step} at the root"
        self._api.create_commit(self._name, [*copies, *self._index(history)], commit_message=message, revision=branch)

    def _download(self, path: str) -> Path:
        return Path(self._api.hf_hub_download(self._name, path, revision=self._head))

    def other_model(self) -> set[str]:
        return {path for path in self._paths if _MODEL_FILE.fullmatch(path)}

    def _paths_of(self, step: Step) -> list[str]:
        return sorted(path for path in self._paths if path.startswith(f"{step.folder_name}/"))

    def _index(self, history: History) -> list[CommitOperationAdd]:
        card = card_text(history, name=self._name, around=self._card)
        return [_text(MANIFEST, json_text(history.to_dict())), _text(CARD, card)]


def _text(name: str, text: str) -> CommitOperationAdd:
    return CommitOperationAdd(name, text.encode(errors="backslashreplace"))
