"""More data for a type that the model knows."""

import json

import pytest

from incremental_ner import Document, Entity, IncrementalNER, IncrementalNERError, read_documents
from incremental_ner.cli.step_result import show_step
from incremental_ner.learning.corrections import completed, corrections
from tests.tiny import QUICK, write_jsonl

TEXT = "we saw Ida in Oslo with Omar then Rome"
IDA, OSLO, OMAR, ROME = (
    Entity(7, 10, "person"),
    Entity(14, 18, "city"),
    Entity(24, 28, "person"),
    Entity(34, 38, "city"),
)


def found(ner, text=TEXT):
    return [entity.text for entity in ner.predict(text)]


@pytest.fixture(params=["detector", "tagger"])
def ner(request, classifier):
    return IncrementalNER.from_backbone(classifier, method=request.param, dtype="float32")


def test_a_file_with_one_known_type_is_complete_for_it(ner):
    assert ner.learn([Document(TEXT, [OSLO])], **QUICK)["corrections"] == {"made": 1, "right": 1}
    assert found(ner) == ["Ida", "Oslo", "Omar"]


def test_with_no_labels_it_is_only_examples(ner):
    assert ner.learn([Document(TEXT, [OSLO])], labels=[], **QUICK)["corrections"] == {"made": 0, "right": 0}
    assert found(ner) == ["Ida", "Oslo", "Omar", "Rome"]


def test_a_rejected_span_goes_and_the_unmarked_ones_stay(ner):
    result = ner.learn([Document(TEXT, annotated_labels=[], rejected=[ROME])], **QUICK)
    assert (result["labels"], result["corrections"]) == (["city"], {"made": 1, "right": 1})
    assert found(ner) == ["Ida", "Oslo", "Omar"]


def test_several_known_types_need_labels_only_where_a_find_is_unmarked(classifier):
    ner = IncrementalNER.from_backbone(classifier)
    with pytest.raises(IncrementalNERError, match=r"finds 'Rome' as city in document 0.*--labels city,person"):
        ner.learn([Document(TEXT, [IDA, OSLO, OMAR])])
    assert ner.learn([Document(TEXT, [IDA, OSLO, OMAR, ROME])], **QUICK)["corrections"]["made"] == 0
    ner.learn([Document(TEXT, [IDA, OSLO])], labels=["city", "person"], **QUICK)
    assert found(ner) == ["Ida", "Oslo"]


@pytest.mark.parametrize("name", ["false.jsonl", "false.txt"])
def test_false_finds_alone_are_valid_with_labels(classifier, run, name, tmp_path):
    text, data = "we saw Ida in Rome", tmp_path / name
    write_jsonl(data, [Document(text)]) if name.endswith("jsonl") else data.write_text(text)
    words = ["learn", tmp_path / "model", data, "--backbone", classifier]
    code, _, err = run(*words)
    assert code == 2 and "false finds" in err and "--labels" in err
    code, out, _ = run(*words, "--labels", "city")
    assert code == 0 and "1 of 1 corrections now come out right" in out
    assert found(IncrementalNER.from_pretrained(tmp_path / "model"), text) == ["Ida"]
    assert json.loads(run("history", tmp_path / "model", "--json")[1])["steps"][1]["training"]["train_documents"] == 1


def test_a_new_type_can_start_from_answers_alone(classifier):
    ner, text = IncrementalNER.from_backbone(classifier), "we took aspirin and insulin"
    yes = Document("Ida took aspirin", [Entity(9, 16, "drug")], annotated_labels=[])
    no = Document(text, annotated_labels=[], rejected=[Entity(20, 27, "drug")])
    ner.learn([yes, no], **QUICK)
    assert found(ner, yes.text) == ["Ida", "aspirin"] and "insulin" not in found(ner, text)


def test_each_kind_of_correction_counts_once_and_holds_only_when_it_is_mended():
    document = Document(TEXT, [Entity(7, 18, "city"), OMAR], annotated_labels=["city"], rejected=[IDA])
    edges, miss, rejected, unmarked = corrections([document], [[IDA, OSLO, ROME]], ["city", "person"])
    assert [c.entity.start for c in (edges, miss, rejected, unmarked)] == [7, 24, 7, 34]
    wider = Entity(29, 38, "city")
    assert [c.holds_in([IDA, OSLO, wider]) for c in (edges, miss, rejected, unmarked)] == [False] * 4
    assert [c.holds_in(document.entities) for c in (edges, miss, rejected, unmarked)] == [True] * 4


def test_for_a_teacher_the_other_finds_of_a_rejected_type_are_filled_in():
    whole = completed(Document(TEXT, annotated_labels=[], rejected=[ROME]), [IDA, OSLO, ROME])
    assert ([entity.text for entity in whole.entities], whole.annotated_labels) == (["Oslo"], {"city"})


def test_a_span_cannot_be_both_marked_and_rejected():
    with pytest.raises(IncrementalNERError, match="both marked and rejected"):
        Document(TEXT, [ROME], rejected=[ROME])


def test_a_correction_that_fails_is_shown_but_not_stored(classifier, capsys, tmp_path):
    data = write_jsonl(tmp_path / "one.jsonl", [Document("we saw Ida in Oslo", [Entity(7, 10, "city"), OSLO])])
    ner = IncrementalNER.from_backbone(classifier)
    result = ner.learn(read_documents(data), learning_rate=1e-9, save_to=tmp_path / "model")
    (failure,) = result["failed"]
    assert [(e["text"], e["label"]) for e in (*failure["marked"], *failure["entities"])] == [
        ("Ida", "city"),
        ("Ida", "person"),
    ]
    assert "Ida" not in (tmp_path / "model/incremental_ner.json").read_text()
    show_step(result, json=False)
    out = capsys.readouterr().out
    assert "Found:  we saw [Ida person] in Oslo" in out and "--labels city,person" in out
