"""A method from outside the package: a tagger of one-word entities, in which class 0 is none and class n the nth type.

accelerate launch --cpu examples/run_cner.py --method_module examples/own_method.py --method word-tagger \
    --model_name_or_path google-bert/bert-base-cased --dataset demo --protocol split-all --output_dir runs/own
"""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from transformers import AutoModelForTokenClassification

from incremental_ner import Backbone, Method, Span, Target, Window, register_method


@register_method
class WordTagger(Method):
    name = "word-tagger"

    @classmethod
    def training_defaults(cls, options: Any) -> dict[str, Any]:
        return {"learning_rate": 5e-5, "label_augmentation": False, "distillation": True}

    @classmethod
    def suits(cls, config: Any) -> bool:
        return config.model_type == "bert"

    @classmethod
    def from_backbone(cls, backbone: Backbone, options: Any) -> Self:
        model = backbone.load(AutoModelForTokenClassification, num_labels=1, use_kernels=False)
        return cls(model, backbone.tokenizer(), (), options)

    @classmethod
    def load(cls, folder: Path, backbone: Backbone, labels: Sequence[str], options: Any) -> Self:
        model = AutoModelForTokenClassification.from_pretrained(folder, use_kernels=False)
        return cls(model, backbone.tokenizer(), labels, options)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)

    def extended(self, new_labels: Sequence[str]) -> Self:
        model, labels = copy.deepcopy(self.model), [*self.labels, *new_labels]
        model.config.num_labels = len(labels) + 1
        model.classifier = torch.nn.Linear(model.config.hidden_size, len(labels) + 1)
        return type(self)(model, self.tokenizer, labels, self.options)

    def encode(self, window: Window, gold: Sequence[Span], pseudo: Sequence[Span] = ()) -> Target:
        labels = [0] * len(window.tokens)
        for span in [*gold, *pseudo]:
            labels[span.first] = self.labels.index(span.label) + 1
        places = [(span, range(span.first, span.first + 1)) for span in pseudo]
        return Target(window, [word[0] for word in window.tokens], labels, gold=list(gold), pseudo=places)

    def predict(self, windows: Sequence[Window]) -> list[list[Span]]:
        rows = self._probabilities([self.encode(window, []) for window in windows])
        best = [[(n, word.index(max(word)), max(word)) for n, word in enumerate(row)] for row in rows]
        return [[Span(n, n, self.labels[tag - 1], score) for n, tag, score in row if tag] for row in best]

    def soft_labels(self, targets: Sequence[Target]) -> list[dict[int, Mapping[int, float]]]:
        """The teacher speaks at every word but the new types'."""
        return [
            {n: dict(enumerate(word)) for n, word in enumerate(row) if target.labels[n] <= len(self.labels)}
            for row, target in zip(self._probabilities(targets), targets, strict=True)
        ]

    @torch.no_grad()
    def _probabilities(self, targets: Sequence[Target]) -> list[list[list[float]]]:
        inputs = {name: tensor.to(self.model.device) for name, tensor in self.collate(targets).items()}
        rows = self.model(**inputs).logits.softmax(-1)
        return [row[: len(target.labels)].tolist() for row, target in zip(rows, targets, strict=True)]
