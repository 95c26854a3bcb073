"""`predict`."""

import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from incremental_ner.core import SettingsError
from incremental_ner.core.files import whole_file
from incremental_ner.core.settings import check_min_score, process_count
from incremental_ner.formats.reading import Reading
from incremental_ner.formats.source import STANDARD_INPUT
from incremental_ner.formats.texts import Record, texts_in
from incremental_ner.formats.writing import json_line

from . import options as o
from .display import progress_bar, say, show_entities
from .outputs import check_output


def predict(
    model: o.SavedModel,
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE | -]", help="A text a line, JSON Lines, or any data file. By default standard input."),
    ] = None,
    text: Annotated[str | None, Option(help="Tag this text, instead of a file.")] = None,
    min_score: o.MinScore = "0",
    keep_overlaps: o.KeepOverlaps = False,
    output: Annotated[Path | None, Option(metavar="FILE", help="Write JSON Lines here, whole or not at all.")] = None,
    device: o.Device = None,
    dtype: o.Dtype = None,
    *,
    reading: Reading,
) -> None:
    """Find entities. A terminal shows them highlighted; anything else gets JSON Lines."""
    check_min_score(least := o.by_type(min_score, flag="--min-score"))
    reading = replace(reading, map=None)  # It renames labels, and none are read.
    if text is not None and file is not None:
        raise SettingsError("There is both a FILE and --text. Give one of them.")
    data = None if text is not None else file or STANDARD_INPUT
    if file is not None and " " in file.name and not os.path.exists(file):  # noqa: PTH110
        raise SettingsError(f"There is no file called {str(file)[:80]!r}. To tag that text, put --text before it.")
    if output is not None:
        if output.suffix.lower() in (".csv", ".tsv", ".xlsx", ".conll"):
            raise SettingsError(f"predict writes JSON Lines, not {output.suffix}. End the output's name in .jsonl.")
        check_output(output, data=data, model=model.model)
    records: Iterable[tuple[Record, str]] = [({"id": "0", "text": text}, text or "")]
    characters = None
    if data is not None:
        records, characters = texts_in(data, reading), _checked_size(data, reading)
    check_min_score(least, model.labels())
    from .processes import Processes, tag_records

    processes = Processes.launched(process_count(), device)
    ner = model.open(processes.device, dtype)
    highlighted, first = output is None and sys.stdout.isatty(), processes.index == 0
    typed = data == STANDARD_INPUT and sys.stdin.isatty()
    settings = {"min_score": least, "keep_overlaps": keep_overlaps}
    if typed:
        say("Type a text on each line, and Ctrl-D to end.")
    with (
        whole_file(output) if output and first else nullcontext(sys.stdout) as sink,
        progress_bar(characters, hidden=highlighted or typed or not first) as bar,
    ):
        for some in ([record] for record in records) if typed else [records]:
            for record, source in tag_records(ner, some, processes, bar.update, **settings):
                if first and highlighted:
                    show_entities(source, record["entities"], ner.labels)
                elif first:
                    sink.write(json_line(record))
    processes.finish()
    if first and (summary := reading.summary()):
        say(f"{data}: {summary}")


def _checked_size(data: Path, reading: Reading) -> int | None:
    """Read a file through once, so that a bad line stops the command before the work and not in its last hour."""
    if data != STANDARD_INPUT and not data.is_fifo():
        return sum(len(text) for _, text in texts_in(data, replace(reading)))
    if process_count() > 1:
        raise SettingsError("Several processes cannot share a pipe. Give a file.")
    return None
