"""`transformers.pipeline("incremental-ner", model=...)`. It is registered on import, which must load no method."""

from collections.abc import Iterator
from typing import Any, Self

import torch
from transformers import AutoConfig, Pipeline, PreTrainedConfig
from transformers.pipelines import PIPELINE_REGISTRY

import incremental_ner
from incremental_ner.core import Entity

_LOADING = ("step", "backbone", "revision", "token", "cache_dir", "local_files_only")
_PREDICTING = ("min_score", "keep_overlaps")


class IncrementalNERConfig(PreTrainedConfig):
    """The config.json at a model's root, by which `pipeline` finds its way here."""

    model_type = "incremental-ner"


class PipelineModel:
    """What a pipeline takes for its model. It is loaded on the CPU, for the pipeline to move."""

    def __init__(self, ner: "incremental_ner.IncrementalNER") -> None:
        self.ner, self.config = ner, IncrementalNERConfig()

    @classmethod
    def from_pretrained(cls, name: str, *, dtype: Any = None, **keywords: Any) -> Self:
        loading = {key: keywords[key] for key in _LOADING if key in keywords}
        loading |= {"device": "cpu", "dtype": None if dtype == "auto" else dtype}
        return cls(incremental_ner.IncrementalNER.from_pretrained(name, **loading))

    @property
    def device(self) -> torch.device:
        return torch.device(self.ner.device)

    def to(self, device: torch.device) -> Self:
        self.ner.to(device)
        return self

    def save_pretrained(self, folder: str, **_: Any) -> None:
        self.ner.save_pretrained(folder)

    def can_generate(self) -> bool:
        return False


class IncrementalNERPipeline(Pipeline):
    """Gives the rows of the stock NER pipeline: a list for a text, and a list of lists for several."""

    _load_tokenizer = _load_processor = _load_image_processor = _load_feature_extractor = _load_video_processor = False

    def __call__(self, inputs: Any, **keywords: Any) -> Any:
        """Many texts go to `predict_many`, which makes better batches than a data loader can."""
        settings = {**self._forward_params, **self._sanitize_parameters(**keywords)[1]}
        if isinstance(inputs, str):
            return self.postprocess(self._forward(self.preprocess(inputs), **settings))
        rows = map(self.postprocess, self.model.ner.predict_many(inputs, **settings))
        return rows if isinstance(inputs, Iterator) else list(rows)

    def _sanitize_parameters(self, **keywords: Any) -> tuple[dict[str, Any], ...]:
        return {}, {name: keywords[name] for name in _PREDICTING if keywords.get(name) is not None}, {}

    def preprocess(self, text: str) -> str:
        return text

    def _forward(self, text: str, **settings: Any) -> list[Entity]:
        return self.model.ner.predict(text, **settings)

    def postprocess(self, entities: list[Entity]) -> list[dict[str, Any]]:
        return [entity.to_row() for entity in entities]


AutoConfig.register(IncrementalNERConfig.model_type, IncrementalNERConfig)
PIPELINE_REGISTRY.register_pipeline("incremental-ner", IncrementalNERPipeline, pt_model=PipelineModel, type="text")
