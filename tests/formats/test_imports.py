"""What is written for an annotation tool, and spans that were rejected."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incremental_ner import Document, Entity, IncrementalNERError, read_documents, write_documents


@pytest.mark.parametrize("to", ["label-studio", "doccano"])
@given(
    st.lists(st.tuples(st.sampled_from(["Ida", "😀", "東京", 'a"b', "x\ny"]), st.booleans()), min_size=1, max_size=6)
)
def test_entities_come_back_from_a_tools_format(tmp_path_factory, to, words):
    text, entities = "", []
    for word, marked in words:
        entities += [Entity(len(text), len(text) + len(word), "name")] * marked
        text += f"{word} "
    path = tmp_path_factory.mktemp("tool") / "out.json"
    assert write_documents([Document(text, entities)] * 2, path, to=to) == {}
    assert [(d.text, d.entities) for d in read_documents(path)] == [(text, Document(text, entities).entities)] * 2


def test_each_tool_gets_its_own_offsets_and_a_warning_of_what_it_cannot_hold(run, tmp_path):
    document = Document("😀 Ida or Oslo", [Entity(2, 5, "person")], id="a", rejected=[Entity(9, 13, "person")])
    write_documents([document], tmp_path / "in.jsonl")
    assert read_documents(tmp_path / "in.jsonl") == [document]
    code, _, err = run("convert", tmp_path / "in.jsonl", tmp_path / "d.jsonl", "--to", "doccano")
    assert code == 0 and "doccano cannot hold rejected spans (1 here)" in err
    assert json.loads((tmp_path / "d.jsonl").read_text())["label"] == [[3, 6, "person"]]
    run("convert", tmp_path / "in.jsonl", tmp_path / "l.json", "--to", "Label Studio")
    (result,) = json.loads((tmp_path / "l.json").read_text())[0]["annotations"][0]["result"]
    assert result["value"] == {"start": 2, "end": 5, "text": "Ida", "labels": ["person"]}
    assert (
        "end its name in .json" in run("convert", tmp_path / "in.jsonl", tmp_path / "l.jsonl", "--to=label-studio")[2]
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"text": "in Oslo", "rejected": [{"start": 3, "end": 7, "label": "loc"}]}'),
        ("a.jsonl", '{"Text": "in Oslo", "entities": [], "Rejected": [[3, 7, "loc"]]}'),
        ("a.csv", 'text;rejected\nin Oslo;"[[3, 7, ""loc""]]"'),
        (
            "a.jsonl",
            '{"text": "in Oslo", "spans": [[3, 7, "loc"]], "answer": "reject", "_view_id": "ner"}',
        ),
    ],
)
def test_rejected_spans_are_read_and_renamed(name, content, tmp_path):
    (tmp_path / name).write_text(content)
    (document,) = read_documents(tmp_path / name, map="loc=city")
    assert (document.entities, document.rejected) == ((), (Entity(3, 7, "city", "Oslo"),))


def test_conll_would_turn_suggestions_into_labels(tmp_path):
    with pytest.raises(IncrementalNERError, match="not labels until"):
        write_documents([Document("Ida", [Entity(0, 3, "person", suggested=True)])], tmp_path / "out.conll")
