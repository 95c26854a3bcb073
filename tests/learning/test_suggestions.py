import json
import re
import weakref
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incremental_ner import Document, Entity, IncrementalNER, IncrementalNERError, read_documents
from incremental_ner.learning import suggestions
from incremental_ner.text.names import NameList
from tests.tiny import QUICK, labelled, toy_documents


@pytest.fixture(scope="module")
def ner(classifier):
    return IncrementalNER.from_backbone(classifier)


def scored(monkeypatch, scores):
    """The model finds each text's first word, with the score that is given for that word."""

    def predict(_, texts, **__):
        return [[Entity(0, len(word), "city", word, scores[word])] for word in (text.split()[0] for text in texts)]

    monkeypatch.setattr(suggestions, "predict_texts", predict)


def test_likely_doubts_come_first_and_neither_a_text_nor_a_mention_is_asked_twice(ner, monkeypatch):
    scored(monkeypatch, {"Oslo": 0.5, "Lima": 0.7, "Rome": 0.999, "Bern": 0.1})
    long = "was where the parcel with 12 boxes went missing last week"
    texts = ["Rome is sure", f"Oslo {long}", f"Lima {long.replace('12', '7')}!", "Lima or not", "Oslo again", "Bern hm"]
    chosen = ner.suggest(texts, label="city", count=3)
    assert [document.text.split()[0] for document in chosen] == ["Lima", "Oslo", "Rome"]  # Worth .74, .66 and .5.
    assert not {texts[1], texts[2]} <= {document.text for document in ner.suggest(texts, label="city")}


def test_it_holds_few_texts_however_many_it_reads(ner, monkeypatch):
    scored(monkeypatch, {"Oslo": 0.999, "Lima": 0.5})
    monkeypatch.setattr("incremental_ner.inference.CHUNK_TEXTS", 20)
    alive, most, made = weakref.WeakSet(), [], suggestions._candidate
    monkeypatch.setattr(suggestions, "_candidate", lambda *given: alive.add(one := made(*given)) or one)

    def texts():
        for number in range(1000):
            most.append(len(alive))
            yield f"{'Lima' if number == 500 else 'Oslo'} a{number} b{number} c{number}"

    assert ner.suggest(texts(), label="city", count=2)[0].id == "500"
    assert 0 < max(most) <= 8 * 2 + 20


def test_a_detector_suggests_its_near_misses(classifier):
    ner = IncrementalNER.from_backbone(classifier)
    ner.learn(labelled("drug", 30), epochs=3, **QUICK)
    chosen = ner.suggest([document.text for document in toy_documents(60, seed=3)], label="drug", count=60)
    guesses = [entity for document in chosen for entity in document.entities]
    assert min(entity.score for entity in guesses) < 0.5 and {entity.label for entity in guesses} == {"drug"}


def test_names_start_a_type_and_its_suggestions_are_no_labels_until_they_are_answered(ner, classifier):
    texts = ["we took Folic  acid", "an acid test", "aspirins", "Ida took aspirin"]
    with pytest.raises(IncrementalNERError, match="--names"):
        ner.suggest(texts, label="drug")
    chosen = ner.suggest(texts, label="drug", names=["folic acid", "folic", " aspirin", ""])
    assert sorted(entity.text for document in chosen for entity in document.entities) == ["Folic  acid", "aspirin"]
    for call in (ner.learn, ner.evaluate):
        with pytest.raises(IncrementalNERError, match="not labels until"):
            call(chosen)
    answered = [replace(d, entities=[Entity(e.start, e.end, "drug") for e in d.entities]) for d in chosen]
    assert IncrementalNER.from_backbone(classifier).learn(answered, epochs=1)["labels"] == ["drug"]


@given(st.lists(st.sampled_from(["a", "b", "c"]), max_size=12))
def test_names_are_found_as_the_longest_from_the_left(words):
    text = " ".join(words)
    expected = [match.span() for match in re.finditer("a b c|a b|b c a|c", text)]
    assert list(NameList(["A b", "c", "a b c", "b c a"]).found_in(text)) == expected


@pytest.mark.parametrize(("to", "name"), [("jsonl", "s.jsonl"), ("doccano", "s.jsonl"), ("label-studio", "s.json")])
def test_the_command_keeps_a_records_fields_and_learn_refuses_its_file(classifier, run, to, name, tmp_path):
    records = [{"id": 7, "text": "we saw Oslo", "shop": "north", "label": [[0, 2, "x"]]}, {"text": "we left"}]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert (
        run("suggest", classifier, tmp_path / "in.jsonl", "--label=city", "--output", tmp_path / name, "--to", to)[0]
        == 0
    )
    written = json.loads((tmp_path / name).read_text())
    assert (written[0]["data"] if to == "label-studio" else written)["shop"] == "north"
    code, _, err = run("learn", tmp_path / "model", tmp_path / name, "--backbone", classifier)
    assert code == 2 and ("nobody annotated" if to == "label-studio" else "not labels until") in err
    if to == "doccano":  # Its export keeps the other fields, and adds an id.
        (tmp_path / name).write_text(json.dumps({**written, "id": 1, "Comments": []}))
        assert read_documents(tmp_path / name) == [Document("we saw Oslo", [Entity(7, 11, "city")], id="1")]
