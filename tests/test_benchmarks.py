"""The speed benchmarks compare like with like. Nothing here depends on how long anything takes."""

import json
import sys
import time
from unittest.mock import patch

import pytest
import torch
from transformers import BartConfig, BertConfig, T5Config

from benchmarks import finer_types, first_day, ordinary_text
from benchmarks.added_types import __main__ as added_types
from benchmarks.added_types import trials
from benchmarks.papers import corpora as prepared
from benchmarks.real_files import breakdown
from benchmarks.speed import (
    calibration,
    data_size,
    deployed,
    detector,
    host,
    inputs,
    methods,
    prediction,
    scale,
    steps,
    tagger,
    timing,
    training,
)
from benchmarks.speed.baseline import in_file_order, through_generate
from benchmarks.speed.fixed_outputs import with_gold_outputs
from incremental_ner import Document, Entity, IncrementalNER, read_documents
from incremental_ner.experiment.protocols.corpus import demo_corpus
from incremental_ner.inference import predict_texts
from incremental_ner.learning import trainer
from incremental_ner.learning.calibration import Calibration
from tests.tiny import NAMES, labelled, save_classifier, start, toy_documents, write_conll, write_jsonl

DOCUMENTS = toy_documents(12, seed=5)
TEXTS = [document.text for document in DOCUMENTS]


def places(found):
    return [[(entity.start, entity.end, entity.label) for entity in entities] for entities in found]


@pytest.fixture
def table(monkeypatch, capsys):
    """Run a benchmark, and return the rows of its tables by their first cell."""

    def run(module, *flags):
        monkeypatch.setattr(sys, "argv", ["benchmark", "--rounds", "1", "--device", "cpu", *map(str, flags)])
        module.main()
        lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
        rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
        return {row[0]: row[1:] for row in reversed(rows)}

    return run


@pytest.fixture(scope="module")
def saved(bart, tmp_path_factory):
    """The demo corpus's first two steps under fg-1-pg-1."""
    ner, folder = IncrementalNER.from_backbone(bart, device="cpu"), tmp_path_factory.mktemp("saved")
    for label in ("city", "drug"):
        ner.learn([document.restricted_to([label]) for document in demo_corpus().train[:30]], epochs=1)
    ner.save_pretrained(folder)
    return folder


@pytest.mark.generators
def test_the_baseline_finds_the_same_entities_with_the_same_scores(teacher):
    ours, stock = predict_texts(teacher, TEXTS), in_file_order(through_generate(teacher), TEXTS, 5)
    assert any(ours)
    assert places(stock) == places(ours)
    assert [e.score for found in stock for e in found] == pytest.approx([e.score for f in ours for e in f], abs=1e-3)


@pytest.mark.parametrize("path", [through_generate, lambda method: method], ids=["generate", "ours"])
@pytest.mark.generators
def test_untrained_weights_write_the_gold_entities_when_outputs_are_fixed(kind, path):
    name, backbone, options = kind
    method = start(name, backbone, **options).extended(["person", "city", "drug"])
    found = predict_texts(with_gold_outputs(path(method), DOCUMENTS), TEXTS)
    assert places(found) == places(document.entities for document in DOCUMENTS)


@pytest.mark.parametrize(("fastest", "expected"), [(4, 4), (16, 16), (64, 64), (1024, 128)])
def test_the_baseline_gets_its_best_batch_size(fastest, expected, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])

    def job(size):
        clock[0] += size / fastest + fastest / size

    assert prediction.best_batch_size(job, first=16, most=200, device=torch.device("cpu")) == expected


def test_ratios_are_taken_round_by_round():
    assert timing.Trials([6.0, 20.0, 9.0]).times(timing.Trials([2.0, 10.0, 1.0])) == "3.00 (2.00–9.00)"


@pytest.mark.parametrize("name", ["pointer", "prefix"])
def test_prediction_runs_on_models_built_from_configs(name, table, monkeypatch):
    special = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "vocab_size": 600, "d_model": 16}
    configs = {
        "pointer": BartConfig(**special, encoder_layers=1, decoder_layers=1, encoder_ffn_dim=8, decoder_ffn_dim=8),
        "prefix": T5Config(**special, num_layers=1, d_ff=8, d_kv=2, decoder_start_token_id=1),
    }
    monkeypatch.setattr(inputs, "base_config", configs.get)
    rows = table(prediction, "--untrained", name, "--sentences", 8, "--alone", 2)
    assert rows["Encoder alone, float32"][3] == rows["`generate`"][1] == "1.00"


@pytest.mark.parametrize("name", ["detector", "tagger"])
def test_the_other_two_methods_are_timed_without_a_download(name, table, monkeypatch):
    sizes = {"hidden_size": 24, "num_hidden_layers": 1, "intermediate_size": 8, "vocab_size": 600, "pad_token_id": 1}
    monkeypatch.setattr(methods, "base_config", lambda _: BertConfig(**sizes))
    rows = table(methods, "--methods", name, "--sentences", 8, "--updates", 2)
    assert rows["Encoder alone"][1] == "1.00" and "Ours" in rows


def test_a_checkout_finds_what_it_finds_itself(table):
    flags = ["--against", host.HERE, "--methods", "prefix", "--sentences", 8, "--updates", 1]
    assert table(host, *flags)["prefix"][-1] == "0"


def test_prediction_counts_no_difference_on_a_saved_model(saved, table):
    assert table(prediction, "--model", saved, "--sentences", 8, "--alone", 2)["Ours, float32"][-1] == "0"


def test_a_mistake_gets_its_reason_without_a_traceback(table, tmp_path, capsys):
    with pytest.raises(SystemExit, match=r"error: .*nowhere"):
        table(prediction, "--model", tmp_path / "nowhere")
    with pytest.raises(SystemExit):
        table(prediction, "--model", tmp_path, "--device", "gpu")
    assert "no device called 'gpu'" in capsys.readouterr().err


def test_models_of_every_size_write_as_many_entities(t5, table):
    rows = table(steps, "--backbone", t5, "--sentences", 8)
    gold = sum(len(document.entities) for document in inputs.in_blocks(demo_corpus().test, 8))
    assert [rows[number][2] for number in ("1", "4", "18")] == [str(gold)] * 3


def test_the_calibration_that_is_timed_searches_every_type(bert, table):
    with patch.object(Calibration, "scores", autospec=True, side_effect=Calibration.scores) as search:
        rows = table(calibration, "--backbone", bert, "--types", 3, "--sentences", 64)
    assert [call.args[1] for call in search.call_args_list] == [2, 1, 0]
    assert rows["prediction"][1] == "1.00"


def test_the_plain_trainer_is_in_float32_though_it_follows_one_in_bfloat16(saved, table, monkeypatch):
    seen, compute_loss = [], trainer.IncrementalSeq2SeqTrainer.compute_loss

    def watched(self, *arguments, **keywords):
        seen.append((self.accelerator.mixed_precision, self.args.optim, self.args.train_sampling_strategy))
        return compute_loss(self, *arguments, **keywords)

    monkeypatch.setattr("incremental_ner.learning.recipe.has_fast_bfloat16", lambda device: True)
    monkeypatch.setattr(trainer.IncrementalSeq2SeqTrainer, "compute_loss", watched)
    table(training, "--model", saved, "--epochs", 1, "--sentences", 4, "--rounds", 2)
    assert seen[0] == seen[-1] == ("no", "adamw_torch", "random")
    assert seen[len(seen) // 2] == ("bf16", "adamw_torch_fused", "group_by_length")


def test_learn_gets_as_many_sentences_and_layers_as_were_asked_for(bart, table, monkeypatch):
    given, learn = [], IncrementalNER.learn

    def watched(self, documents, **keywords):
        given.append((len(self.labels), len(documents), len(self._method.model.get_encoder().layers)))
        return learn(self, documents, **keywords)

    monkeypatch.setattr(IncrementalNER, "learn", watched)
    assert {"10", "40"} <= set(table(data_size, "--backbone", bart, "--layers", 1, "--sizes", 10, 40))
    assert given == [(0, 10, 1), (1, 10, 1), (1, 40, 1)]


def test_scale_compares_ten_times_the_lines_and_the_characters(learned, table, monkeypatch):
    monkeypatch.setattr(scale, "peak_megabytes", lambda _, data, __: len(data.read_text().splitlines()))
    rows = table(scale, "--model", learned[1], "--lines", 3, "--characters", 40)
    assert rows["30"] == ["30", "10.00"] and {"40", "400"} <= set(rows)


def test_inner_outer_and_discontinuous_entities_are_scored_apart():
    outer, inner, joined = Entity(0, 5, "a"), Entity(0, 1, "b"), Entity(6, 11, "a", fragments=((6, 7), (10, 11)))
    scores = breakdown([Document("a b c d e f", [outer, inner, joined])], [[outer, Entity(6, 11, "a")]], ["a", "b"])
    assert (scores["inner"], scores["outer"]) == ({"recall": 0, "support": 1}, {"recall": 0.5, "support": 2})
    assert (scores["discontinuous"]["support"], scores["discontinuous"]["predicted"]) == (1, 0)


@pytest.fixture
def corpora(tmp_path):
    """The toy language under the real corpora's names, with drugs as dates."""
    names = {"person": "person", "city": "location", "drug": "DATE"}
    for seed, file in enumerate(
        ["conll2003/train", "conll2003/dev", "conll2003/test", "ontonotes5/train", "ontonotes5/test"]
    ):
        kept = ["drug"] if "ontonotes" in file else ["person", "city"]
        documents = [
            Document(
                f"{d.text} {seed}.{d.id}",
                [Entity(e.start, e.end, names[e.label]) for e in d.entities if e.label in kept],
            )
            for d in toy_documents(300 if "ontonotes" in file else 120, seed)
        ]
        (tmp_path / file).parent.mkdir(exist_ok=True)
        write_conll(tmp_path / f"{file}.txt", documents)
    tag_of = {name: f"B-{tag}" for label, tag in (("person", "PER"), ("city", "LOC")) for name in NAMES[label]}
    save_classifier(tmp_path / "theirs", ["O", "B-PER", "B-LOC"], {**tag_of, **dict.fromkeys("0123456789", "O")})
    return tmp_path


def test_the_trial_of_products_reads_a_drawn_cut(corpora, monkeypatch):
    monkeypatch.setattr(prepared, "CUT", {"train": 20, "dev": 5, "test": 10})
    monkeypatch.setattr(trials, "SCORED_FOR_RARE_TYPES", 4)
    prepared.main(["cut", str(corpora / "conll2003/dev.txt"), str(corpora / "fewnerd-66")])
    trial = trials.trial_named("products", corpora, dev=False)
    assert [len(trial.steps[0]), len(trial.new_test)] == [16, 4]


def test_the_trial_of_added_types_keeps_its_data_apart_and_shows_the_naive_loss(corpora, bert, monkeypatch, capsys):
    for name, count in {"TRAINED": 80, "REHEARSAL": 20, "CHECKED": 80, "SCORED": 40}.items():
        monkeypatch.setattr(trials, name, count)
    trial = trials.trial_named("date", corpora, dev=True)
    texts = (
        [d.text for part in (*trial.steps, trial.new_test, trial.old_test) for d in part]
        + trial.rehearsal
        + trial.check
    )
    assert len(set(texts)) == len(texts) == 260
    flags = ["date", corpora, "--output", corpora / "out", "--model", corpora / "theirs", "--encoder", bert]
    flags += [
        "--settings",
        '{"learning_rate": 0.01, "epochs": 12}',
        "--export",
        "--rows",
        "untouched",
        "naive",
        "separate",
        "rehearse",
    ]
    added_types.main([str(flag) for flag in flags])
    printed = capsys.readouterr().out
    lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in printed.splitlines()[4:])
    rows = {cells[0]: cells[2:] for cells in lines}
    assert rows["untouched"][0] == rows["separate"][0] == "100.0"
    assert float(rows["naive"][0]) < 10 and float(rows["naive"][-2]) < 10
    assert min(float(rows["rehearse"][n]) for n in (0, 1, -2)) > 90
    assert rows["rehearse"][-1] == ", ".join(rows["rehearse"][:2])
    monkeypatch.setattr(added_types, "run_row", None)
    added_types.main([str(flag) for flag in flags])
    assert capsys.readouterr().out == printed


def test_the_taggers_contenders_find_the_same_entities(corpora, table):
    flags = ["--model", corpora / "theirs", "--data_dir", corpora / "conll2003", "--sentences", 16]
    scores = table(tagger, *flags, "--scores")
    assert scores["Ours"] == scores["Its own word-level predictions"] == scores["The stock pipeline"] == ["100.00"]
    assert table(tagger, *flags)["Ours"][-1] == "100.00"


def test_the_exports_and_the_server_find_what_torch_finds(corpora, table):
    flags = ["--model", corpora / "theirs", "--stock", corpora / "theirs", "--data_dir", corpora / "conll2003"]
    assert table(deployed, "onnx", *flags, "--sentences", 8)["ONNX"][:2] == ["100.00", "0"]
    assert next(iter(table(deployed, "server", *flags, "--sentences", 40).values()))[2] == "0"


def test_the_detectors_steps_are_all_learned_before_they_are_timed(corpora, table):
    flags = [corpora, "--model", corpora / "theirs", "--sentences", 8]
    assert list(table(detector, "steps", *flags))[:2] == ["1 steps", "The bare encoder"]
    rows = table(detector, "size", *flags)
    assert rows["8"][1] == "1.00" and "80" in rows


def test_a_finer_type_is_scored_beside_its_parent(corpora, monkeypatch, capsys):
    monkeypatch.setattr(finer_types, "COUNTRIES", {"oslo", "lima"})
    monkeypatch.setattr(finer_types, "WHOLE", ["Oslo", "Rome"])
    finer_types.main([str(corpora), "--model", str(corpora / "theirs")])
    result = json.loads(capsys.readouterr().out)
    assert (result["moved_edges"], list(result["Oslo"]), list(result["Rome"])) == (0, ["COUNTRY"], ["LOC"])
    assert result["COUNTRY"]["f1"] == result["LOC"]["f1"] == 1


def test_the_first_day_learns_from_no_scored_text_and_repeats_no_run(corpora, monkeypatch, capsys):
    for name, count in {"EXAMPLES": 20, "UNLABELLED": 40, "ROUND": 3}.items():
        monkeypatch.setattr(first_day, name, count)
    given, learn = [], IncrementalNER.learn

    def watched(self, documents, rehearse=None, **keywords):
        given.append((len(documents), {*(document.text for document in documents), *(rehearse or [])}))
        return learn(self, documents, rehearse=rehearse, max_steps=30, **keywords)

    monkeypatch.setattr(IncrementalNER, "learn", watched)
    monkeypatch.setattr(first_day, "corrections", lambda ner, label, documents: documents[:10])
    flags = [corpora, "--output", corpora / "out", "--model", corpora / "theirs", "--labels", "DATE", "--seeds", 0]
    for _ in range(2):
        first_day.main([str(flag) for flag in flags])
    assert [count for count, _ in given] == [20, 20, 20, 26, 23, 26, 10]
    test = {document.text for document in read_documents(corpora / "ontonotes5/test.txt")}
    assert not any(texts & test for _, texts in given)
    assert len((corpora / "out").read_text().splitlines()) == 6 and capsys.readouterr().out.count("| suggested |") == 2


def test_ordinary_finds_are_counted_with_and_without_negatives(corpora, monkeypatch, capsys):
    monkeypatch.setattr(ordinary_text, "SAMPLES", corpora)
    write_jsonl(corpora / "drugs.jsonl", labelled("drug", 60))
    write_conll(corpora / "test.conll", labelled("drug", 30, seed=1))
    write_conll(corpora / "ontonotes5/test.txt", ordinary := labelled("drug", 50, seed=2))
    gold = sum(len(document.entities) for document in ordinary)
    ordinary_text.main([str(corpora), "--backbone", str(corpora / "theirs")])
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(row["negatives"], row["ordinary_finds"]) for row in rows] == [(False, gold), (True, gold)]
