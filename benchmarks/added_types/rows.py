"""The ways of getting both the old types and the new ones, each through the public interface."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from incremental_ner import Document, IncrementalNER
from incremental_ner.evaluation.scoring import score_documents

from .trials import Trial

NAIVE = {"label_augmentation": False, "distillation": False, "confidence_filtering": False}
ROWS = ("untouched", "naive", "separate", "ours", "rehearse", "first-pass")


def run_row(
    row: str, trial: Trial, start: Callable[[], IncrementalNER], encoder: str, *, check: bool, **settings: Any
) -> dict[str, Any]:
    """start: opens the model with the old types. settings: keywords of `learn`."""
    ner = IncrementalNER.from_backbone(encoder) if row == "separate" else start()
    old_labels, learned = ner.labels, {}
    if row != "untouched":
        documents = trial.train
        if row == "first-pass":
            documents = [*documents, *_labelled_by_a_first_student(trial, start(), settings)]
        keywords: dict[str, Any] = (
            {**NAIVE} if row == "naive" else {"rehearse": trial.rehearsal} if row == "rehearse" else {}
        )
        learned = ner.learn(documents, check=trial.check if check else None, **keywords, **settings)
    news = list(ner.predict_many(document.text for document in trial.old_test))
    fired = sum(entity.label in trial.labels for entities in news for entity in entities)
    return {
        "old": score_documents(trial.old_test, news, old_labels).to_dict() if old_labels else None,
        "new": ner.evaluate(trial.new_test).to_dict() if learned else None,
        "firings": 1000 * fired / len(news) if learned else None,
        "agreement": learned.get("retention") if check else None,
        "training": {name: value for name, value in learned.get("training", {}).items() if name != "log"},
    }


def _labelled_by_a_first_student(trial: Trial, ner: IncrementalNER, settings: Mapping[str, Any]) -> Sequence[Document]:
    """As many rehearsal texts as `rehearse` trains on, model-labelled for the new types."""
    ner.learn(trial.train, **settings)
    texts = trial.rehearsal[: len(trial.rehearsal) * 4 // 5]
    found = ([replace(entity, score=None) for entity in entities] for entities in ner.predict_many(texts))
    return [Document(text, entities).restricted_to(trial.labels) for text, entities in zip(texts, found, strict=True)]
