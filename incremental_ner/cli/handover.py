"""`export` and `report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import incremental_ner
from incremental_ner.core import SettingsError
from incremental_ner.formats.reading import Reading
from incremental_ner.storage.history import MANIFEST, UNFINISHED

from . import options as o
from .display import say
from .outputs import check_output


def export(
    model: o.SavedModel,
    output: Annotated[Path, Argument(metavar="OUTPUT", help="A new folder.")],
    to: Annotated[
        str | None, Option(metavar="FORM", help="onnx; or incremental-ner, to keep a tagger in this package's format.")
    ] = None,
    int8: Annotated[bool, Option("--int8", help="For ONNX: smaller and faster, and a few entities change.")] = False,
) -> None:
    """Write a folder that opens alone and offline. Only a tagger becomes a plain token classifier."""
    model.labels()
    from incremental_ner.storage.export import check_form, check_new_folder

    check_form(None, to := to and to.lower(), int8=int8)
    check_new_folder(output)
    if model.step is None and any(Path(model.model, UNFINISHED).glob("*")):
        say(f"Warning: {model.model} has an unfinished step, which is left out. The same learn again finishes it.")
    (ner := model.open("cpu", as_is=to is None)).export(output, to=to, int8=int8)
    say(f"Wrote {output}, with the types {', '.join(ner.labels)}.")
    if int8:
        say("int8 changes a few entities, also from one batch to another. Run evaluate on both models to see the cost.")
    if to is None and (output / MANIFEST).exists():
        say("It opens with incremental-ner. For a plain token classifier, start the model with --method tagger.")


def report(
    sources: Annotated[
        list[str], Argument(metavar="MODEL_OR_RESULTS...", help="Models, or the results.json of experiments.")
    ],
    output: Annotated[Path, Option(metavar="FILE.html", help="The page, which needs no other file.")],
    check: Annotated[
        Path | None,
        Option(metavar="FILE", help="Unlabelled text. The page shows what changed in it between two steps."),
    ] = None,
    steps: Annotated[str | None, Option(metavar="A,B", help="Those two steps. By default the last two.")] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Labelled data, on which each step is scored.")] = None,
    device: o.Device = None,
    dtype: o.Dtype = None,
    *,
    reading: Reading,
) -> None:
    """Write one HTML page with the scores over the steps."""
    for source in sources:
        for data in (check, test):
            check_output(output, data=data, model=source)
    numbers = o.names(steps)
    if numbers is not None and not all(number.isdecimal() for number in numbers):
        raise SettingsError(f"--steps is {steps!r}. Give two steps' numbers, as in 1,3.")
    texts, documents = o.read_texts(check, reading), None if test is None else o.read(reading, test)
    pair = None if numbers is None else [int(number) for number in numbers]
    incremental_ner.write_report(sources, output, check=texts, steps=pair, test=documents, device=device, dtype=dtype)
    say(f"Wrote {output}.")
