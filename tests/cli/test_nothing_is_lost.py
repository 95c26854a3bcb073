"""Kills, full disks, rivals and changes of mind."""

import json
import resource
import shutil
import struct
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from incremental_ner import Document, IncrementalNER, IncrementalNERError, read_history, rollback
from incremental_ner.core.files import writing_to
from incremental_ner.learning.checkpoints import TimedCheckpoints
from tests.tiny import QUICK, labelled, toy_documents, write_jsonl

TEXTS = [document.text for document in toy_documents(8, seed=4)]
WATCHERS = []
sys.addaudithook(lambda event, arguments: WATCHERS and WATCHERS[0](event, arguments))


def predictions(folder, step=None):
    return list(IncrementalNER.from_pretrained(folder, step=step).predict_many(TEXTS))


def ids(folder, part="steps"):
    return [step["id"] for step in read_history(folder)[part]]


@contextmanager
def moments(folder, *, keep=lambda names: names):
    """Copies of the folder as a kill would leave it, before each change to a file. `keep` says which ones differ."""
    copies = {}

    def watch(event, arguments):
        changes = event in ("os.rename", "os.mkdir", "os.remove", "os.rmdir") or (
            event == "open" and arguments[1] != "r"
        )
        if changes and folder.exists():
            WATCHERS.clear()
            files = sorted((str(p.relative_to(folder)), p.stat().st_size) for p in folder.rglob("*") if p.is_file())
            if (state := str(keep(files))) not in copies:
                copies[state] = shutil.copytree(folder, folder.with_name(f"moment-{len(copies)}"))
            WATCHERS.append(watch)

    WATCHERS.append(watch)
    try:
        yield copies.values()
    finally:
        WATCHERS.clear()


@pytest.fixture
def drugs(tmp_path):
    return write_jsonl(tmp_path / "drugs.jsonl", labelled("drug", 9))


@pytest.mark.parametrize("steps_before", [0, 2])
def test_learn_killed_at_any_moment_keeps_the_earlier_steps_and_resumes(
    run, model, bart, drugs, monkeypatch, steps_before
):
    monkeypatch.setattr(TimedCheckpoints, "least", 0.0)
    folder, earlier = model if steps_before else model.with_name("new"), predictions(model)
    flags = [drugs, "--epochs", 1, "--backbone", bart, "--json"]

    def coarsely(files):
        return [
            (name, size)
            for name, size in files
            if (
                "pending" not in name
                and "optimizer" not in name
                and "rng" not in name
                and not name.startswith(".unfinished")
            )
            or name.endswith(("trainer_state.json", "model.safetensors"))
        ]

    with moments(folder, keep=coarsely) as copies:
        finished = json.loads(run("learn", folder, *flags)[1])
    resumed = []
    for copy in copies:
        if steps_before:
            assert predictions(copy, step=2) == earlier
        code, out, err = run("learn", copy, *flags)
        assert code == 0, err
        assert ids(copy) == ids(folder) and len(ids(copy)) == steps_before + 1
        resumed.append(json.loads(out)["training"]["resumed_from_update"])
    assert len(resumed) > 5 and 1 in resumed and finished["training"]["resumed_from_update"] is None
    assert not (folder / ".unfinished").exists()


@pytest.mark.parametrize(("room", "checkpoint_after"), [(100_000, 0.0), (1_200_000, 0.0), (100_000, 1e9)])
def test_a_full_disk_costs_no_step(run, model, drugs, monkeypatch, room, checkpoint_after):
    monkeypatch.setattr(TimedCheckpoints, "least", checkpoint_after)
    earlier, limits = predictions(model), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        code, _, err = run("learn", model, drugs, "--epochs", 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert code == 2 and "Make room on the disk" in err
    assert predictions(model) == earlier and not (model / ".pending").exists()
    assert run("learn", model, drugs, "--epochs", 1)[0] == 0 and len(ids(model)) == 3


def test_two_runs_never_both_write(run, model, drugs):
    late = IncrementalNER.from_pretrained(model)
    with writing_to(model):
        assert "Another program is writing" in run("learn", model, drugs)[2]
        assert "Another program is writing" in run("rollback", model, 1)[2]
        with pytest.raises(IncrementalNERError, match="Another program is writing"):
            late.learn(labelled("drug"), save_to=model)
    assert run("learn", model, drugs, "--epochs", 1)[0] == 0
    with pytest.raises(IncrementalNERError, match="would be lost"):
        late.learn(labelled("drug"), save_to=model)
    assert len(ids(model)) == 3


def test_a_script_that_saves_as_it_learns_repeats_nothing(bart, tmp_path):
    results = []
    for _ in range(2):
        ner = IncrementalNER.from_backbone(bart)
        results.append([ner.learn(labelled(label, 8), epochs=1, save_to=tmp_path) for label in ("person", "city")])
        assert ner.labels == ("person", "city")
    assert results[0] == results[1]


def test_a_loss_that_is_not_finite_saves_nothing(bart, model, monkeypatch):
    monkeypatch.setattr(TimedCheckpoints, "least", 0.0)
    before = sorted(model.rglob("*"))
    for ner, folder in (
        (IncrementalNER.from_pretrained(model), model),
        (IncrementalNER.from_backbone(bart), model.with_name("new")),
    ):
        with pytest.raises(IncrementalNERError, match="loss is nan"):
            ner.learn(labelled("drug"), learning_rate=1e30, warmup_steps=0, save_to=folder)
    assert sorted(model.rglob("*")) == before
    assert [path.name for path in model.with_name("new").iterdir()] == [".lock"]


def test_rollback_restores_a_step_and_can_be_undone(run, model, drugs):
    first, second, steps = predictions(model, 1), predictions(model), ids(model)
    assert run("rollback", model, 1)[0] == 0
    assert (predictions(model), ids(model, "set_aside")) == (first, steps[1:]) and first != second
    assert predictions(model / "set-aside" / steps[1]) == second and "city" not in (model / "README.md").read_text()
    assert run("learn", model, drugs, "--epochs", 1)[0] == 0
    other = ids(model)[1]
    assert run("rollback", model, steps[1])[0] == 0
    assert (predictions(model), ids(model), ids(model, "set_aside")) == (second, steps, [other])


@pytest.mark.parametrize("forwards", [False, True])
def test_rollback_killed_at_any_moment_loses_no_step(model, forwards):
    steps, last = ids(model), predictions(model)
    if forwards:
        rollback(model, 1)
    with moments(model) as copies:
        rollback(model, steps[1] if forwards else 1)
    assert len(copies) > 5
    for copy in copies:
        assert predictions(copy) in (last, predictions(model, 1))
        rollback(copy, steps[1])
        assert predictions(copy) == last


def test_output_is_whole_or_absent(run, model, tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_text("we saw Ida\n" * 1030)
    predict, seen = IncrementalNER.predict_many, []

    def fail_the_second_time(self, texts, **keywords):
        seen.append((tmp_path / "b.jsonl").exists())
        if len(seen) == 2:
            raise KeyboardInterrupt
        return predict(self, texts, **keywords)

    monkeypatch.setattr(IncrementalNER, "predict_many", fail_the_second_time)
    assert run("predict", model, tmp_path / "a.txt", "--output", tmp_path / "b.jsonl")[0] == 130
    assert seen == [False, False] and sorted(path.name for path in tmp_path.iterdir()) == ["a.txt", "model"]


def test_no_training_text_is_kept_anywhere(kind, tmp_path, monkeypatch):
    name, backbone, options = kind
    monkeypatch.setattr(TimedCheckpoints, "least", 0.0)
    monkeypatch.setattr(tempfile, "tempdir", str(root := tmp_path / "all"))
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", root / "datasets")
    root.mkdir()
    monkeypatch.chdir(root)
    ner, word = IncrementalNER.from_backbone(backbone, method=name, **options), "Zyqwxvkj"
    with moments(root, keep=lambda files: sum(name.endswith("trainer_state.json") for name, _ in files)) as copies:
        for label, folder in (("person", None), ("city", root / "model")):
            documents = [Document(f"{d.text} {word}", d.entities) for d in labelled(label, 12)]
            ner.learn(documents, dev=documents, epochs=1, save_to=folder, **QUICK)
    tokens = ner._method.reader.words.ids(word)
    needles = [word.encode(), *(struct.pack(f"<{len(tokens)}{width}", *tokens) for width in "hiq")]
    needles += [",".join(map(str, tokens)).encode(), b"".join(b"K" + bytes([token % 256]) for token in tokens)]
    files = [path for folder in (root, *copies) for path in folder.rglob("*") if path.is_file()]
    assert any(path.name == ("detector.json" if name == "detector" else "optimizer.pt") for path in files)
    for path in files:
        data = b"".join(path.read_bytes().split()) if path.suffix == ".json" else path.read_bytes()
        assert not any(needle in data for needle in needles), path


def test_a_set_aside_step_is_saved_elsewhere_and_learns_on_only_after_it_is_back(run, model, drugs, tmp_path):
    steps, last = ids(model), predictions(model)
    rollback(model, 1)
    place = model / "set-aside" / steps[1]
    IncrementalNER.from_pretrained(place).save_pretrained(tmp_path / "copy")
    assert (ids(tmp_path / "copy"), predictions(tmp_path / "copy")) == (steps, last)
    assert predictions(place, 1) == predictions(model)
    for command in (["learn", place, drugs], ["rollback", place, 1]):
        code, _, err = run(*command)
        assert code == 2 and f"rollback {model} {steps[1]}" in err
    assert run("rollback", model, steps[1])[0] == 0 and ids(model) == steps


def test_a_step_comes_back_after_an_export_has_moved(t5, tmp_path):
    ner = IncrementalNER.from_backbone(t5, prefix_hidden_size=8)
    ner.learn(labelled("person", 8), epochs=1, **QUICK)
    ner.export(folder := tmp_path / "export")
    step = IncrementalNER.from_pretrained(folder).learn(labelled("city", 8), epochs=1, save_to=folder, **QUICK)
    rollback(folder, 1)
    moved = folder.rename(tmp_path / "moved")
    assert IncrementalNER.from_pretrained(moved / "set-aside" / step["id"]).labels == ("person", "city")
    rollback(moved, step["id"])
    assert IncrementalNER.from_pretrained(moved).labels == ("person", "city")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_to_a_full_disk_is_a_message(model):
    with Path("/dev/full").open("w") as full:
        command = [Path(sys.executable).with_name("incremental-ner"), "history", model, "--json"]
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ended.returncode, ended.stderr) == (2, "Error: The output cannot be used: No space left on device.\n")


@pytest.mark.parametrize("command", ["history", "inspect"])
def test_an_overlong_path_is_a_message(run, command):
    code, _, err = run(command, "x" * 300)
    assert code == 2 and "too long" in err
