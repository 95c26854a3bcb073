"""`evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from incremental_ner.core.settings import check_min_score
from incremental_ner.evaluation.mistakes import confusions
from incremental_ner.evaluation.scoring import check_scorable, why_unscored
from incremental_ner.formats.reading import Reading
from incremental_ner.pages.mistakes import check_errors_file

from . import options as o
from .display import progress_bar, say, show, show_json, show_scores, show_table
from .outputs import check_output


def evaluate(
    model: o.SavedModel,
    data: o.Data,
    reading: Reading,
    errors: Annotated[
        Path | None, Option(metavar="FILE", help="List each error in its context, in NAME.jsonl or NAME.html.")
    ] = None,
    min_score: o.MinScore = "0",
    keep_overlaps: o.KeepOverlaps = False,
    json: o.Json = False,
    device: o.Device = None,
    dtype: o.Dtype = None,
) -> None:
    """Score the types that the model knows and the data is annotated for."""
    check_min_score(least := o.by_type(min_score, flag="--min-score"))
    if errors is not None:
        check_errors_file(errors)
        check_output(errors, data=data, model=model.model)
    documents, labels = o.read(reading, data), model.labels()
    check_min_score(least, labels)
    check_scorable(documents, labels)
    ner = model.open(device, dtype)
    settings: dict[str, Any] = {"errors": errors, "min_score": least, "keep_overlaps": keep_overlaps}
    with progress_bar(sum(len(document.text) for document in documents)) as bar:
        scores = ner.evaluate(documents, **settings, on_progress=bar.update)
    table = confusions(scores.errors, scores) if errors else None
    if json:
        show_json(scores.to_dict() | ({"confusions": table._asdict()} if table else {}))
    else:
        show(f"Scores on the {len(documents):,} documents of {data}:")
        show_scores(scores.to_dict())
        for line in why_unscored(scores, ner.labels):
            show(line)
        if table:
            show("")
            rows = ([label, *counts] for label, counts in table.rows)
            show_table(["Marked, and found as", *table.columns], rows, numbers=table.columns)
    if errors:
        say(f"Wrote {errors}. Errors: {len(scores.errors):,}.")
