import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification

from incremental_ner import IncrementalSeq2SeqTrainer
from incremental_ner.learning.selection import trainable_weights
from incremental_ner.methods.tagger.modeling import lower_weights
from tests.tiny import arguments, bert_tokenizer, labelled, start


@pytest.fixture(scope="module")
def deep(bert, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deep")
    AutoModel.from_config(AutoConfig.from_pretrained(bert, num_hidden_layers=2)).save_pretrained(folder)
    bert_tokenizer().save_pretrained(folder)
    return folder


def changed_by_a_step(backbone, folder, *, taught=True):
    previous = backbone.extended(["person"])
    student = previous.extended(["drug"])
    before = trainable_weights(student.model)
    settings = arguments(folder, frozen_layers=0.5)
    teacher = previous if taught else None
    IncrementalSeq2SeqTrainer(student, settings, teacher=teacher, train_dataset=labelled("drug", 8)).train()
    return " ".join(name for name, w in before.items() if not torch.equal(w, student.model.get_parameter(name)))


@pytest.mark.parametrize("tuning", ["full", "lora"])
def test_a_step_with_a_teacher_changes_only_the_upper_layer_and_the_head(deep, tuning, tmp_path):
    changed = changed_by_a_step(start("tagger", deep, tuning=tuning), tmp_path)
    assert [part in changed for part in ("embeddings", "layer.0", "layer.1", "classifier")] == [
        False,
        False,
        True,
        True,
    ]


def test_a_step_without_a_teacher_trains_every_layer(deep, tmp_path):
    changed = changed_by_a_step(start("tagger", deep), tmp_path, taught=False)
    assert all(part in changed for part in ("position_embeddings", "layer.0", "layer.1"))


def test_word_embeddings_that_are_asked_for_are_trained(deep, tmp_path):
    changed = changed_by_a_step(start("tagger", deep, train_word_embeddings=True), tmp_path)
    assert [part in changed for part in ("word_embeddings", "position_embeddings", "layer.0")] == [True, False, False]


@pytest.mark.parametrize(
    ("kind", "frozen", "free"),
    [
        ("roberta", ["roberta.embeddings.", "roberta.encoder.layer.0.", "roberta.encoder.layer.1."], "layer.2."),
        ("distilbert", ["distilbert.embeddings.", *(f"distilbert.transformer.layer.{n}." for n in (0, 1))], "layer.2."),
        ("modernbert", ["model.embeddings.", "model.layers.0.", "model.layers.1."], "final_norm"),
        ("albert", [], "albert_layers.0."),
    ],
)
def test_half_of_five_layers_is_the_lowest_two_and_the_embeddings(kind, frozen, free):
    with torch.device("meta"):
        model = AutoModelForTokenClassification.from_config(AutoConfig.for_model(kind, num_hidden_layers=5))
    names = {weight: name for name, weight in model.named_parameters()}
    assert any(free in name for name in names.values())
    assert [names[w] for w in lower_weights(model, 0.5)] == [n for n in names.values() if n.startswith(tuple(frozen))]
    assert lower_weights(model, 0.1) == []


def test_a_frozen_layer_gets_no_dropout(deep, tmp_path):
    method, modes = start("tagger", deep), set()
    for number, layer in enumerate(method.model.bert.encoder.layer):
        layer.attention.self.register_forward_hook(
            lambda module, *_, number=number: modes.add((number, module.training)) if torch.is_grad_enabled() else None
        )
    changed_by_a_step(method, tmp_path)
    assert modes == {(0, False), (1, True)}
