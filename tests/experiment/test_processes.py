"""examples/run_cner.py, launched for real."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from incremental_ner.experiment import parse_settings, run_experiment

SCRIPT = str(Path(__file__).parents[2] / "examples" / "run_cner.py")
TRACED = str(Path(__file__).with_name("traced.py"))
KILLED = """
import os, runpy, signal, sys
from incremental_ner import IncrementalSeq2SeqTrainer as Trainer

save = Trainer._save_rng_state

def die_while_saving(self, folder):
    if "step-2" in folder and self.state.global_step == 12:
        os.kill(os.getpid(), signal.SIGKILL)
    save(self, folder)

Trainer._save_rng_state = die_while_saving
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""
HEADS = """
import os, pathlib, runpy, sys
from incremental_ner.methods.detector.head import Head

finish = Head.finish_training

def show_the_second_process(self):
    finish(self)
    if os.environ["RANK"] == "1":
        pathlib.Path(here).with_name(f"head-{os.urandom(4).hex()}").write_bytes(self.to_bytes())

Head.finish_training = show_the_second_process
here = sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def python(*words):
    """With no GPU in sight, or the launcher would want one for each process."""
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, timeout=900, env=hidden)


def in_two_processes(*words):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = f"--multi_gpu --num_processes 2 --num_machines 1 --main_process_ip 127.0.0.1 --main_process_port {port}"
    launched = python("-m", "accelerate.commands.launch", *launcher.split(), *words)
    assert launched.returncode == 0, launched.stderr


def step_ids(output):
    return [step["id"] for step in json.loads((output / "model/incremental_ner.json").read_text())["steps"]]


@pytest.mark.parametrize("backbone", ["bart", "t5"])
def test_a_run_killed_while_it_saves_goes_on_from_the_checkpoint_before(command, backbone, request, tmp_path):
    flags = {"model_name_or_path": request.getfixturevalue(backbone), "order": "city,drug", "train_fraction": 0.1}
    flags.update(max_steps=16, save_steps=4, max_eval_samples=8, max_predict_samples=8)
    killed = python("-c", KILLED, SCRIPT, *command(**flags))
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert (tmp_path / "out/checkpoints/step-2/checkpoint-12").is_dir()
    resumed = run_experiment(parse_settings(command(**flags)))
    assert [step["resumed_from_update"] for step in resumed["steps"]] == [None, 8]
    run_experiment(parse_settings(command("unbroken", **flags)))
    assert step_ids(tmp_path / "out") == step_ids(tmp_path / "unbroken")  # An id is a hash of the weights.


@pytest.mark.parametrize("backbone", ["bart", "t5"])
def test_two_processes_get_the_pseudo_labels_of_one_and_score_each_sentence_once(command, backbone, request, tmp_path):
    flags = {"model_name_or_path": request.getfixturevalue(backbone), "order": "city,drug", "train_fraction": 0.11}
    flags.update(max_steps=20, max_eval_samples=9, per_device_eval_batch_size=7, negative_copies=0)
    flags.update(confidence_filtering=True, confidence_threshold=1.0, distillation=True)
    in_two_processes(TRACED, SCRIPT, *command(**flags))
    two = json.loads((tmp_path / "out/results.json").read_text())
    assert two["hardware"]["processes"] == 2
    traces = [json.loads((tmp_path / f"out/trace-{rank}.json").read_text()) for rank in (0, 1)]
    assert all(trace["scored"] for trace in traces)
    assert sorted(traces[0]["scored"] + traces[1]["scored"]) == sorted([*range(61), *range(61)])  # Two steps.

    # One process, from the first step that the two trained.
    shutil.copytree(tmp_path / "out", tmp_path / "one")
    for name in ("results.json", "model/incremental_ner.json"):
        record = json.loads((tmp_path / "one" / name).read_text())
        record["steps"] = record["steps"][: name != "results.json"]
        record.get("hardware", {}).update(processes=1)
        (tmp_path / "one" / name).write_text(json.dumps(record))
    alone = python(TRACED, SCRIPT, *command("one", **flags))
    assert alone.returncode == 0, alone.stderr
    one = json.loads((tmp_path / "one/results.json").read_text())
    pseudo = json.loads((tmp_path / "one/trace-0.json").read_text())["pseudo"]
    assert traces[0]["pseudo"] == traces[1]["pseudo"] == pseudo
    assert 0 < one["steps"][1]["thresholds"]["city"] == two["steps"][1]["thresholds"]["city"] < 1
    assert 0 < one["steps"][1]["pseudo_entities"]["city"] < one["steps"][1]["teacher_entities"]["city"]
    assert one["steps"][0]["per_label"] == two["steps"][0]["per_label"]
    assert len({(tmp_path / name / "predictions/step-1.jsonl").read_text() for name in ("one", "out")}) == 1


def test_two_processes_train_one_detector_and_keep_every_part(command, bert, tmp_path):
    (script := tmp_path / "heads.py").write_text(HEADS)
    in_two_processes(script, SCRIPT, *command(model_name_or_path=bert, max_steps=50, keep_only_last_step=True))
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert (results["settings"]["method"], results["hardware"]["processes"]) == ("detector", 2)
    assert len(results["steps"]) == 3 and results["steps"][-1]["micro_f1"] > 0.95
    saved = sorted(path.read_bytes() for path in tmp_path.glob("out/model/step-*/*.safetensors"))
    assert len(saved) == 3 and saved == sorted(path.read_bytes() for path in tmp_path.glob("head-*"))


def test_bad_input_exits_with_2_and_a_message(command, tmp_path):
    finished = python(SCRIPT, *command(data_dir=tmp_path / "nowhere"))
    assert finished.returncode == 2
    assert "nowhere is not a folder" in finished.stderr and "Traceback" not in finished.stderr
