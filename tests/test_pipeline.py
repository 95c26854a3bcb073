import json

import pytest
import torch
from transformers import pipeline

TEXT = "we saw Ida in Oslo"


def test_rows_are_those_of_the_stock_pipeline(learned):
    tag = pipeline("incremental-ner", model=learned[1])
    scores = [pytest.approx(entity.score, abs=1e-4) for entity in learned[0].predict(TEXT)]
    rows = [
        {"entity_group": "person", "score": scores[0], "word": "Ida", "start": 7, "end": 10},
        {"entity_group": "city", "score": scores[1], "word": "Oslo", "start": 14, "end": 18},
    ]
    assert json.loads(json.dumps(tag(TEXT))) == rows
    assert tag([TEXT, ""], batch_size=2) == list(tag(text for text in [TEXT, ""])) == [rows, []]
    assert tag(TEXT, min_score=1.0) == []


def test_the_step_and_the_precision_can_be_chosen(learned):
    tag = pipeline("incremental-ner", model=str(learned[1]), model_kwargs={"step": 1}, device=-1, dtype="bfloat16")
    assert [row["word"] for row in tag(TEXT)] == ["Ida"]
    assert tag.model.ner._method.model.dtype == torch.bfloat16
