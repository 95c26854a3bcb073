"""The ways of getting both the old types and the new ones, each through the public interface."""

from collections.abc import Callable, Sequence
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

from transformers import pipeline

from incremental_ner import IncrementalNER
from incremental_ner.evaluation.scoring import score_documents

from ..speed.tagger import Found, through_pipeline
from .trials import Trial

NAIVE = {"label_augmentation": False, "distillation": False, "confidence_filtering": False}
ROWS = ("untouched", "naive", "separate", "ours", "rehearse", "detector")


def run_row(
    row: str,
    trial: Trial,
    start: Callable[[], IncrementalNER],
    encoder: str,
    *,
    check: bool,
    export: bool,
    **settings: Any,
) -> dict[str, Any]:
    """start: opens the model with the old types. settings: keywords of `learn`. The check is the last step's."""
    if row == "separate":
        alike: dict[str, Any] = {"method": "tagger", "decoding": "words"}  # As the other taggers read.
        models = [IncrementalNER.from_backbone(encoder, **alike) for _ in trial.steps]
        learned = [ner.learn(documents, **settings) for ner, documents in zip(models, trial.steps, strict=True)]
    else:
        models, learned = [start()], []
    old_labels = [label for label in models[0].labels if label not in trial.labels]
    if row not in ("untouched", "separate"):
        keywords: dict[str, Any] = {"rehearse": trial.rehearsal} if row == "rehearse" else {}
        keywords.update(NAIVE if row == "naive" else {})
        for documents in trial.steps:
            checked = trial.check if check and documents is trial.steps[-1] else None
            learned.append(models[0].learn(documents, check=checked, **keywords, **settings))

    def predict(texts: Sequence[str]) -> Found:
        found = zip(*(ner.predict_many(texts) for ner in models), strict=True)
        return [[entity for entities in each for entity in entities] for each in found]

    new_labels = trial.labels if learned else []
    result = _scores(predict, trial, old_labels, new_labels)
    result["agreement"] = learned[-1]["retention"] if check and learned else None
    result["training"] = [{name: fact for name, fact in step["training"].items() if name != "log"} for step in learned]
    if export:
        with TemporaryDirectory() as folder:
            models[0].export(folder)
            stock = pipeline("token-classification", folder, aggregation_strategy="first", device=models[0].device)
            result["exported"] = _scores(partial(through_pipeline, stock, batch_size=1), trial, old_labels, new_labels)
    return result


def _scores(
    predict: Callable[[Sequence[str]], Found], trial: Trial, old: Sequence[str], new: Sequence[str]
) -> dict[str, Any]:
    news = predict([document.text for document in trial.old_test])
    found = predict([document.text for document in trial.new_test]) if new else []
    fired = sum(entity.label in new for entities in news for entity in entities)
    return {
        "old": score_documents(trial.old_test, news, old).to_dict() if old else None,
        "new": score_documents(trial.new_test, found, new).to_dict() if new else None,
        "firings": 1000 * fired / len(news) if new else None,
    }
