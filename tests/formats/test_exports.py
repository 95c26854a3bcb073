"""The exports of annotation tools, and what `convert` makes of them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incremental_ner import Document, Entity, IncrementalNERError, inspect_documents, read_documents, write_documents
from incremental_ner.formats.offsets import short_line_ends, utf16_units

TRUCKS = "🚚🚚 Zentra ships today"
ZENTRA = (Entity(3, 9, "firm", "Zentra"),)


@pytest.fixture
def saved(tmp_path):
    def save(*records, name="a.jsonl"):
        lines = json.dumps(records, indent=1) if name.endswith(".json") else "\n".join(map(json.dumps, records))
        (tmp_path / name).write_text(lines)
        return tmp_path / name

    return save


def span(start, end, text, label="firm"):
    return {"type": "labels", "value": {"start": start, "end": end, "text": text, "labels": [label]}}


def task(*annotations, data=None, **fields):
    notes = [note if isinstance(note, dict) else {"result": note} for note in annotations]
    return {"id": 7, "data": data or {"text": TRUCKS}, "annotations": notes, **fields}


@pytest.mark.parametrize(
    ("format", "record"),
    [
        ("jsonl", {"text": TRUCKS, "entities": [{"start": 3, "end": 9, "label": "firm"}]}),
        ("jsonl", {"Text": TRUCKS, "Entities": [{"start": 2, "end": 10, "label": "firm"}]}),
        ("doccano", {"text": TRUCKS, "label": [[5, 11, "firm"]], "Comments": []}),
        ("doccano", {"data": TRUCKS, "labels": [[5, 12, "firm"]]}),
        ("doccano", {"text": TRUCKS, "label": [[3, 9, "firm"]]}),
        ("doccano", {"text": TRUCKS, "entities": [{"start_offset": 5, "end_offset": 11, "label": "firm"}]}),
        ("prodigy", {"text": TRUCKS, "spans": [{"start": 3, "end": 9, "label": "firm"}], "answer": "accept"}),
        ("label-studio", task([span(3, 9, "Zentra")])),
        ("label-studio", task([span(5, 11, "Zentra")])),
        ("label-studio", task([{"value": {"start": 3, "end": 9, "taxonomy": [["firm"]]}}])),
        ("label-studio", {"result": [span(3, 9, "Zentra")], "task": {"data": {"text": TRUCKS}}}),
        ("jsonl", {"text": TRUCKS, "ents": [{"start": 3, "end": 9, "label": "firm"}], "tokens": [{"id": 0}]}),
        ("jsonl", {"tokens": TRUCKS.split(), "tags": ["O", "B-firm", "O", "O"]}),
        ("doccano", [TRUCKS, {"entities": [[3, 9, "firm"]]}]),
        ("label-studio", task([span(3, 10, "Zentra ")])),
        ("label-studio", task([span(3, 9, "Zentra")], data={"title": "A note on trucks", "body": TRUCKS})),
        ("label-studio", {"id": 7, "text": TRUCKS, "annotation_id": 1, "ner": [span(3, 9, "Zentra")["value"]]}),
    ],
)
def test_each_tool_gives_code_points(saved, format, record):
    path = saved(record, name="a.json" if format == "label-studio" else "a.jsonl")
    (document,) = read_documents(path)
    assert (document.text, document.entities, inspect_documents(path)["format"]) == (TRUCKS, ZENTRA, format)


def test_our_own_offsets_are_never_taken_for_utf16(saved):
    path = saved({"text": TRUCKS, "entities": [{"start": 5, "end": 11, "label": "firm"}]})
    assert read_documents(path)[0].entities[0].text == "ntra s"


@given(st.text("a🚚\r\n", max_size=12))
def test_other_countings_agree_with_encoding_the_text(text):
    for point in range(len(text) + 1):
        assert utf16_units(text)(len(text[:point].encode("utf-16-le")) // 2) == point
        if text[max(point - 1, 0) : point + 1] != "\r\n":
            assert short_line_ends(text)(len(text[:point].replace("\r\n", "\n"))) == point


def test_only_submitted_annotations_are_examples(saved):
    wrong, right = [span(10, 15, "ships")], [span(3, 9, "Zentra"), {"value": {"choices": ["good"]}}]
    path = saved(
        task({"result": [], "was_cancelled": True}),
        task(predictions=[{"result": wrong}]),
        task([]),
        task({"result": right, "updated_at": "2024-02-01"}, {"result": wrong, "updated_at": "2024-01-01"}),
        task({"result": right[:1], "ground_truth": True}, {"result": wrong, "updated_at": "2025-01-01"}),
        name="a.json",
    )
    assert [document.entities for document in read_documents(path)] == [(), ZENTRA, ZENTRA]
    assert inspect_documents(path)["skipped"] == {
        "cancelled annotations": 1,
        "tasks that nobody annotated": 1,
        "predictions": 1,
        "other annotations of the same task": 2,
        "results that are not spans": 1,
    }


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (task([span(0, 3, "Ida")], data={"a": "Omar", "b": "Lena"}), r"fit none of \['a', 'b'\]"),
        (task([span(0, 3, "Ida")], data={"a": "Ida left", "b": "Ida came"}), "fit each of"),
        (task([], data={"a": "Omar", "b": "Lena"}), "--text-field"),
        (task([span(0, 3, "Ida")], data={"text": "/data/upload/7/note.txt"}), "task 7: it holds the path"),
        (task([], data={"text": "https://example.org/note.txt"}), "task 7: it holds the path"),
        (task([span(3, 9, "Other")]), "record 1: task 7: .*quotes 'Other'"),
        (task({"result": [3]}), "task 7 is not as Label Studio writes"),
    ],
)
def test_a_task_that_cannot_be_read_is_named(saved, record, message):
    with pytest.raises(IncrementalNERError, match=message):
        read_documents(saved(record, name="a.json"))


def test_the_text_field_can_be_named_or_follows_the_earlier_tasks(saved):
    data = {"title": "Trucks", "body": TRUCKS}
    assert read_documents(saved(task([], data=data), name="a.json"), text_field="body")[0].text == TRUCKS
    both = saved(task([span(3, 9, "Zentra")], data=data), task([], data=data), name="a.json")
    assert [document.text for document in read_documents(both)] == [TRUCKS, TRUCKS]


def test_prodigy_counts_what_was_not_accepted(saved):
    path = saved(*({"text": answer, "answer": answer} for answer in ("accept", "reject", "ignore", "ignore")))
    assert read_documents(path) == [Document("accept", id="0")]
    assert inspect_documents(path)["skipped"] == {"answered reject": 1, "answered ignore": 2}


@pytest.mark.parametrize(("red", "wine"), [("5 8", "13 17"), ("4 7", "12 16")])
def test_brat_with_either_count_of_a_line_end(tmp_path, red, wine):
    (tmp_path / "a.txt").write_bytes(b"Ida\r\nred dry wine")
    (tmp_path / "a.ann").write_text(
        f"T1\tperson 0 3\tIda\nT2\tfood {red};{wine}\tred wine\nR1\tLikes Arg1:T1 Arg2:T2\n"
    )
    (tmp_path / "b.txt").write_text("Not annotated.")
    entities = [Entity(0, 3, "person"), Entity(5, 17, "food", fragments=((5, 8), (13, 17)))]
    for path in (tmp_path, tmp_path / "a.ann", tmp_path / "a.txt"):
        assert read_documents(path) == [Document("Ida\r\nred dry wine", entities, id="a")]
    assert inspect_documents(tmp_path)["skipped"] == {"relations, events and notes": 1, "texts without an .ann file": 1}


@pytest.mark.parametrize(("line", "cause"), [("T2\tx 4 8\tOslo", "quotes 'Oslo'"), ("T2\tx 4", "not a brat")])
def test_a_bad_brat_line_is_named(tmp_path, line, cause):
    (tmp_path / "a.ann").write_text(f"T1\tx 0 3\tIda\n{line}\n")
    with pytest.raises(IncrementalNERError, match=r"a\.txt is missing"):
        read_documents(tmp_path)
    (tmp_path / "a.txt").write_text("Ida left")
    with pytest.raises(IncrementalNERError, match=rf"a\.ann, line 2: .*{cause}"):
        read_documents(tmp_path)


def test_conll_says_what_it_cannot_hold(tmp_path):
    entities = [
        Entity(0, 11, "team"),
        Entity(0, 4, "city"),
        Entity(16, 19, "size"),
        Entity(0, 21, "x", fragments=((0, 4), (19, 21))),
    ]
    lost = write_documents([Document("Oslo United won 250ml.", entities), Document(" ")], tmp_path / "a.conll")
    assert lost == {"discontinuous entities": 1, "nested or overlapping entities": 1, "documents without a word": 1}
    assert (tmp_path / "a.conll").read_text() == "Oslo\tB-team\nUnited\tI-team\nwon\tO\n250\tB-size\nml\tO\n.\tO\n\n"


@given(st.text(st.characters(), min_size=1).filter(str.strip))
def test_json_lines_give_back_any_text(tmp_path_factory, text):
    path, documents = (
        tmp_path_factory.getbasetemp() / "any.jsonl",
        [Document(text, [Entity(0, len(text), "x")], id="0")],
    )
    write_documents(documents, path)
    assert json.dumps([d.to_dict() for d in read_documents(path)]) == json.dumps([documents[0].to_dict()])


def test_a_binary_task_is_complete_for_no_type(saved):
    binary = saved({"text": TRUCKS, "spans": [{"start": 3, "end": 9, "label": "firm"}], "_view_id": "ner"})
    assert read_documents(binary) == [Document(TRUCKS, ZENTRA, (), "0")]


def test_doccano_may_count_a_line_end_as_one(saved):
    assert read_documents(saved({"text": "a\r\nb\r\nto Oslo", "label": [[7, 11, "x"]]}))[0].entities[0].text == "Oslo"


def test_label_studios_conll_may_have_spaces_in_its_types(tmp_path):
    (tmp_path / "a.conll").write_text("-DOCSTART- -X- O\nIda -X- _ B-First Name\nleft -X- _ O\n")
    assert read_documents(tmp_path / "a.conll")[0].entities == (Entity(0, 3, "First Name", "Ida"),)
