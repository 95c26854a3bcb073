import shutil

import pytest

import incremental_ner


@pytest.fixture(scope="session")
def _onnx(_with_drugs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deployed") / "onnx"
    incremental_ner.IncrementalNER.from_pretrained(_with_drugs).export(folder, to="onnx")
    return folder


@pytest.fixture
def onnx(_onnx, tmp_path):
    """The export of `drugs`."""
    return shutil.copytree(_onnx, tmp_path / "onnx")
