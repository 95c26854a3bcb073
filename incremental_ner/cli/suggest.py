"""`suggest`."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from incremental_ner.core import DataError, Document, SettingsError
from incremental_ner.formats.reading import Reading
from incremental_ner.formats.texts import Record, texts_in
from incremental_ner.formats.writing import output_format, write_documents

from . import options as o
from .display import progress_bar, say
from .outputs import check_output


@dataclass(frozen=True)
class _Input(Document):
    record: Record = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """What the record said of other entities would not hold for these."""
        own = {name: value for name, value in self.record.items() if name not in ("annotated_labels", "rejected")}
        return {**own, "entities": [entity.to_dict() for entity in self.entities]}


def suggest(
    model: o.SavedModel,
    texts: Annotated[Path, Argument(metavar="TEXTS", help="A text a line, JSON Lines, or any data file.")],
    label: Annotated[str, Option(metavar="TYPE", help="The type to improve, or with --names to start.")],
    output: Annotated[Path, Option(metavar="FILE", help="Gets the texts, with the model's guesses.")],
    count: Annotated[int, Option(metavar="N", help="How many texts.")] = 25,
    names: Annotated[Path | None, Option(metavar="FILE", help="Names of the type, one a line, to look for.")] = None,
    to: Annotated[str, Option(metavar="FORMAT", help="jsonl, for review; label-studio or doccano.")] = "jsonl",
    device: o.Device = None,
    dtype: o.Dtype = None,
    *,
    reading: Reading,
) -> None:
    """Pick the unlabelled texts whose labels would teach most."""
    from incremental_ner.learning.suggestions import check_suggestible

    for data in (texts, names):
        check_output(output, data=data, model=model.model)
    if (to := output_format(output, to)) == "conll":
        raise SettingsError("CoNLL cannot tell suggestions from labels. Choose jsonl, label-studio or doccano.")
    check_suggestible(label, count, model.labels(), has_names=names is not None)
    listed = o.read_texts(names, Reading(encoding=reading.encoding))
    reading = replace(reading, map=None)
    inputs = (_Input(text, id=str(record["id"]), record=record) for record, text in texts_in(texts, reading))
    ner = model.open(device, dtype)
    with progress_bar(None) as bar:
        chosen = ner.suggest(inputs, label=label, count=count, names=listed, on_progress=bar.update)
    if summary := reading.summary():
        say(f"{texts}: {summary}")
    if not chosen:
        raise DataError(f"Nothing in {texts} looks like a {label}. Give more texts, or more names in --names.")
    write_documents(chosen, output, to=to)
    fewer = " No other text that differs from these has a guess." * (len(chosen) < count)
    say(f"Wrote {output}. Texts: {len(chosen):,}. Suggestions: {sum(len(d.entities) for d in chosen):,}.{fewer}")
