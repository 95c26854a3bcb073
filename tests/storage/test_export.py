import shutil

import pytest

from incremental_ner import IncrementalNER, read_history
from tests.tiny import QUICK, UNTIL_IT_FINDS, labelled, toy_documents

TEXTS = [document.text for document in toy_documents(8, seed=5)]


def test_an_export_opens_alone_wherever_it_is_moved_and_learns_on(kind, tmp_path):
    name, backbone, options = kind
    ner = IncrementalNER.from_backbone(shutil.copytree(backbone, tmp_path / "backbone"), method=name, **options)
    for label in ("person", "city"):
        ner.learn(labelled(label, 60), **UNTIL_IT_FINDS)
    ner.export(tmp_path / "out")
    shutil.rmtree(tmp_path / "backbone")
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    assert [path.name for path in tmp_path.iterdir()] == ["moved"]
    opened, expected = IncrementalNER.from_pretrained(moved), list(ner.predict_many(TEXTS))
    assert any(expected) and list(opened.predict_many(TEXTS)) == expected
    if name != "tagger":
        assert (moved / "step-1").exists() == (name == "detector")
        opened.learn(labelled("drug"), epochs=1, save_to=moved, **QUICK)
        assert IncrementalNER.from_pretrained(moved.rename(tmp_path / "again")).labels == ("person", "city", "drug")


def test_an_export_replaces_nothing_and_leaves_no_part(model, run, tmp_path, monkeypatch):
    code, _, err = run("export", model, model)
    assert code == 2 and "exists already" in err and len(read_history(model)["steps"]) == 2

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("shutil.copyfile", full)
    code, _, err = run("export", model, tmp_path / "out")
    assert code == 2 and "No space left" in err
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize(("step", "labels"), [(1, ("person",)), (2, ("person", "city"))])
def test_any_step_can_be_exported(model, run, step, labels, tmp_path):
    assert run("export", model, tmp_path / "out", "--step", step)[0] == 0
    assert IncrementalNER.from_pretrained(tmp_path / "out").labels == labels
