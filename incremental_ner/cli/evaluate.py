"""`evaluate`."""

from incremental_ner.core.settings import check_min_score
from incremental_ner.evaluation.scoring import check_scorable, why_unscored
from incremental_ner.formats.reading import Reading

from . import options as o
from .display import progress_bar, show, show_json, show_scores


def evaluate(
    model: o.SavedModel,
    data: o.Data,
    reading: Reading,
    min_score: o.MinScore = 0.0,
    keep_overlaps: o.KeepOverlaps = False,
    json: o.Json = False,
    device: o.Device = None,
    dtype: o.Dtype = None,
) -> None:
    """Score the types that the model knows and the data is annotated for."""
    check_min_score(min_score)
    documents = o.read(reading, data)
    check_scorable(documents, model.labels())
    ner = model.open(device, dtype)
    with progress_bar(sum(len(document.text) for document in documents)) as bar:
        scores = ner.evaluate(documents, min_score=min_score, keep_overlaps=keep_overlaps, on_progress=bar.update)
    if json:
        show_json(scores.to_dict())
        return
    show_scores(scores.to_dict())
    for line in why_unscored(scores, ner.labels):
        show(line)
