import json
import shutil

import pytest

from incremental_ner import IncrementalNER, IncrementalNERError, IncrementalNERMetric, read_documents
from incremental_ner.core.files import writing_to
from incremental_ner.experiment import format_results, parse_settings, run, run_experiment
from incremental_ner.storage.history import History

SHORT = {"train_fraction": 0.2, "max_eval_samples": 8}


def test_a_runs_files_agree_with_one_another(command, corpus, tmp_path):
    results = run_experiment(parse_settings(command(protocol="fg-2-pg-1", **SHORT)))
    assert json.loads((tmp_path / "out/results.json").read_text()) == results
    assert results["finished"] and results["settings"]["train_fraction"] == 0.2
    assert [step["labels"] for step in results["steps"]] == [["city", "drug"], ["person"]]
    assert [step["train_documents"] for step in results["steps"]] == [120, 60]
    gold, history = read_documents(corpus / "test.txt"), []
    for number, step in enumerate(results["steps"], start=1):
        predicted = read_documents(tmp_path / f"out/predictions/step-{number}.jsonl")
        assert [document.text for document in predicted] == [document.text for document in gold]
        ner = IncrementalNER.from_pretrained(tmp_path / "out/model", step=number, device="cpu")
        found = [list(document.entities) for document in predicted]
        assert list(ner.predict_many(document.text for document in gold)) == found
        references = [list(document.entities) for document in gold]
        history.append(
            IncrementalNERMetric().compute(predictions=found, references=references, labels=ner.labels, history=history)
        )
        assert 0 < step["micro_f1"] == history[-1]["micro_f1"]
        assert step["per_label"] == history[-1]["per_label"]
        assert "overall_f1" in step["dev"]
    assert results["average_micro_f1"] == pytest.approx((history[0]["micro_f1"] + history[1]["micro_f1"]) / 2)
    assert results["forgetting"] == history[1]["forgetting"]
    assert f"micro {100 * results['average_micro_f1']:.2f}" in format_results(results)
    assert not (tmp_path / "out/checkpoints").exists()


def test_the_same_command_goes_on_and_any_other_is_refused(command, corpus, tmp_path, monkeypatch):
    first = run_experiment(parse_settings(command(stop_after_step=1, **SHORT)))
    assert (first["finished"], len(first["steps"])) == (False, 1)
    with pytest.raises(IncrementalNERError, match="--seed was 42 and is 2"):
        run_experiment(parse_settings(command(seed=2, **SHORT)))
    edited = shutil.copytree(corpus, tmp_path / "edited")
    (edited / "test.txt").write_text("Ida B-person\n")
    with pytest.raises(IncrementalNERError, match="the steps' data"):
        run_experiment(parse_settings(command(data_dir=edited, **SHORT)))
    with writing_to(tmp_path / "out"), pytest.raises(IncrementalNERError, match="Another program"):
        run_experiment(parse_settings(command(**SHORT)))

    whole = run_experiment(parse_settings(command(keep_only_last_step=True, **SHORT)))
    assert whole["finished"] and whole["steps"][0] == first["steps"][0]
    assert [path.name for path in (tmp_path / "out/model").glob("step-*")] == ["step-3"]
    with pytest.raises(IncrementalNERError, match="were not kept"):
        IncrementalNER.from_pretrained(tmp_path / "out/model", step=1)
    monkeypatch.setattr(run, "train_step", None)
    assert run_experiment(parse_settings(command(keep_only_last_step=True, **SHORT))) == whole
    assert (whole["settings"]["stop_after_step"], whole["settings"]["keep_only_last_step"]) == (None, True)


def test_the_seed_leaves_the_split_alone_and_the_data_seed_does_not(command):
    def fingerprint(**seeds):
        flags = command(str(seeds), stop_after_step=1, max_steps=1, max_predict_samples=1, **SHORT, **seeds)
        return run_experiment(parse_settings(flags))["data_fingerprint"]

    assert fingerprint(seed=1) == fingerprint(seed=2) != fingerprint(seed=1, data_seed=5)


def test_joint_trains_on_gold_of_all_types_so_far_with_no_teacher(command):
    second = run_experiment(parse_settings(command(baseline="joint", stop_after_step=2, **SHORT)))["steps"][1]
    assert (list(second["gold_entities"]), second["teacher_entities"]) == (["city", "drug"], {})


@pytest.mark.parametrize(
    ("backbone", "changes"),
    [
        ("bart", {"confidence_filtering": False, "distillation": False}),
        ("bart", {"baseline": "joint"}),
        ("t5", {"dynamic_prefix": False, "label_augmentation": False}),
    ],
)
def test_a_run_from_a_shared_first_step_ends_with_the_weights_of_its_own(backbone, changes, command, request, tmp_path):
    def steps(output, **more):
        flags = {"model_name_or_path": request.getfixturevalue(backbone), "recipe": "paper", "max_steps": 3}
        run_experiment(parse_settings(command(output, max_predict_samples=4, **flags, **SHORT, **more)))
        return History.read(tmp_path / output / "model").steps

    (first,) = steps("first", first_steps=tmp_path / "shared", stop_after_step=1)
    alone = steps("alone", stop_after_step=2, **changes)
    shared = steps("second", first_steps=tmp_path / "shared", stop_after_step=2, **changes)
    assert shared[0].training == first.training != alone[0].training  # They hold the seconds.
    assert [step.files for step in shared] == [step.files for step in alone]
    assert (tmp_path / "second/logs/step-1.json").read_bytes() == (tmp_path / "first/logs/step-1.json").read_bytes()


def test_a_first_step_is_not_shared_with_a_run_that_would_train_another(command, tmp_path):
    changes = [{}, {"seed": 2}, {"data_seed": 2}, {"self_entropy": True}, {"triplet_order": "STE"}]
    for number, change in enumerate(changes, start=1):
        flags = {"first_steps": tmp_path / "shared", "stop_after_step": 1, "max_steps": 1, "max_predict_samples": 1}
        run_experiment(parse_settings(command(str(number), **flags, **SHORT, **change)))
        assert len(list((tmp_path / "shared").iterdir())) == number
