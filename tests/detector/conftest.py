import shutil

import pytest

import incremental_ner


@pytest.fixture(scope="session")
def _with_drugs(classifier, tmp_path_factory):
    from tests.tiny import labelled

    folder = tmp_path_factory.mktemp("detector") / "model"
    ner = incremental_ner.IncrementalNER.from_backbone(classifier, device="cpu", dtype="float32")
    ner.learn(labelled("drug", 60), max_steps=40, disable_tqdm=True, save_to=folder)
    return folder


@pytest.fixture
def drugs(_with_drugs, tmp_path):
    """The folder of a detector that has the checkpoint's person and city, and drug as step 2."""
    return shutil.copytree(_with_drugs, tmp_path / "drugs")
