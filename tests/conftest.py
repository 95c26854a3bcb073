import gc
import os
import shutil
import tempfile
import threading
from importlib import import_module

from tests.storage.stand_in_hub import StandInHub

_home = tempfile.TemporaryDirectory()
for name in ("HF_HUB_CACHE", "HF_TOKEN"):
    os.environ.pop(name, None)
os.environ.update(HF_HOME=_home.name, HF_HUB_OFFLINE="1", HF_HUB_DISABLE_PROGRESS_BARS="1", OMP_NUM_THREADS="1")
_hub = StandInHub()  # The client reads its address once, when it is imported.
os.environ.update(HF_ENDPOINT=_hub.url, HF_HUB_DISABLE_XET="1", HF_HUB_DISABLE_TELEMETRY="1", NO_PROXY="127.0.0.1")
threading.Thread(target=_hub.serve_forever, daemon=True).start()

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

import incremental_ner  # noqa: E402
from incremental_ner import Document  # noqa: E402
from incremental_ner.cli import main  # noqa: E402
from incremental_ner.learning import unlabelled  # noqa: E402

gc.set_threshold(50_000)  # Imports and tiny models make many objects, and little garbage.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

KINDS = {
    "pointer": ("pointer", "bart", {}),
    "pointer-lora": ("pointer", "bart", {"tuning": "lora"}),
    "prefix-t5": ("prefix", "t5", {"prefix_hidden_size": 32}),
    "prefix-bart": ("prefix", "bart", {"prefix_hidden_size": 32}),
    "tagger": ("tagger", "bert", {}),
    "tagger-lora": ("tagger", "bert", {"tuning": "lora"}),
    "detector": ("detector", "bert", {}),
}
UNFIT = {"generators": ("tagger", "tagger-lora", "detector"), "trainer": ("detector",)}


@pytest.fixture(scope="session", autouse=True)
def real_ordinary_sentences():
    """A tiny model would spell out the built-in sentences letter by letter, so only `built_in` tests have them."""
    real, unlabelled.ordinary_sentences = unlabelled.ordinary_sentences, list
    return real


@pytest.fixture
def built_in(real_ordinary_sentences, monkeypatch):
    monkeypatch.setattr(unlabelled, "ordinary_sentences", real_ordinary_sentences)
    return real_ordinary_sentences()


@pytest.fixture(scope="session")
def tiny():
    """Imported late, because the process that hands out the tests needs no torch."""
    return import_module("tests.tiny")


@pytest.fixture(scope="session")
def bart(tiny, tmp_path_factory):
    return tiny.save_bart(tmp_path_factory.mktemp("bart"))


@pytest.fixture(scope="session")
def t5(tiny, tmp_path_factory):
    return tiny.save_t5(tmp_path_factory.mktemp("t5"))


@pytest.fixture(scope="session")
def bert(tiny, tmp_path_factory):
    return tiny.save_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def classifier(tiny, tmp_path_factory):
    """Somebody else's checkpoint, which knows person and city."""
    tag_of = {name: f"B-{label}" for label in ("person", "city") for name in tiny.NAMES[label]}
    tags = ["O", "B-person", "I-person", "B-city", "I-city"]
    return tiny.save_classifier(tmp_path_factory.mktemp("classifier"), tags, tag_of)


def pytest_collection_modifyitems(items):
    """Leave out the kinds of model that a test's marks are not about."""

    def fits(item):
        kind = item.callspec.params.get("kind") if hasattr(item, "callspec") else None
        return not any(kind in kinds and item.get_closest_marker(mark) for mark, kinds in UNFIT.items())

    items[:] = filter(fits, items)
    items.sort(key=lambda item: item.path.name != "test_forgetting.py")  # The longest must not be left to the end.
    gc.freeze()  # Every training collects garbage, and would walk through all that the imports have made.


@pytest.fixture(scope="session", params=KINDS)
def kind(request):
    """Each way to make a model: a method's name, a backbone's folder, and options."""
    name, backbone, options = KINDS[request.param]
    return name, request.getfixturevalue(backbone), options


@pytest.fixture(scope="session")
def teacher(tiny, kind, tmp_path_factory):
    """A first step, on person and city, trained just enough to predict entities. Tests must not change it."""
    name, backbone, options = kind
    method, labels = tiny.start(name, backbone, **options), ["person", "city"]
    documents = [document.restricted_to(labels) for document in tiny.toy_documents(200)]
    arguments = tiny.arguments(tmp_path_factory.mktemp("teacher"), max_steps=40, learning_rate=5e-3)
    if name == "detector":
        return tiny.fitted(method, labels, documents, arguments)
    method = method.extended(labels)
    incremental_ner.IncrementalSeq2SeqTrainer(method, arguments, train_dataset=documents).train()
    method.model.eval()
    return method


@pytest.fixture(scope="session")
def learned(tiny, bart, tmp_path_factory):
    """A pointer with two steps, its folder, and what the second `learn` returned. Tests must not change them."""
    ner, quick = incremental_ner.IncrementalNER.from_backbone(bart, device="cpu", dtype="float32"), tiny.QUICK
    ner.learn(tiny.toy_documents(200), labels=["person"], **quick)
    result = ner.learn([Document(d.text, d.entities) for d in tiny.labelled("city", 600, seed=1)], epochs=2, **quick)
    folder = tmp_path_factory.mktemp("learned") / "model"
    ner.save_pretrained(folder)
    return ner, folder, result


@pytest.fixture
def model(learned, tmp_path):
    """A copy of that folder."""
    return shutil.copytree(learned[1], tmp_path / "model")


@pytest.fixture(scope="session")
def _with_drugs(tiny, classifier, tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector") / "model"
    ner = incremental_ner.IncrementalNER.from_backbone(classifier, device="cpu", dtype="float32")
    ner.learn(tiny.labelled("drug", 60), max_steps=40, disable_tqdm=True, save_to=folder)
    return folder


@pytest.fixture
def drugs(_with_drugs, tmp_path):
    """The folder of a detector that has the checkpoint's person and city, and drug as step 2."""
    return shutil.copytree(_with_drugs, tmp_path / "drugs")


@pytest.fixture
def run(capsys):
    """Runs a command in this process, and gives its exit code, standard output and standard error."""

    def command(*words):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main([str(word) for word in words])
        return (ending.value.code, *capsys.readouterr())

    return command


@pytest.fixture
def hub(monkeypatch, tmp_path_factory):
    """An empty Hub on loopback, and a client that may reach it and has an empty cache."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path_factory.mktemp("cache")))
    _hub.clear()
    return _hub
