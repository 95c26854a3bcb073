"""`IncrementalNER` as one object among others in somebody's program."""

import copy
import csv
import gc
import logging
import pickle
import random
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from transformers import AutoModel

from incremental_ner import IncrementalNER, IncrementalNERError, read_documents, read_history
from tests.tiny import QUICK, labelled


def learn(ner, label, **settings):
    return ner.learn(labelled(label, 8), **{"epochs": 1, **QUICK, **settings})


def draws_after(action):
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(5)
    action()
    return random.random(), np.random.rand(), torch.rand(1).item()


def test_learn_leaves_the_random_generators_alone(bert):
    ner = IncrementalNER.from_backbone(bert)
    assert draws_after(lambda: learn(ner, "person")) == draws_after(lambda: None)


def test_learn_leaves_the_callers_accelerator_alone(bert):
    AcceleratorState._reset_state(reset_partial_state=True)
    try:
        theirs = Accelerator(cpu=True, mixed_precision="bf16", gradient_accumulation_steps=4)
        learn(IncrementalNER.from_backbone(bert, device="cpu", dtype="float32"), "person")
        assert (theirs.mixed_precision, theirs.gradient_accumulation_steps) == ("bf16", 4)
    finally:
        AcceleratorState._reset_state(reset_partial_state=True)


def test_a_resumed_step_leaves_no_log_filter(bert, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    settings = {"save_to": tmp_path, "save_strategy": "steps", "save_steps": 1, "epochs": 2}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("incremental_ner.learning.run.write_step", interrupt)
        learn(IncrementalNER.from_backbone(bert, method="tagger"), "person", **settings)
    resumed = learn(IncrementalNER.from_backbone(bert, method="tagger"), "person", **settings)
    assert resumed["training"]["resumed_from_update"]
    assert logging.getLogger("transformers.trainer_utils").filters == []


def test_a_long_cell_is_read_and_the_limit_of_csv_stays_pythons(tmp_path):
    (path := tmp_path / "texts.csv").write_text(f"id,text\n1,{'a' * 200_000}\n")
    assert [len(document.text) for document in read_documents(path)] == [200_000]
    assert csv.field_size_limit() == 128 * 1024


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda ner: pickle.loads(pickle.dumps(ner))])
def test_copies_keep_their_own_unsaved_steps(bert, duplicate, tmp_path):
    original = IncrementalNER.from_backbone(bert)
    learn(original, "person")
    other = duplicate(original)
    learn(other, "city")
    learn(original, "drug")
    original.save_pretrained(tmp_path / "original")
    del original
    gc.collect()
    other.save_pretrained(tmp_path / "other")
    assert IncrementalNER.from_pretrained(tmp_path / "original").labels == ("person", "drug")
    assert IncrementalNER.from_pretrained(tmp_path / "other").labels == ("person", "city")


def test_a_pickled_detector_predicts_in_another_process(bert):
    ner = IncrementalNER.from_backbone(bert)
    ner.learn(labelled("person", 40), **QUICK)
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).predict('we saw Ida')[0].text)"
    assert subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(ner)).strip() == b"Ida"
    assert ner.predict("we saw Ida")[0].text == "Ida"


def test_numpys_numbers_are_the_same_settings_as_pythons(bert, tmp_path):
    for folder, whole, real in (("numpy", np.int64, np.float32), ("python", int, float)):
        ner = IncrementalNER.from_backbone(bert, window_tokens=whole(64))
        learn(ner, "person", seed=whole(3), epochs=whole(1), learning_rate=real(2**-8), save_to=tmp_path / folder)
    assert read_history(tmp_path / "numpy")["steps"][0]["id"] == read_history(tmp_path / "python")["steps"][0]["id"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"seed": -1}, "from 0 to 4294967295"),
        ({"seed": 2**32}, "from 0 to 4294967295"),
        ({"epochs": float("inf")}, "finite"),
        ({"state_memory": float("nan")}, "finite"),
    ],
)
def test_a_number_that_cannot_work_is_refused(bert, setting, message):
    with pytest.raises(IncrementalNERError, match=message):
        learn(IncrementalNER.from_backbone(bert), "person", **setting)


def test_the_command_gives_its_version(run):
    assert run("--version")[:2] == (0, f"incremental-ner {version('incremental-ner')}\n")


def test_loading_and_saving_print_no_progress_bar(classifier, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("transformers.utils.logging._tqdm_active", True)
    IncrementalNER.from_backbone(classifier).save_pretrained(tmp_path / "model")
    IncrementalNER.from_pretrained(tmp_path / "model").export(tmp_path / "plain")
    assert capsys.readouterr().err == ""
    AutoModel.from_pretrained(classifier)
    assert "Loading weights" in capsys.readouterr().err
