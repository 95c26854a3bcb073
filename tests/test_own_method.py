"""The seam fits a method from outside the package that tags instead of generating."""

import copy

import pytest
import torch
from transformers import AutoModelForTokenClassification, BertConfig, BertModel

from incremental_ner import IncrementalNER, IncrementalNERError, Method, register_method
from incremental_ner.data.windows import Span
from incremental_ner.methods.base import METHODS, Target
from tests.tiny import bart_tokenizer, labelled, toy_documents


class WordTagger(Method):
    """One-word entities only: class 0 is none, and class n is the nth type."""

    name = "word-tagger"

    @classmethod
    def suits(cls, config):
        return config.model_type == "bert"

    @classmethod
    def from_backbone(cls, backbone, options):
        return cls(backbone.load(AutoModelForTokenClassification, num_labels=1), backbone.tokenizer(), (), options)

    @classmethod
    def load(cls, folder, backbone, labels, options):
        return cls(AutoModelForTokenClassification.from_pretrained(folder), backbone.tokenizer(), labels, options)

    def save(self, folder):
        self.model.save_pretrained(folder)

    def extended(self, new_labels):
        model, labels = copy.deepcopy(self.model), [*self.labels, *new_labels]
        model.config.num_labels = len(labels) + 1
        model.classifier = torch.nn.Linear(model.config.hidden_size, len(labels) + 1)
        return type(self)(model, self.tokenizer, labels, self.options)

    def encode(self, window, gold, pseudo=()):
        labels = [0] * len(window.tokens)
        for span in [*gold, *pseudo]:
            labels[span.first] = self.labels.index(span.label) + 1
        places = [(span, range(span.first, span.first + 1)) for span in pseudo]
        return Target(window, [word[0] for word in window.tokens], labels, gold=list(gold), pseudo=places)

    @torch.no_grad()
    def _probabilities(self, targets):
        rows = self.model(**self.collate(targets)).logits.softmax(-1)
        return [row[: len(target.labels)].tolist() for row, target in zip(rows, targets, strict=True)]

    def predict(self, windows):
        rows = self._probabilities([self.encode(window, []) for window in windows])
        best = [[(n, word.index(max(word)), max(word)) for n, word in enumerate(row)] for row in rows]
        return [[Span(n, n, self.labels[tag - 1], score) for n, tag, score in row if tag] for row in best]

    def soft_labels(self, targets):
        return [
            {n: dict(enumerate(word)) for n, word in enumerate(row) if target.labels[n] <= len(self.labels)}
            for row, target in zip(self._probabilities(targets), targets, strict=True)
        ]


def test_a_tagger_keeps_its_old_type_by_distillation_alone(tmp_path, request):
    register_method(WordTagger)
    request.addfinalizer(lambda: METHODS.pop(WordTagger.name))
    tokenizer, sizes = bart_tokenizer(), {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes)).save_pretrained(tmp_path / "bert")
    tokenizer.save_pretrained(tmp_path / "bert")
    ner = IncrementalNER.from_backbone(tmp_path / "bert", device="cpu")
    for seed, label in enumerate(["person", "city"]):
        ner.learn(labelled(label, 80, seed), learning_rate=5e-3, label_augmentation=False, distillation=True)
    ner.save_pretrained(tmp_path / "model")
    scores = IncrementalNER.from_pretrained(tmp_path / "model", device="cpu").evaluate(toy_documents(40, seed=9))
    assert min(scores.per_label[label].f1 for label in ("person", "city")) > 0.95


def test_a_name_cannot_be_taken_twice():
    with pytest.raises(IncrementalNERError, match="already"):
        register_method(type("Other", (WordTagger,), {"name": "prefix"}))
