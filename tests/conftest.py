import os
import tempfile

_home = tempfile.TemporaryDirectory()
os.environ.update(HF_HOME=_home.name, HF_HUB_OFFLINE="1", HF_HUB_DISABLE_PROGRESS_BARS="1", OMP_NUM_THREADS="1")

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from incremental_ner import IncrementalSeq2SeqTrainer  # noqa: E402
from tests import tiny  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

KINDS = {
    "pointer": ("pointer", "bart", {}),
    "pointer-lora": ("pointer", "bart", {"tuning": "lora"}),
    "prefix-t5": ("prefix", "t5", {"prefix_hidden_size": 32}),
    "prefix-bart": ("prefix", "bart", {"prefix_hidden_size": 32}),
}


@pytest.fixture(scope="session")
def bart(tmp_path_factory):
    return tiny.save_bart(tmp_path_factory.mktemp("bart"))


@pytest.fixture(scope="session")
def t5(tmp_path_factory):
    return tiny.save_t5(tmp_path_factory.mktemp("t5"))


@pytest.fixture(scope="session", params=KINDS)
def kind(request):
    """Each way to make a model: a method's name, a backbone's folder, and options."""
    name, backbone, options = KINDS[request.param]
    return name, request.getfixturevalue(backbone), options


@pytest.fixture(scope="session")
def teacher(kind, tmp_path_factory):
    """A first step, on person and city, trained just enough to predict entities. Tests must not change it."""
    name, backbone, options = kind
    method = tiny.start(name, backbone, **options).extended(["person", "city"])
    documents = [document.restricted_to(method.labels) for document in tiny.toy_documents(200)]
    arguments = tiny.arguments(tmp_path_factory.mktemp("teacher"), max_steps=40, learning_rate=5e-3)
    IncrementalSeq2SeqTrainer(method, arguments, train_dataset=documents).train()
    method.model.eval()
    return method
