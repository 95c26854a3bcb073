"""Three steps, each from its own sentences, on tiny models."""

import pytest

from incremental_ner.experiment import parse_settings, run_experiment
from tests.tiny import pretrain_t5, toy_documents, write_conll


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for seed, (name, count) in enumerate([("train", 1200), ("dev", 90), ("test", 100)]):
        write_conll(folder / f"{name}.txt", toy_documents(count, seed, shuffled=False))
    return folder


@pytest.fixture(scope="module")
def t5(tmp_path_factory):
    return pretrain_t5(tmp_path_factory.mktemp("t5"))


@pytest.mark.parametrize("baseline", [[], ["--baseline=naive"]], ids=["method", "naive"])
@pytest.mark.parametrize(
    ("backbone", "flags"),
    [
        ("bart", "--learning_rate=2e-3 --num_train_epochs=3"),
        ("t5", "--learning_rate=7e-3 --num_train_epochs=6 --prefix_hidden_size=32"),
    ],
    ids=["pointer", "prefix"],
)
def test_the_first_type_survives_two_more_steps_unless_they_are_naive(
    corpus, backbone, flags, baseline, request, tmp_path
):
    places = [
        f"--model_name_or_path={request.getfixturevalue(backbone)}",
        f"--data_dir={corpus}",
        f"--output_dir={tmp_path}",
    ]
    shared = "--protocol=split-all --order=person,city,drug --use_cpu --bf16=false --disable_tqdm"
    shared += " --per_device_train_batch_size=16"
    steps = run_experiment(parse_settings([*places, *shared.split(), *flags.split(), *baseline]))["steps"]
    first, last = (step["per_label"]["person"]["f1"] for step in (steps[0], steps[2]))
    assert first >= 0.8
    assert steps[2]["per_label"]["drug"]["f1"] >= 0.6  # It does not keep the old by failing to learn the new.
    assert last < 0.5 * first if baseline else last >= 0.9 * first
