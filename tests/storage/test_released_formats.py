"""A model that a release saved opens in every later one. Never remake these fixtures."""

import json
from pathlib import Path

import pytest

from incremental_ner import IncrementalNER
from tests.tiny import labelled

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
EXPECTED = json.loads((FORMAT_1 / "predictions.json").read_text())


@pytest.mark.parametrize(("name", "backbone"), [("pointer", "bart"), ("pointer-lora", "bart"), ("prefix", "t5")])
def test_format_1_predicts_as_it_did_and_learns_on(name, backbone):
    for step, expected in enumerate(EXPECTED[name], start=1):
        ner = IncrementalNER.from_pretrained(FORMAT_1 / name, step=step, backbone=FORMAT_1 / backbone, device="cpu")
        found = [entity.to_dict() for entity in ner.predict(EXPECTED["text"])]
        assert found
        assert found == [pytest.approx(entity, abs=1e-3) for entity in expected]
    assert ner.learn(labelled("drug", 8), epochs=1)["step"] == 3
    assert ner.labels == ("person", "city", "drug")
