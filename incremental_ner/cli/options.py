"""The flags that several commands share."""

from collections.abc import Callable
from dataclasses import replace
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from incremental_ner.core import DataError, Document, ModelError, SettingsError
from incremental_ner.formats import read_all
from incremental_ner.formats.detection import READER_OF_FORMAT
from incremental_ner.formats.source import Reading
from incremental_ner.formats.texts import texts_in
from incremental_ner.methods.backbone import Backbone
from incremental_ner.storage.hub import is_plain_classifier, locate

from .display import say

if TYPE_CHECKING:
    from incremental_ner.recognizer import IncrementalNER

Model = Annotated[
    str, Argument(metavar="MODEL", help="A model's folder, or its id on the Hub. It may be a plain token classifier.")
]
CheckpointTags = Annotated[
    str | None, Option(metavar="O,B-x,I-x", help="Names for a token classifier's tags, if it calls them LABEL_0.")
]
Data = Annotated[Path, Argument(metavar="DATA", help="A file, or a folder of files.")]
Json = Annotated[bool, Option("--json", help="Print JSON, with scores from 0 to 1.")]
Step = Annotated[int | None, Option(metavar="N", help="Use the model as it was after this step.")]
MinScore = Annotated[float, Option(metavar="X", help="Leave out entities with a lower score, from 0 to 1.")]
MovedBackbone = Annotated[
    str | None, Option(metavar="NAME", help="Where the model's backbone now is, if it has moved.")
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
) -> Reading:
    return Reading(format, encoding, text_field, skip_bad, names(tag_names), untyped_label)


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags of `_reading`, which reach it as its last argument, `reading`."""
    flags, own = signature(_reading).parameters, list(signature(command).parameters.values())[:-1]

    def with_flags(**given: Any) -> None:
        reading = _reading(**{name: given.pop(name) for name in flags})
        command(**given, reading=reading)

    with_flags.__name__, with_flags.__doc__ = command.__name__, command.__doc__
    with_flags.__signature__ = Signature([*own, *flags.values()])  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *flags.values())}
    return with_flags


def names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def read(path: Path, reading: Reading) -> list[Document]:
    """A file's documents. What was skipped goes to standard error."""
    documents = read_all(path, reading := replace(reading))
    if summary := reading.summary():
        say(f"{path}: {summary}")
    return documents


def read_texts(path: Path | None, reading: Reading) -> list[str] | None:
    """Unlabelled texts, read as `predict` reads them. `--format` is that of the labelled data, and does not apply."""
    if path is None:
        return None
    texts = [text for _, text in texts_in(path, replace(reading, format=None)) if text.strip()]
    if not texts:
        raise DataError(f"{path} has no text. Give a file with a text a line, or any data file.")
    return texts


def known_labels(model: str, *, step: int | None, revision: str | None, checkpoint_tags: str | None) -> list[str]:
    """A model's types, without loading it."""
    try:
        labels = locate(model, revision=revision).history().at(step, name=model).labels
    except ModelError:
        if step not in (None, 1) or not is_plain_classifier(model, revision=revision):
            raise
        return inherited_labels(model, revision=revision, **given(checkpoint_tags=checkpoint_tags))
    if checkpoint_tags is not None:
        raise SettingsError(f"{model} has named its types already. Leave out --checkpoint-tags.")
    return labels


def inherited_labels(
    backbone: str, *, method: str | None = None, revision: str | None = None, **options: Any
) -> list[str]:
    from incremental_ner.methods.base import options_for
    from incremental_ner.methods.registry import checkpoint_labels, method_for_backbone

    pinned = Backbone.pinned(backbone, revision)
    chosen = method_for_backbone(pinned.config(), method)
    return list(checkpoint_labels(chosen, pinned, options_for(chosen, options)))


def open_model(
    model: str, *, step: int | None, backbone: str | None, checkpoint_tags: str | None, **keywords: Any
) -> "IncrementalNER":
    if checkpoint_tags is not None:
        return recognizer().from_backbone(model, checkpoint_tags=checkpoint_tags, **keywords)
    return recognizer().from_pretrained(model, step=step, backbone=backbone, **keywords)


def given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def recognizer() -> "type[IncrementalNER]":
    """Import the models, which takes seconds."""
    from incremental_ner.recognizer import IncrementalNER

    return IncrementalNER
