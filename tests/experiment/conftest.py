import pytest

from tests.tiny import toy_documents, write_conll


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for seed, (name, count) in enumerate([("train", 900), ("dev", 60), ("test", 61)]):
        write_conll(folder / f"{name}.txt", toy_documents(count, seed))
    return folder


@pytest.fixture
def command(corpus, bart, tmp_path):
    """Makes the flags of a small run on the toy corpus."""

    def flags(output="out", **changes):
        values = {
            "model_name_or_path": bart,
            "data_dir": corpus,
            "protocol": "split-all",
            "output_dir": tmp_path / output,
            "use_cpu": True,
            "bf16": False,
            "disable_tqdm": True,
            "learning_rate": 3e-3,
            "num_train_epochs": 2,
            **changes,
        }
        return [f"--{name}={value}" for name, value in values.items() if value is not None]

    return flags
