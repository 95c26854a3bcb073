"""The papers' rows: their flags, the runner, and the arithmetic of the tables."""

import csv
import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks.papers import grid, run, tables
from benchmarks.papers.rows import RESULTS, ROOT
from benchmarks.papers.settings import PUBLISHED, Setting
from incremental_ner import Document
from incremental_ner.data.tasks import Protocol
from incremental_ner.errors import DataError
from incremental_ner.experiment import parse_settings
from tests.tiny import toy_documents, write_conll

EVERY_RUN = [each for runs in grid.SETS.values() for each in runs]


def record(folder, setting, system, scores, *, seed=1, order=None, finished=True, more=(), **changes):
    """A run whose micro-F1 is `scores`, and whose macro-F1 is 10 points lower."""
    flags = {name: str(value) if isinstance(value, Path) else value for name, value in setting.flags(Path()).items()}
    flags.update(method="pointer", model_name_or_path="org/bart", baseline=None, seed=seed, order=order)
    flags.update(num_train_epochs=2.0, score_on="test", bf16=False, fp16=False)
    results = {
        "finished": finished,
        "steps": [{"micro_f1": f1 / 100, "macro_f1": f1 / 100 - 0.1, **dict(more)} for f1 in scores],
        "average_macro_f1": sum(scores) / len(scores) / 100 - 0.1,
        "forgetting": 0.02 * seed,
        "settings": {**flags, **changes},
        "hardware": {"device": "H100", "processes": 2},
    }
    path = folder / setting.name / system / f"{order}-{seed}" / "results.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(results))


def sheet(folder):
    return {line["system"]: line for line in csv.DictReader(tables.files(folder)["tables.csv"].splitlines())}


def test_every_system_has_flags_that_run_cner_takes(bart, t5, bert, tmp_path):
    backbones = {"pointer": bart, "prefix": t5, "tagger": bert}
    for each in {each.system: each for each in EVERY_RUN}.values():
        tiny = [f"--model_name_or_path={backbones[each.flags['method']]}", f"--output_dir={tmp_path}"]
        settings = parse_settings([*each.command_line(tmp_path), *tiny])
        asked = {name: value for name, value in each.flags.items() if name != "model_name_or_path"}
        assert asked.items() <= settings.flags().items(), each.name
        assert len(Protocol.parse(each.setting.protocol).tasks(settings.preset, each.order)) > 1


def test_a_name_means_one_run_and_each_published_setting_has_its_runs():
    named = {}
    for each in EVERY_RUN:
        assert named.setdefault(each.name, each) == each
    assert set(PUBLISHED) == {each.setting for each in grid.runs_of(["dpi", "gencner"])}
    orders = [(r.setting.name, r.order) for r in grid.SETS["gencner"] if r.system == "gencner"]
    assert orders[5::6] == [("ontonotes5-split-all", 6), ("ontonotes5-filter-filter", 6)]
    assert orders[12:] == [("fewnerd-split-all", order) for order in (1, 2, 3, 4)]
    assert len(grid.runs_of(["conll-10pct", "ablations"])) == 10 + 3 + 4 + 3


def test_a_row_is_the_mean_over_its_seeds_beside_the_published_figure(tmp_path):
    for seed, scores in enumerate([(80, 60), (82, 62), (90, 58)], start=1):
        record(tmp_path, grid.CONLL_10, "ours", scores, seed=seed)
    record(tmp_path, grid.CONLL_10, "ours-joint", (84, 72), baseline="joint")
    record(tmp_path, grid.CONLL_10, "other", (50, 40), method="prefix")
    lines = sheet(tmp_path)
    figures = [lines["ours"][name] for name in ("score", "sd", "gap", "steps", "mean_macro", "forgetting")]
    assert figures == ["72.00", "2.00", "-6.00", "84.00, 60.00", "62.00", "4.00"]
    facts = [lines["ours"][name] for name in ("backbone", "epochs", "seeds", "hardware")]
    assert facts == ["bart", "2", "1, 2, 3", "2 × H100, float32"]
    assert lines["other"]["gap"] == lines["other"]["sd"] == lines["ours-joint"]["gap"] == ""
    assert lines["DPI, as published"]["score"] == "58.36"
    picture = ElementTree.fromstring(tables.files(tmp_path)["conll2003-fg1-pg1-10pct.svg"])
    assert "155.0,43.6 385.0,94.0" in [line.get("points") for line in picture]  # 220 - 210 * 0.84, and 0.6.


def test_split_scores_the_last_step_and_takes_the_gap_in_the_same_order(tmp_path):
    record(tmp_path, grid.SPLIT, "ours", (99, 90), order="1")
    record(tmp_path, grid.SPLIT, "ours", (99, 50), order="2")
    record(tmp_path, grid.SPLIT, "bound", (99, 93), order="1", baseline="joint")
    record(tmp_path, Setting("fewnerd", "split-all"), "groups", (99, 90), more={"grouped_macro_f1": 0.61})
    lines = sheet(tmp_path)
    assert [lines["ours"][name] for name in ("score", "gap", "orders")] == ["60.00", "-3.00", "1, 2"]
    assert lines["groups"]["score"] == "61.00"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_train_epochs": 3}, "--num_train_epochs 3, but .* has 2.0, so they cannot be averaged"),
        ({"score_on": "dev"}, "--score_on dev, but its table needs test"),
        ({"max_predict_samples": 50}, "--max_predict_samples 50"),
        ({"train_fraction": 1.0}, "--train_fraction 1.0, but its table needs 0.1"),
        ({"finished": False}, "has not finished"),
    ],
)
def test_a_run_that_does_not_belong_in_its_row_is_refused(changes, message, tmp_path):
    record(tmp_path, grid.CONLL_10, "ours", (80, 60))
    record(tmp_path, grid.CONLL_10, "ours", (80, 60), seed=2, **changes)
    with pytest.raises(DataError, match=message):
        tables.files(tmp_path)


def test_the_docs_show_the_recorded_runs():
    written = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "docs/tables").iterdir()}
    assert written == tables.files(RESULTS), "Run python -m benchmarks.papers.tables."


def test_a_set_goes_on_past_a_missing_corpus_and_skips_what_has_finished(bert, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    folder, names = Path("corpora/conll2003"), {"city": "LOC", "drug": "MISC", "person": "PER"}
    folder.mkdir(parents=True)
    documents = [
        Document(d.text, [replace(e, label=names[e.label] if n % 4 else "ORG") for e in d.entities])
        for n, d in enumerate(toy_documents(24))
    ]
    for split in ("train", "dev", "test"):
        write_conll(folder / f"{split}.txt", documents)
    (folder / "slices-fg2-pg1.json").write_text(json.dumps([list(range(n, n + 8)) for n in (0, 8, 16)]))
    flags = {"model_name_or_path": bert, "max_steps": 2, "bf16": False}
    runs = [grid.Run(setting, "tiny", flags, None, 1) for setting in (Setting("i2b2", "fg-8-pg-2"), grid.CONLL_FG2)]
    monkeypatch.setitem(grid.SETS, "conll", runs)

    assert run.main(["conll", "--results", "results"]) == 1
    assert "there is no folder corpora/i2b2" in capsys.readouterr().err
    assert len(sheet(Path("results"))["tiny"]["steps"].split(",")) == 3
    assert "| `conll` | 1 of 2 |" in tables.files(Path("results"))["README.md"]

    monkeypatch.setattr(run, "launch", lambda *_: pytest.fail("A finished run was launched again."))
    assert run.main(["conll", "--results", "results", "--only", "conll*"]) == 0
    assert capsys.readouterr().out == "[1/1] conll2003-fg2-pg1/tiny/seed-1: finished\n"
