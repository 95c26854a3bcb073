"""The papers' rows: their flags, the runner, and the arithmetic of the tables."""

import csv
import json
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock
from xml.etree import ElementTree

import pytest

from benchmarks.papers import grid, run, tables
from benchmarks.papers.rows import RESULTS, ROOT
from benchmarks.papers.settings import PUBLISHED, Setting
from incremental_ner import Document
from incremental_ner.core import DataError
from incremental_ner.experiment import parse_settings
from incremental_ner.experiment.protocols.tasks import Protocol
from tests.tiny import toy_documents, write_conll

TENTH = "conll2003-fg1-pg1-10pct"
EVERY_RUN = [each for runs in grid.SETS.values() for each in runs]


def record(folder, name, scores, *, place=None, whole=(), more=(), **changes):
    """The run `name`, with `scores` as its micro-F1 and a macro-F1 that is 10 points lower."""
    each = next(each for each in EVERY_RUN if each.name == name)
    flags = {"recipe": "default", "baseline": None, "slices": None, "score_on": "test", "num_train_epochs": 2.0}
    more = {"test_documents": 1200, "per_label": {"a": {"support": 1000}, "b": {"support": 5}}, **dict(more)}
    results = {
        "finished": True,
        "total_steps": len(scores),
        "steps": [{"micro_f1": f1 / 100, "macro_f1": f1 / 100 - 0.1, **more} for f1 in scores],
        "average_macro_f1": sum(scores) / len(scores) / 100 - 0.1,
        "forgetting": 0.02 * each.seed,
        "settings": {**flags, "bf16": False, "fp16": False, **each.all_flags(Path("corpora")), **changes},
        "data_fingerprint": f"order {each.order}",
        "backbone_revision": "abc",
        "hardware": {"device": "H100", "processes": 2},
        **dict(whole),
    }
    (folder / (place or name)).mkdir(parents=True)
    (folder / (place or name) / "results.json").write_text(json.dumps(results, default=str))


def sheet(folder):
    lines = csv.DictReader(tables.files(folder)["tables.csv"].splitlines())
    return {f"{line['setting']}/{line['system']}": line for line in lines}


def test_every_system_has_flags_that_run_cner_takes(bart, t5, bert, tmp_path):
    backbones = {"pointer": bart, "prefix": t5, "tagger": bert, "detector": bert}
    for each in {each.system: each for each in EVERY_RUN}.values():
        tiny = [f"--model_name_or_path={backbones[each.flags['method']]}", f"--output_dir={tmp_path}"]
        settings = parse_settings([*each.command_line(tmp_path), *tiny])
        asked = {name: value for name, value in each.flags.items() if name != "model_name_or_path"}
        assert asked.items() <= settings.flags().items(), each.name
        tasks = Protocol.parse(each.setting.protocol).tasks(settings.preset, settings.experiment.order)
        assert (len(tasks) == 1) == each.system.endswith("at-once")


def test_a_name_means_one_run_and_each_published_setting_has_its_runs():
    named = {}
    for each in EVERY_RUN:
        assert named.setdefault(each.name, each) == each
    assert set(PUBLISHED) == {each.setting for each in grid.runs_of(["dpi", "gencner", "ontonotes-detector"])}
    orders = [(r.setting.name, r.order) for r in grid.SETS["gencner"] if r.system == "gencner"]
    assert orders[5::6] == [("ontonotes5-split-all", 6), ("ontonotes5-filter-filter", 6)]
    assert orders[12:] == [("fewnerd-split-all", order) for order in (1, 2, 3, 4)]
    assert len(grid.runs_of(["dpi-ablations", "conll-detector", "dpi-ablations"])) == 15 + 9


def test_a_row_is_the_mean_over_its_seeds_beside_the_published_figure(tmp_path):
    for seed, scores in enumerate([(80, 60), (82, 62), (90, 58)], start=1):
        record(tmp_path, f"{TENTH}/detector/seed-{seed}", scores)
    lines = sheet(tmp_path)
    names = ("score", "sd", "gap", "steps", "mean_macro", "forgetting")
    assert [lines[f"{TENTH}/detector"][n] for n in names] == ["72.00", "2.00", "", "84.00, 60.00", "62.00", "4.00"]
    names = ("backbone", "epochs", "seeds", "hardware")
    assert [lines[f"{TENTH}/detector"][n] for n in names] == ["bert-base-cased", "2", "1, 2, 3", "2 × H100, float32"]
    assert lines[f"{TENTH}/DPI, as published"]["score"] == "58.36"
    picture = ElementTree.fromstring(tables.files(tmp_path)[f"{TENTH}.svg"])
    assert "155.0,43.6 385.0,94.0" in [line.get("points") for line in picture]  # 220 - 210 * 0.84, and 0.6.


def test_split_scores_the_last_step_and_takes_the_gap_to_its_own_bound_in_the_same_order(tmp_path):
    for name, last in {"gencner/order-1": 90, "gencner/order-2": 50, "gencner-joint/order-1": 93}.items():
        record(tmp_path, f"ontonotes5-split-all/{name}-seed-1", (99, last))
    record(tmp_path, "ontonotes5-split-all/addner/order-1-seed-1", (99, 80))
    record(tmp_path, "ontonotes5-split-all/extendner-joint/order-1-seed-1", (99, 85))
    record(tmp_path, "fewnerd-split-all/gencner/order-1-seed-1", (99, 90), more={"grouped_macro_f1": 0.61})
    lines = sheet(tmp_path)
    ours = lines["ontonotes5-split-all/gencner"]
    assert (ours["score"], ours["gap"], ours["orders"]) == ("60.00", "-3.00", "1, 2")
    assert lines["ontonotes5-split-all/addner"]["gap"] == lines["ontonotes5-split-all/gencner-joint"]["gap"] == ""
    assert (lines["fewnerd-split-all/gencner"]["score"], lines["fewnerd-split-all/gencner"]["gap"]) == ("61.00", "")


def test_an_ablation_is_compared_seed_by_seed_and_a_detector_with_one_that_learns_at_once(tmp_path):
    for system, scores in {"small-dpi": (50, 60, 90), "small-dpi-no-self-entropy": (49, 57)}.items():
        for seed, score in enumerate(scores, start=1):
            record(tmp_path, f"{TENTH}/{system}/seed-{seed}", (score, score))
    record(tmp_path, "ontonotes5-split-all/detector/order-1-seed-1", (99, 87))
    record(tmp_path, "ontonotes5-split-all/detector-at-once/order-1-seed-1", (89,))
    lines = sheet(tmp_path)
    assert [lines[f"{TENTH}/small-dpi{kind}"]["change"] for kind in ("", "-no-self-entropy")] == ["", "-2.00 ± 1.00"]
    assert [lines[f"ontonotes5-split-all/detector{kind}"]["gap"] for kind in ("", "-at-once")] == ["-2.00", ""]


def test_a_calibrated_row_stands_apart_and_a_table_without_a_run_of_ours_is_left_out(tmp_path):
    record(tmp_path, "conll2003-fg1-pg1/pointer-two-epochs/seed-1", (80, 60), calibration=6)
    record(tmp_path, "conll2003-fg1-pg1/detector/seed-1", (80, 60), calibration=0)
    beside, apart = tables.files(tmp_path)["README.md"].split("Calibrated on dev")
    names = ("| detector |", "| TBCL, as published |", "| pointer-two-epochs |", "| GenCNER, as published |")
    assert [(name in beside, name in apart) for name in names] == [(1, 0), (1, 0), (0, 1), (0, 0)]
    assert "run conll-generators --corpora DIR` | 1 of 2 |" in apart


@pytest.mark.parametrize("fast", [False, True])
def test_bfloat16_is_used_only_where_it_is_faster(fast, bart, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "has_fast_bfloat16", lambda _: fast)
    flags = run.command_line(grid.SETS["gencner-ablations"][0], tmp_path)
    training = parse_settings(
        [*flags, f"--model_name_or_path={bart}", f"--output_dir={tmp_path}", "--use_cpu"]
    ).training
    assert (training.bf16, training.bf16_full_eval) == (fast, fast)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_train_epochs": 3}, "differ in --num_train_epochs, so they cannot be averaged"),
        ({"a_later_flag": 1}, "differ in --a_later_flag"),
        ({"whole": {"data_fingerprint": "other"}}, "differ in their data"),
        ({"whole": {"backbone_revision": "other"}}, "differ in the backbone's revision"),
        ({"score_on": "dev"}, "--score_on dev, but its row needs test"),
        ({"max_predict_samples": 50}, "--max_predict_samples 50"),
        ({"slices": None}, "--slices None, but its row needs slices-fg1-pg1.json"),
        ({"baseline": "naive"}, "--baseline naive"),
        ({"seed": 1}, "--seed 1, but its row needs 2"),
        ({"place": f"{TENTH}/dpi/seed-1"}, "but its row needs paper"),
        ({"place": f"{TENTH}/detector/again"}, "not in the folder of a run"),
        ({"whole": {"finished": False}}, "not of a finished run"),
        ({"whole": {"total_steps": 3}}, "parts of it are missing"),
        ({"whole": {"settings": 3}}, "not the results.json of run_cner.py"),
    ],
)
def test_a_run_that_does_not_belong_in_its_row_is_refused(changes, message, tmp_path):
    record(tmp_path, f"{TENTH}/detector/seed-1", (80, 60))
    record(tmp_path, f"{TENTH}/detector/seed-2", (80, 60), **changes)
    with pytest.raises(DataError, match=message):
        tables.files(tmp_path)


@pytest.mark.parametrize(
    ("more", "size"),
    [({"test_documents": 4}, "4 test sentences with 1,005"), ({"per_label": {"a": {"support": 9}}}, "with 9 entities")],
)
def test_the_rows_of_a_table_share_their_test_file(more, size, tmp_path):
    record(tmp_path, f"{TENTH}/detector/seed-1", (80, 60))
    record(tmp_path, "conll2003-fg1-pg1/detector/seed-1", (80, 60), more=more)
    assert "scored on 1,200 test sentences with 1,005 entities." in tables.files(tmp_path)["README.md"]
    record(tmp_path, f"{TENTH}/small-dpi-naive/seed-1", (80, 60), more=more)
    with pytest.raises(DataError, match=f"{size}.*cannot share a table"):
        tables.files(tmp_path)


def test_missing_slices_are_named_before_anything_is_launched(tmp_path, monkeypatch, capsys):
    (tmp_path / "conll2003").mkdir()
    monkeypatch.setattr(run.subprocess, "run", lambda *_, **__: pytest.fail("A run without its slices was launched."))
    assert run.main(["conll-detector", "--only=*fg2*", f"--corpora={tmp_path}", f"--results={tmp_path}/results"]) == 1
    assert capsys.readouterr().err.count(f"warning: there is no file {tmp_path}/conll2003/slices-fg2-pg1.json") == 1


@pytest.mark.parametrize(("name", "shares"), [("gencner-ablations", True), ("ontonotes", False)])
def test_a_first_step_is_kept_only_for_a_recipe_with_ablations(name, shares, tmp_path, monkeypatch):
    (tmp_path / "ontonotes5").mkdir()
    commands = []
    monkeypatch.setattr(run.subprocess, "run", lambda command, **_: commands.append(command) or Mock(returncode=1))
    run.main([name, f"--corpora={tmp_path}", f"--results={tmp_path}/results", "--output=out"])
    assert {"--first_steps=out/first-steps" in command for command in commands} == {shares}


def test_no_command_takes_bad_results_for_good_ones(tmp_path):
    with pytest.raises(SystemExit, match="holds no finished run"):
        tables.main(["--results", str(tmp_path), "--output", str(tmp_path)])
    record(tmp_path, f"{TENTH}/detector/seed-1", (80, 60), whole={"finished": False})
    with pytest.raises(SystemExit, match="not of a finished run"):
        run.main(["conll-detector", "--list", "--results", str(tmp_path)])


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
    flags = {"model_name_or_path": str(bert), "max_steps": 2, "bf16": False}
    runs = [grid.Run(setting, "tiny", flags, None, 1) for setting in (Setting("i2b2", "fg-8-pg-2"), grid.CONLL_FG2)]
    monkeypatch.setitem(grid.SETS, "conll", runs)

    assert run.main(["conll", "--results=results", f"--corpora={tmp_path}/corpora", f"--output={tmp_path}/runs"]) == 1
    assert f"there is no folder {tmp_path}/corpora/i2b2" in capsys.readouterr().err
    shared = Path("results", runs[1].name, "results.json").read_text(encoding="utf-8")
    assert '"slices-fg2-pg1.json"' in shared
    assert f"{tmp_path}/" not in shared.replace(str(bert), "")
    assert len(sheet(Path("results"))["conll2003-fg2-pg1/tiny"]["steps"].split(",")) == 3
    assert "run conll --corpora DIR` | 1 of 2 | `i2b2` |" in tables.files(Path("results"))["README.md"]

    monkeypatch.setattr(run, "launch", lambda *_: pytest.fail("A finished run was launched again."))
    assert run.main(["conll", "--results", "results", "--only", "conll*"]) == 0
    assert capsys.readouterr().out == "[1/1] conll2003-fg2-pg1/tiny/seed-1: finished\n"
