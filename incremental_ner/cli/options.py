"""The flags that several commands share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import incremental_ner
from incremental_ner.core import DataError, Document, ModelError, SettingsError
from incremental_ner.core.settings import ByType
from incremental_ner.formats import read_all
from incremental_ner.formats.detection import READER_OF_FORMAT
from incremental_ner.formats.reading import Reading
from incremental_ner.formats.texts import texts_in
from incremental_ner.methods.backbone import Backbone
from incremental_ner.methods.onnx.manifest import Manifest, is_onnx
from incremental_ner.storage.hub import is_plain_classifier, locate

from .display import say

Model = Annotated[
    str, Argument(metavar="MODEL", help="A model's folder, or its id on the Hub. It may be a plain token classifier.")
]
Folder = Annotated[Path, Argument(metavar="MODEL", help="A model's folder.")]
MovedBackbone = Annotated[str | None, Option(metavar="NAME", help="Where the backbone now is, if it has moved.")]
CheckpointTags = Annotated[
    str | None, Option(metavar="O,B-x,I-x", help="Names for a token classifier's tags, if it calls them LABEL_0.")
]
Data = Annotated[Path, Argument(metavar="DATA", help="A file, or a folder of files.")]
Json = Annotated[bool, Option("--json", help="Print JSON, with scores from 0 to 1.")]
MinScore = Annotated[
    str, Option(metavar="X | A=X,B=Y", help="Leave out entities with a lower score, from 0 to 1; or by type.")
]
KeepOverlaps = Annotated[
    bool, Option("--keep-overlaps", help="For a detector: every type's own entities, even where they overlap.")
]
Revision = Annotated[str | None, Option(metavar="NAME", help="A branch, tag or commit on the Hub.")]
Device = Annotated[str | None, Option(metavar="NAME", help="cpu, cuda, cuda:1, ... By default a GPU if there is one.")]
Dtype = Annotated[str | None, Option(metavar="NAME", help="float32 or bfloat16. By default chosen for the hardware.")]


def _reading(
    format: Annotated[
        str | None, Option(metavar="NAME", help=f"{', '.join(READER_OF_FORMAT)}. By default the file shows it.")
    ] = None,
    encoding: Annotated[str, Option(metavar="NAME", help="Such as cp1252 or utf-16.")] = "utf-8",
    text_field: Annotated[str | None, Option(metavar="NAME", help="The key or column that holds the text.")] = None,
    skip_bad: Annotated[
        bool, Option("--skip-bad", help="Leave out and count bad records, instead of stopping.")
    ] = False,
    tag_names: Annotated[str | None, Option(metavar="O,B-x,I-x", help="The names of tags that are numbers.")] = None,
    untyped_label: Annotated[str | None, Option(metavar="NAME", help="The type of plain B and I tags.")] = None,
    tag_column: Annotated[
        str | None, Option(metavar="NAME", help="The key or column that holds the tags or spans; or none.")
    ] = None,
    map: Annotated[str | None, Option(metavar="A=B,C=D", help="New names for types. A= leaves A out.")] = None,
) -> Reading:
    return Reading(format, encoding, text_field, skip_bad, names(tag_names), untyped_label, tag_column, map)


@dataclass(frozen=True)
class SavedModel:
    """The flags that say which model to open."""

    model: Model
    step: Annotated[int | None, Option(metavar="N", help="Use the model as it was after this step.")] = None
    backbone: MovedBackbone = None
    revision: Revision = None
    checkpoint_tags: CheckpointTags = None

    def labels(self) -> list[str]:
        """Its types, without loading it."""
        if is_onnx(self.model):
            return list(Manifest.read(Path(self.model)).labels)
        try:
            labels = locate(self.model, revision=self.revision).history().at(self.step, name=self.model).labels
        except ModelError:
            if self.step not in (None, 1) or not is_plain_classifier(self.model, revision=self.revision):
                raise
            return inherited_labels(self.model, revision=self.revision, checkpoint_tags=self.checkpoint_tags or "")
        if self.checkpoint_tags is not None:
            raise SettingsError(f"{self.model} has named its types already. Leave out --checkpoint-tags.")
        return labels

    def opening(self, device: Any, dtype: str | None) -> dict[str, Any]:
        """The keywords of `from_pretrained`."""
        which = {"step": self.step, "backbone": self.backbone, "revision": self.revision}
        return {**which, "device": device, "dtype": dtype}

    def open(self, device: Any, dtype: str | None = None, *, as_is: bool = False) -> "incremental_ner.IncrementalNER":
        """as_is: a plain token classifier becomes a `tagger`, whose export is plain again."""
        recognizer = incremental_ner.IncrementalNER
        if self.checkpoint_tags is not None or (as_is and is_plain_classifier(self.model, revision=self.revision)):
            new: dict[str, Any] = {"method": "tagger" if as_is else None, "checkpoint_tags": self.checkpoint_tags or ""}
            return recognizer.from_backbone(self.model, revision=self.revision, device=device, dtype=dtype, **new)
        return recognizer.from_pretrained(self.model, **self.opening(device, dtype))


def with_shared_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `SavedModel` and `Reading` with the flags that make them."""
    own, makers = signature(command).parameters, dict[Any, Any]({SavedModel: SavedModel, Reading: _reading})
    groups = {name: makers[parameter.annotation] for name, parameter in own.items() if parameter.annotation in makers}
    parts = (signature(groups[name]).parameters.values() if name in groups else [own[name]] for name in own)
    flags = [flag.replace(kind=Parameter.KEYWORD_ONLY) for part in parts for flag in part]

    @wraps(command)
    def call(**given: Any) -> None:
        made = {name: make(**{n: given.pop(n) for n in signature(make).parameters}) for name, make in groups.items()}
        command(**given, **made)

    vars(call).update(__signature__=Signature(flags))
    call.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return call


def names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def pairs(texts: list[str] | None, *, flag: str, example: str) -> dict[str, str]:
    """From a flag that takes A=B, with commas between the pairs or given several times."""
    found: dict[str, str] = {}
    for pair in names(",".join(texts or ())) or ():
        left, _, right = (side.strip() for side in pair.partition("="))
        if not left or not right or found.setdefault(left, right) != right:
            raise SettingsError(f"{flag} has {pair!r}. Name each type once, as in {example}.")
    return found


def by_type(text: str, *, flag: str) -> ByType:
    """From a flag that takes a number, or one for each of some types."""
    example = "0.5, or PER=0.5,LOC=0.1"
    try:
        if "=" not in text:
            return float(text)
        return {label: float(value) for label, value in pairs([text], flag=flag, example=example).items()}
    except ValueError:
        raise SettingsError(f"{flag} is {text!r}. Write it as {example}, with each type once.") from None


def read(reading: Reading, *paths: Path) -> list[Document]:
    """The files' documents. What was skipped goes to standard error."""
    documents = read_all(paths, reading := replace(reading))
    if summary := reading.summary():
        say(f"{', '.join(map(str, paths))}: {summary}")
    return documents


def read_texts(path: Path | None, reading: Reading) -> list[str] | None:
    """Unlabelled texts, read as `predict` reads them. `--format` is that of the labelled data, and does not apply."""
    if path is None:
        return None
    texts = [text for _, text in texts_in(path, replace(reading, format=None, map=None)) if text.strip()]
    if not texts:
        raise DataError(f"{path} has no text. Give a file with a text a line, or any data file.")
    return texts


def inherited_labels(
    backbone: str, *, method: str | None = None, revision: str | None = None, **options: Any
) -> list[str]:
    from incremental_ner.methods.base import options_for
    from incremental_ner.methods.registry import checkpoint_labels, method_for_backbone

    pinned = Backbone.pinned(backbone, revision)
    chosen = method_for_backbone(pinned.config(), method)
    return list(checkpoint_labels(chosen, pinned, options_for(chosen, options)))
