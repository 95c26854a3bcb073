import shutil

import pytest

import incremental_ner


@pytest.fixture(scope="session")
def _detector(classifier, tmp_path_factory):
    from tests.tiny import labelled

    folder = tmp_path_factory.mktemp("deployed") / "model"
    ner = incremental_ner.IncrementalNER.from_backbone(classifier, device="cpu", dtype="float32")
    ner.learn(labelled("drug", 60), max_steps=40, disable_tqdm=True, save_to=folder)
    return folder


@pytest.fixture
def detector(_detector, tmp_path):
    """The folder of a detector that has the checkpoint's person and city, and drug as step 2."""
    return shutil.copytree(_detector, tmp_path / "model")


@pytest.fixture(scope="session")
def _onnx(_detector, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deployed") / "onnx"
    incremental_ner.IncrementalNER.from_pretrained(_detector).export(folder, to="onnx")
    return folder


@pytest.fixture
def onnx(_onnx, tmp_path):
    """That detector's export."""
    return shutil.copytree(_onnx, tmp_path / "onnx")
