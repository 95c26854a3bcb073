"""One text that a tool gives several times, and folders."""

import json
from pathlib import Path

import datasets
import pytest

from incremental_ner import IncrementalNERError, inspect_documents, read_documents

TEXT = "Ida Berg saw Oslo"
IDA, BERG, OSLO = [0, 8, "PER"], [4, 8, "LOC"], [13, 17, "LOC"]


def save(path, *records):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def found(path, **options):
    return [[[e.start, e.end, e.label] for e in d.entities] for d in read_documents(path, **options)]


@pytest.mark.parametrize(
    ("members", "entities", "conflicts"),
    [
        ([[], [IDA, OSLO], []], [IDA, OSLO], 0),
        ([[IDA], [OSLO]], [IDA, OSLO], 0),
        ([[IDA, OSLO], [BERG]], [BERG, OSLO], 1),
        ([[IDA], [IDA], [BERG]], [IDA], 1),
        ([[IDA, BERG], [IDA]], [IDA, BERG], 0),
    ],
)
def test_doccanos_members_are_joined(tmp_path, members, entities, conflicts):
    for number, spans in enumerate(members):
        save(
            tmp_path / f"{number}.jsonl", {"id": 1, "text": TEXT, "label": spans}, {"id": 2, "text": TEXT, "label": []}
        )
    assert found(tmp_path) == [entities, []]
    assert inspect_documents(tmp_path)["skipped"].get("conflicting entities", 0) == conflicts


def test_learn_joins_files_that_are_given_one_by_one(run, bert, tmp_path):
    files = [save(tmp_path / f"{n}.jsonl", {"id": 1, "text": TEXT, "label": s}) for n, s in enumerate([[], [IDA]])]
    code, _, err = run("learn", tmp_path / "m", *files, "--backbone", bert, "--epochs", 1, "--map", "PER=person")
    assert code == 0 and "Documents: 1. Entities: person (1)" in err


def test_prodigys_passes_are_joined_and_what_it_rejects_is_no_entity(tmp_path):
    def task(*spans, answer="accept", **fields):
        marked = [dict(zip(["start", "end", "label", "answer"], span, strict=False)) for span in spans]
        return {"text": TEXT, "_input_hash": 4, "spans": marked, "answer": answer, **fields}

    assert found(save(tmp_path / "a.jsonl", task(IDA), task([*OSLO, "accept"], [*BERG, "reject"]))) == [[IDA, OSLO]]
    assert found(save(tmp_path / "a.jsonl", task(IDA, OSLO), task(OSLO, answer="reject", _view_id="ner"))) == [[IDA]]
    review = task(BERG, versions=[task(IDA)])
    assert found(save(tmp_path / "a.jsonl", task(IDA), review, task(IDA))) == [[BERG]]
    assert found(save(tmp_path / "a.jsonl", task(IDA), task(OSLO, _input_hash=5))) == [[IDA], [OSLO]]


def test_label_studios_csv_has_a_row_an_annotation(tmp_path):
    spans = json.dumps([{"start": 0, "end": 8, "text": "Ida Berg", "labels": ["PER"]}]).replace('"', '""')
    rows = [f'1,1,"{spans}",{TEXT},2024-02', f"2,1,,{TEXT},2024-01", "3,2,,Nothing here,2024-01", ",3,,Not opened,"]
    (tmp_path / "a.csv").write_text("\n".join(["annotation_id,id,label,text,updated_at", *rows]))
    assert found(tmp_path / "a.csv") == [[IDA], []]


def test_equal_sentences_of_conll_and_of_our_own_files_stay_apart(tmp_path):
    (tmp_path / "a.conll").write_text("Ida B-PER\n\nIda O\n")
    save(tmp_path / "b.jsonl", *[{"id": 1, "text": TEXT, "entities": []}] * 2)
    assert found(tmp_path) == [[[0, 3, "PER"]], [], [], []]


def test_a_folder_loses_no_file(tmp_path):
    record = {"text": TEXT, "label": [IDA]}
    for name in ("data/license_plates.jsonl", "data/readme_examples.jsonl", "elsewhere/a.jsonl"):
        save(tmp_path / name, record)
    (tmp_path / "data/LICENSE.txt").write_text("Anybody may use these.")
    (tmp_path / "data/eng.train").write_text("Ida B-PER\n")
    for name, target in {"link": "elsewhere", "same": "elsewhere", "circle": "data"}.items():
        (tmp_path / "data" / name).symlink_to(tmp_path / target)
    assert len(found(tmp_path / "data")) == 4
    (tmp_path / "data/broken").symlink_to(tmp_path / "nowhere")
    with pytest.raises(IncrementalNERError, match="nowhere cannot be read"):
        found(tmp_path / "data")


def test_a_folder_that_cannot_be_read_is_named(tmp_path, monkeypatch):
    def listing(path):
        if path.name == "secret":
            raise PermissionError(13, "Permission denied", str(path))
        return real(path)

    save(tmp_path / "secret/a.jsonl", {"text": TEXT})
    real = Path.iterdir
    monkeypatch.setattr(Path, "iterdir", listing)
    with pytest.raises(IncrementalNERError, match="secret cannot be read: Permission denied"):
        found(tmp_path)


def test_a_saved_dataset_is_read_without_its_caches_and_one_split_at_a_time(tmp_path):
    rows = datasets.Dataset.from_dict({"tokens": [["Ida"]], "ner_tags": [[1]]})
    rows = rows.cast_column("ner_tags", datasets.List(datasets.ClassLabel(names=["O", "B-PER"])))
    datasets.DatasetDict(train=rows, test=rows).save_to_disk(tmp_path)
    datasets.load_from_disk(tmp_path / "train").map(lambda row: row)
    with pytest.raises(IncrementalNERError, match=r"holds the splits \['test', 'train'\]") as refusal:
        found(tmp_path)
    assert found(str(refusal.value).rpartition("such as ")[2][:-1]) == [[[0, 3, "PER"]]]
    assert found(tmp_path / "train", tag_names=["O", "B-x"]) == [[[0, 3, "x"]]]
