"""Six steps with each method's defaults, in which the teacher is unsure of half of every old type's mentions.

A type has two names. The training data marks the second in only two sentences of three, so a model that is true to its
data finds that name, but doubts it. Wherever such doubt is taught as absence, the name is lost for good.
"""

import random
from statistics import fmean

import pytest

from incremental_ner import Document, Entity
from incremental_ner.experiment import parse_settings, run_experiment
from tests.tiny import FILLERS, NAMES, pretrain_t5, write_conll

_WORDS = [name for names in NAMES.values() for name in names]
TYPES = {label: _WORDS[2 * number : 2 * number + 2] for number, label in enumerate("uvwxyz")}


def sentences(count, seed, marked=1.0):
    """Each has names of one to four types."""
    draw, documents = random.Random(seed), []
    for _ in range(count):
        words = [(draw.choice(TYPES[label]), label) for label in sorted(draw.sample(list(TYPES), draw.randint(1, 4)))]
        words.insert(draw.randint(0, len(words)), (draw.choice(FILLERS), None))
        text, entities = "", []
        for word, label in words:
            if label and (word == TYPES[label][0] or draw.random() < marked):
                entities.append(Entity(len(text), len(text) + len(word), label))
            text += word + " "
        documents.append(Document(text.strip(), entities))
    return documents


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    write_conll(folder / "train.txt", sentences(6 * 300, seed=0, marked=2 / 3))
    write_conll(folder / "dev.txt", sentences(6 * 40, seed=1))
    write_conll(folder / "test.txt", sentences(200, seed=2))
    return folder


@pytest.fixture(scope="module")
def t5(tmp_path_factory):
    return pretrain_t5(tmp_path_factory.mktemp("t5"), TYPES, sentences)


@pytest.mark.parametrize(
    ("backbone", "flags"),
    [
        ("bart", "--learning_rate=1e-3 --num_train_epochs=3"),
        ("t5", ""),
        ("bert", "--method=tagger --learning_rate=2e-3 --num_train_epochs=3"),
    ],
    ids=["pointer", "prefix", "tagger"],
)
def test_recall_holds_for_six_steps_where_a_naive_run_loses_it_in_three(corpus, backbone, flags, request, tmp_path):
    words = f"{flags} --protocol=split-all --use_cpu --bf16=false --disable_tqdm --per_device_train_batch_size=16"
    words = [*words.split(), f"--model_name_or_path={request.getfixturevalue(backbone)}", f"--data_dir={corpus}"]
    results = run_experiment(parse_settings([*words, f"--output_dir={tmp_path / 'ours'}"]))
    recall = {
        label: [step["per_label"][label]["recall"] for step in results["steps"][number:]]
        for number, label in enumerate(TYPES)
    }
    losses = [steps[0] - steps[-1] for steps in recall.values() if len(steps) > 1]
    assert fmean(steps[0] for steps in recall.values()) > 0.6, recall  # The sure names alone would give 0.5.
    assert fmean(losses) < 0.07 and max(losses) < 0.25, recall
    assert results["steps"][-1]["micro_f1"] > 0.6  # It does not keep them by finding everything.

    naive = ["--baseline=naive", "--stop_after_step=3", f"--output_dir={tmp_path / 'naive'}"]
    first, _, last = (step["per_label"]["u"]["f1"] for step in run_experiment(parse_settings(words + naive))["steps"])
    assert last < 0.5 * first
    assert results["steps"][2]["per_label"]["u"]["f1"] >= 0.9 * results["steps"][0]["per_label"]["u"]["f1"]
