"""A model that a release saved opens in every later one. Never remake these fixtures."""

import json
import shutil
from pathlib import Path

import pytest

from incremental_ner import Document, Entity, IncrementalNER, read_history, rollback

FIXTURES = Path(__file__).parents[1] / "fixtures"
GENERATORS = {"pointer": "format-1/bart", "pointer-lora": "format-1/bart", "prefix": "format-1/t5"}
BACKBONES = {
    "format-1": GENERATORS,
    "format-2": {**GENERATORS, "tagger": "format-2/classifier", "tagger-lora": "format-2/classifier"},
}
BACKBONES["format-3"] = {**BACKBONES["format-2"], "detector": "format-2/classifier"}


@pytest.mark.parametrize(("format", "name"), [(format, name) for format, names in BACKBONES.items() for name in names])
def test_a_saved_model_predicts_as_it_did_and_learns_on(format, name, tmp_path):
    expected = json.loads((FIXTURES / format / "predictions.json").read_text())
    folder = shutil.copytree(FIXTURES / format / name, tmp_path / name)

    def check(step):
        ner = IncrementalNER.from_pretrained(
            folder, step=step, backbone=FIXTURES / BACKBONES[format][name], device="cpu"
        )
        found = [entity.to_dict() for entity in ner.predict(expected["text"])]
        assert found
        assert found == [{**e, "score": pytest.approx(e["score"], abs=1e-3)} for e in expected[name][step - 1]]
        return ner

    ids = [step["id"] for step in json.loads((folder / "incremental_ner.json").read_text())["steps"]]
    check(1)
    ner, labels = check(2), read_history(folder)["labels"]
    pronouns = [Document("we saw Ida", [Entity(0, 2, "pronoun")])] * 8
    assert ner.learn(pronouns, epochs=1, save_to=folder)["step"] == 3
    assert ner.labels == (*labels, "pronoun")
    assert [step["id"] for step in rollback(folder, 2)["steps"]] == ids
    check(2)


def test_an_export_to_onnx_predicts_as_its_model_did():
    expected = json.loads((FIXTURES / "format-3/predictions.json").read_text())
    found = [
        entity.to_dict() for entity in IncrementalNER.from_pretrained(FIXTURES / "onnx-1").predict(expected["text"])
    ]
    assert found == [{**e, "score": pytest.approx(e["score"], abs=1e-3)} for e in expected["detector"][1]]
