import shutil
import subprocess
import sys

import pytest
import spacy
from spacy.tokens import Doc, Span

from incremental_ner import Document, Entity, IncrementalNER
from tests.tiny import NAMES, QUICK, toy_documents


def pipeline(model, **config):
    nlp = spacy.blank("en")
    nlp.add_pipe("incremental_ner", config={"model": str(model), **config})
    return nlp


def marked(spans):
    return [(span.text, span.label_) for span in spans]


def test_pipe_predicts_a_batch_at_a_time(drugs, monkeypatch):
    documents, sizes, predict = [*toy_documents(24, seed=5), Document("")], [], IncrementalNER.predict_many
    expected = list(IncrementalNER.from_pretrained(drugs).predict_many(d.text for d in documents))
    monkeypatch.setattr(IncrementalNER, "predict_many", lambda s, t, **k: sizes.append(len(t)) or predict(s, t, **k))
    docs = list(pipeline(drugs).pipe((d.text for d in documents), batch_size=10))
    assert sizes == [10, 10, 5] and any(expected)
    assert [marked(doc.ents) for doc in docs] == [[(e.text, e.label) for e in own] for own in expected]


def test_overlaps_go_into_spans(drugs):
    ner, pairs = (
        IncrementalNER.from_pretrained(drugs),
        [f"{a} and {b}" for a in NAMES["person"] for b in NAMES["city"]],
    )
    ner.learn([Document(f"{pair} left", [Entity(0, len(pair), "pair")]) for pair in pairs], save_to=drugs, **QUICK)
    doc = pipeline(drugs, spans_key="sc")("Ida and Oslo left")
    assert sorted(marked(doc.spans["sc"])) == [("Ida", "person"), ("Ida and Oslo", "pair"), ("Oslo", "city")]
    assert marked(doc.ents) == [(e.text, e.label) for e in ner.predict(doc.text)]
    assert len(doc.spans["sc"].attrs["scores"]) == 3


def test_entities_inside_a_token_are_widened_with_a_warning_and_keep_their_offsets(drugs):
    nlp = pipeline(drugs)
    with pytest.warns(UserWarning, match="widened"):
        doc = nlp(Doc(nlp.vocab, words=["we", "saw", "Ida and Oslo", "left"]))
    group = doc.spans["incremental_ner"]
    assert [span.text for span in doc.ents] == ["Ida and Oslo"]
    assert marked(group) == [("Ida and Oslo", "person"), ("Ida and Oslo", "city")]
    assert group.attrs["offsets"] == [[[7, 10]], [[15, 19]]]


@pytest.mark.parametrize(("overwrite", "label"), [(False, "theirs"), (True, "person")])
def test_an_earlier_components_entities_stand_unless_they_are_overwritten(drugs, overwrite, label):
    nlp = pipeline(drugs, overwrite=overwrite)
    doc = nlp.make_doc("Ida took aspirin")
    doc.ents = [Span(doc, 0, 1, "theirs"), Span(doc, 1, 2, "verb")]
    assert marked(nlp(doc).ents) == [("Ida", label), ("took", "verb"), ("aspirin", "drug")]


@pytest.mark.parametrize("form", ["drugs", "onnx"])
def test_a_saved_pipeline_opens_alone_in_a_process_that_never_imports_this_package(form, request, tmp_path):
    model = request.getfixturevalue(form)
    nlp = pipeline(model, min_score={"person": 1.0})
    for _ in range(2):
        nlp.to_disk(tmp_path / "nlp")
    shutil.rmtree(model)
    code = "import spacy, sys; print([(e.text, e.label_) for e in spacy.load(sys.argv[1])('Ida took aspirin').ents])"
    done = subprocess.run(
        [sys.executable, "-c", code, (tmp_path / "nlp").rename(tmp_path / "moved")], capture_output=True
    )
    assert done.stdout.strip() == b"[('aspirin', 'drug')]", done.stderr
