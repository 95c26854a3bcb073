import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from incremental_ner import Document, Entity, IncrementalNER
from incremental_ner.core import ModelError
from tests.tiny import NAMES, QUICK, labelled, save_classifier, toy_documents, write_jsonl

SHORT = [document.text for document in toy_documents(40, seed=5)]
TEXTS = [*SHORT, "", " \n", "Ida", " ".join(SHORT * 3), "Ida\tOmar\nOslo-based 😀 aspirin's 250ml"]


def assert_same(ours, theirs, texts=TEXTS, **settings):
    found, expected = (list(ner.predict_many(texts, **settings)) for ner in (ours, theirs))
    assert any(expected) and [[e.key for e in own] for own in found] == [[e.key for e in own] for own in expected]
    assert [e.score for own in found for e in own] == pytest.approx([e.score for o in expected for e in o], abs=1e-4)


def exported(ner, folder, **settings):
    ner.export(folder, to="onnx", **settings)
    return IncrementalNER.from_pretrained(folder)


def test_a_detector_gives_the_same_entities_and_suggestions(drugs, onnx):
    ours, theirs = map(IncrementalNER.from_pretrained, (onnx, drugs))
    assert (ours.labels, ours.version) == (("person", "city", "drug"), theirs.version)
    assert [(e.text, e.label) for e in ours.predict("Ida took aspirin")] == [("Ida", "person"), ("aspirin", "drug")]
    assert_same(ours, theirs)
    assert_same(pickle.loads(pickle.dumps(ours)), theirs, keep_overlaps=True, min_score={"drug": 0.9})
    picked, expected = ({d.text for d in ner.suggest(SHORT, label="drug", count=5)} for ner in (ours, theirs))
    assert picked == expected and len(picked) == 5


def test_nested_corrected_finer_and_renamed_types_survive(drugs, tmp_path):
    ner = IncrementalNER.from_pretrained(drugs, dtype="float32")
    pairs = [f"{one} and {other}" for one in NAMES["person"] for other in NAMES["person"]]
    nested = [Document(f"{p} left", [Entity(0, len(p), "pair"), Entity(0, p.index(" "), "lead")]) for p in pairs]
    ner.learn(nested, max_steps=30, **QUICK)
    ner.learn([Document("we saw Bern")], labels=["city"], **QUICK)
    cities = [Document(f"in {name}", [Entity(3, 7, "nordic")] * (name == "Oslo")) for name in NAMES["city"]]
    ner.learn(cities, refines={"nordic": "city"}, max_steps=30, **QUICK)
    ner.rename("drug", "DRUG")
    ours, texts = exported(ner, tmp_path / "out"), [*TEXTS, "Ida and Omar left", "in Oslo"]
    assert {"pair", "lead", "nordic", "DRUG"} < {e.label for own in ours.predict_many(texts) for e in own}
    assert ours.parents == {"nordic": "city"}
    for keep_overlaps in (False, True):
        assert_same(ours, ner, texts, keep_overlaps=keep_overlaps)


def test_a_tagger_with_lora_and_its_own_windows_gives_the_same_entities(bert, tmp_path):
    ner = IncrementalNER.from_backbone(bert, method="tagger", tuning="lora", dtype="float32")
    ner.learn(labelled("city", 60), epochs=8, **QUICK)
    assert_same(exported(ner, tmp_path / "out"), ner)


@pytest.mark.parametrize("family", ["distilbert", "roberta", "xlm-roberta"])
def test_other_families_give_the_same_entities(family, tmp_path):
    theirs = save_classifier(tmp_path / "theirs", ["O", "B-city"], dict.fromkeys(NAMES["city"], "B-city"), family)
    ner = IncrementalNER.from_pretrained(theirs)
    assert_same(exported(ner, tmp_path / "out"), ner)


def test_int8_is_smaller_and_finds_the_same_in_easy_text(drugs, onnx, run, tmp_path):
    assert run("export", drugs, tmp_path / "small", "--to", "onnx", "--int8")[0] == 0
    sizes = [sum(p.stat().st_size for p in f.glob("encoder.*")) for f in (tmp_path / "small", onnx)]
    small, exact = map(IncrementalNER.from_pretrained, (tmp_path / "small", onnx))
    assert sizes[0] < sizes[1] and small.version == f"{exact.version}-int8"
    assert small.evaluate(toy_documents(40, seed=5)).micro_f1 == exact.evaluate(toy_documents(40, seed=5)).micro_f1
    assert len({path.stat().st_mode for path in (tmp_path / "small").iterdir()}) == 1
    assert not any(str(Path(sys.prefix)).encode() in path.read_bytes() for path in (tmp_path / "small").iterdir())


def test_every_predicting_command_runs_without_torch(onnx, tmp_path, monkeypatch):
    data = write_jsonl(tmp_path / "data.jsonl", toy_documents(12))
    commands = [
        ["predict", onnx, "--text", "Ida took aspirin"],
        ["predict", onnx, data, "--output", tmp_path / "out.jsonl"],
        ["evaluate", onnx, data, "--errors", tmp_path / "errors.html"],
        ["suggest", onnx, data, "--label", "drug", "--output", tmp_path / "next.jsonl"],
    ]
    code = """
import json, os, sys
from incremental_ner.cli import main
import incremental_ner.serving.app
for words in json.loads(sys.argv[1]):
    try:
        main(words)
    except SystemExit as ending:
        assert not ending.code, words
assert not {"torch", "transformers"} & set(sys.modules) and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    done = subprocess.run([sys.executable, "-c", code, json.dumps(commands, default=str)], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"aspirin" in done.stdout and len((tmp_path / "out.jsonl").read_text().splitlines()) == 12


def test_an_export_only_predicts(onnx, run, tmp_path):
    data = write_jsonl(tmp_path / "data.jsonl", labelled("drug"))
    before = sorted(onnx.iterdir())
    for command, *rest in (["learn", data], ["history"], ["rename", "drug", "x"], ["export", tmp_path / "again"]):
        code, _, err = run(command, onnx, *rest)
        assert code == 2 and "only predicts" in " ".join(err.split()), command
    assert sorted(onnx.iterdir()) == before


@pytest.mark.parametrize("name", ["encoder.onnx", "tokenizer.json", "onnx.json"])
def test_a_file_that_was_cut_short_is_named(onnx, name):
    (onnx / name).write_bytes((onnx / name).read_bytes()[:50])
    with pytest.raises(ModelError, match=rf"{name} is .*damaged"):
        IncrementalNER.from_pretrained(onnx)


def test_a_generator_is_refused_before_anything_is_written(model, run, tmp_path):
    code, _, err = run("export", model, tmp_path / "out", "--to", "onnx")
    assert code == 2 and "Only a detector or a tagger" in err and not (tmp_path / "out").exists()
