import json
from pathlib import Path

import pytest
from accelerate.commands.config.config_args import load_config_from_file

from incremental_ner import IncrementalNER, IncrementalNERError
from incremental_ner.experiment import parse_settings
from tests.tiny import labelled

EXAMPLES = Path(__file__).parents[2] / "examples"


def flags_of(config, backbone, *more):
    words = [str(EXAMPLES / "configs" / config), "--model_name_or_path", str(backbone), "--data_dir", "data", *more]
    return parse_settings(words).flags()


def test_dpis_config_is_its_papers_recipe(t5):
    expected = {"learning_rate": 7e-5, "per_device_train_batch_size": 32, "num_train_epochs": 10, "prefix_length": 10}
    expected |= {"prefix_hidden_size": 1024, "self_entropy": True, "distillation": False, "confidence_filtering": False}
    expected |= {"constrained_loss": False, "negative_copies": 0, "weight_averaging": 0, "bf16": False}
    expected |= {"calibration": 0, "frozen_layers": 0, "prefix_gain": 10, "eval_strategy": "epoch"}
    assert expected.items() <= flags_of("dpi_conll2003.yaml", t5).items()
    assert flags_of("dpi_conll2003.yaml", t5, "--protocol", "fg-8-pg-2")["num_train_epochs"] == 20


def test_gencners_config_is_its_papers_recipe(bart):
    flags = flags_of("gencner_ontonotes5.yaml", bart, "--confidence_thresholds", "per=0.5", "--triplet_order", "TSE")
    expected = {"learning_rate": 5e-5, "per_device_train_batch_size": 8, "num_train_epochs": 10, "warmup_steps": 0.1}
    expected |= {"distillation_weight": 1, "gold_weight": 0.5, "average_keys": False, "contextual_inputs": False}
    expected |= {"primed_decoder": False, "nearest_end": False, "disjoint_entities": False, "left_to_right": False}
    expected |= {"confidence_filtering": True, "eval_strategy": "epoch", "save_strategy": "epoch"}
    expected |= {"triplet_order": "TSE", "train_word_embeddings": True, "loss_average": "sentence"}
    assert expected.items() <= flags.items()
    assert {"ORG": 0.78, "PERSON": 0.5}.items() <= flags["confidence_thresholds"].items()
    assert len(flags_of("gencner_fewnerd.yaml", bart)["confidence_thresholds"]) == 66


def test_a_file_gives_what_flags_give(command, tmp_path):
    values = {"learning_rate": "7e-5", "order": "city,drug", "eval_strategy": "no", "confidence_thresholds": "city=0.5"}
    expected = parse_settings(command(**values, distillation=False)).flags()
    yaml = "learning_rate: 7e-5\norder: [city, drug]\neval_strategy: no\n"
    yaml += "confidence_thresholds: {city: 0.5}\ndistillation: no"
    for name, text in (("a.yaml", "\ufeff" + yaml), ("a.JSON", json.dumps({**values, "distillation": False}))):
        (tmp_path / name).write_text(text, encoding="utf-8")
        assert parse_settings([str(tmp_path / name), *command(learning_rate=None)]).flags() == expected
    assert (expected["learning_rate"], expected["load_best_model_at_end"]) == (7e-5, False)


def test_the_naive_prefix_is_plain_fine_tuning(command, t5):
    flags = parse_settings(command(model_name_or_path=t5, baseline="naive")).flags()
    assert [flags[name] for name in ("label_augmentation", "distillation", "self_entropy", "dynamic_prefix")] == [
        False
    ] * 4


def test_a_token_is_never_written_down(command):
    assert "secret" not in json.dumps(parse_settings(command(hub_token="secret")).flags())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data_dir": None}, "--data_dir"),
        ({"dataset": "wnut"}, "no preset 'wnut'"),
        ({"prefix_length": 5}, "pointer method has no option 'prefix_length'"),
        ({"baseline": "naive", "distillation": True}, "no teacher"),
        ({"confidence_threshold": 60}, "from 0 to 1"),
        ({"confidence_thresholds": "city"}, "Write it as"),
        ({"save_steps": 3, "eval_steps": 2}, "multiple"),
    ],
)
def test_bad_flags_are_named(command, changes, message):
    with pytest.raises(IncrementalNERError, match=message):
        parse_settings(command(**changes))


def test_accelerate_reads_the_example_configs():
    configs = {path.stem: load_config_from_file(str(path)) for path in (EXAMPLES / "accelerate").iterdir()}
    shapes = {name: (config.num_machines, config.num_processes) for name, config in configs.items()}
    assert shapes == {"one_gpu": (1, 1), "several_gpus": (1, 4), "several_machines": (2, 8)}


@pytest.mark.parametrize("backbone", ["bart", "t5", "bert"])
def test_the_script_and_learn_train_with_the_same_arguments(backbone, request, monkeypatch, tmp_path):
    def stop(*_, arguments, **__):
        raise LookupError(arguments.to_dict())

    monkeypatch.setattr("incremental_ner.learning.run.train_step", stop)
    folder = request.getfixturevalue(backbone)
    with pytest.raises(LookupError) as learned:
        IncrementalNER.from_backbone(folder).learn(labelled("city"), dev=labelled("city"))
    words = [f"--model_name_or_path={folder}", "--dataset=demo", f"--output_dir={tmp_path}", "--seed=0"]
    script = parse_settings(words).training.to_dict()
    differing = {name for name, value in learned.value.args[0].items() if script[name] != value}
    assert differing == {"output_dir", "data_seed"}


@pytest.mark.parametrize(("flags", "on"), [([], True), (["--confidence_filtering=false"], False)])
def test_a_threshold_turns_filtering_on(bart, flags, on, tmp_path):
    words = [f"--model_name_or_path={bart}", "--dataset=demo", f"--output_dir={tmp_path}", "--confidence_threshold=0.9"]
    assert parse_settings([*words, *flags]).training.confidence_filtering is on
