"""The seam fits a method from outside the package."""

import runpy
import sys
from pathlib import Path

import pytest

from incremental_ner import IncrementalNER, IncrementalNERError, register_method
from incremental_ner.experiment import parse_settings, run_experiment
from incremental_ner.methods.base import METHODS
from incremental_ner.methods.tagger.method import TaggerMethod
from tests.tiny import labelled, toy_documents, write_conll

EXAMPLE = Path(__file__).parents[1] / "examples/own_method.py"


@pytest.fixture(autouse=True)
def forget_the_example(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    METHODS.pop("word-tagger", None)
    sys.modules.pop("own_method", None)


def test_it_keeps_its_old_type_by_distillation_alone(bert, tmp_path):
    runpy.run_path(str(EXAMPLE))
    ner = IncrementalNER.from_backbone(bert, method="word-tagger", device="cpu")
    for seed, label in enumerate(["person", "city"]):
        ner.learn(labelled(label, 80, seed), learning_rate=5e-3)
    ner.save_pretrained(tmp_path / "model")
    scores = IncrementalNER.from_pretrained(tmp_path / "model", device="cpu").evaluate(toy_documents(40, seed=9))
    assert min(scores.per_label[label].f1 for label in ("person", "city")) > 0.95


@pytest.mark.parametrize(
    ("flags", "remembers"),
    [
        (["--method_module", EXAMPLE, "--method", "word-tagger"], True),
        (["--method", "tagger", "--recipe", "paper", "--heads", "separate"], True),
        (["--method", "tagger", "--recipe", "paper", "--heads", "shared"], True),
        (["--method", "tagger", "--baseline", "naive"], False),
    ],
    ids=["own", "AddNER", "ExtendNER", "naive"],
)
def test_it_runs_in_an_experiment_as_the_baselines_do(bert, flags, remembers, tmp_path):
    for seed, (name, count) in enumerate({"train": 240, "dev": 12, "test": 30}.items()):
        write_conll(tmp_path / f"{name}.conll", toy_documents(count, seed))
    words = ["--model_name_or_path", bert, "--data_dir", tmp_path, "--output_dir", tmp_path / "out", *flags]
    words += [
        "--protocol",
        "split-all",
        "--use_cpu",
        "--bf16",
        "false",
        "--learning_rate",
        1e-2,
        "--num_train_epochs",
        8,
    ]
    last = run_experiment(parse_settings([*map(str, words), "--save_strategy", "no"]))["steps"][-1]["per_label"]
    assert last["person"]["f1"] > 0.8  # A naive model calls a few cities people, by chance.
    assert last["city"]["f1"] > 0.95 if remembers else last["city"]["f1"] < 0.1


def test_a_name_cannot_be_taken_twice():
    with pytest.raises(IncrementalNERError, match="already"):
        register_method(type("Other", (TaggerMethod,), {"name": "prefix"}))


def test_a_method_that_cannot_be_calibrated_refuses(bert):
    runpy.run_path(str(EXAMPLE))
    with pytest.raises(IncrementalNERError, match="does not apply to the method word-tagger"):
        IncrementalNER.from_backbone(bert, method="word-tagger").learn(labelled("person", 4), calibration=1)
