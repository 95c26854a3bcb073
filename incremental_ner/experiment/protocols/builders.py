"""The protocols as `datasets` builders."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import datasets

from incremental_ner.core import Document

from .corpus import Corpus
from .presets import preset_named
from .splits import fingerprint, make_steps

_TEXT, _NUMBER = datasets.Value("string"), datasets.Value("int64")
_ENTITY = {"start": _NUMBER, "end": _NUMBER, "label": _TEXT, "text": _TEXT, "fragments": [[_NUMBER]]}


class _StepsBuilder(datasets.GeneratorBasedBuilder):
    def __init__(
        self, corpus: Corpus, *, preset: str | None = None, cache_dir: str | Path | None = None, **protocol: Any
    ) -> None:
        self._steps = make_steps(corpus, preset=None if preset is None else preset_named(preset), **protocol)
        self.step_labels = [step.labels for step in self._steps]
        # The cache's key is the config's name, which must therefore change with the contents.
        super().__init__(str(cache_dir) if cache_dir else None, "incremental_ner", config_name=fingerprint(self._steps))

    def _info(self) -> datasets.DatasetInfo:
        columns = {"id": _TEXT, "text": _TEXT, "entities": [_ENTITY], "annotated_labels": [_TEXT]}
        return datasets.DatasetInfo(features=datasets.Features(columns))

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        return [
            datasets.SplitGenerator(f"{part}_{number}", {"documents": documents})
            for number, step in enumerate(self._steps, start=1)
            for part, documents in (("train", step.train), ("dev", step.dev), ("test", step.test))
            if documents
        ]

    def _generate_examples(self, documents: Sequence[Document]) -> Iterator[tuple[int, dict[str, Any]]]:  # type: ignore[override]
        for number, document in enumerate(documents):
            entities = [{name: getattr(entity, name) for name in _ENTITY} for entity in document.entities]
            yield number, {**document.to_dict(), "entities": entities}


class ConllStepsBuilder(_StepsBuilder):
    """The splits `train_N`, `dev_N` and `test_N` of each step N, from a folder's train, dev and test files.

    The keywords are protocol, preset, order, slices, train_fraction, joint, seed and cache_dir. An empty split is
    left out. `step_labels` holds each step's new types. Like every builder, this keeps the text in its cache.

    >>> ConllStepsBuilder("corpus", protocol="split-all").download_and_prepare()
    """

    def __init__(self, data_dir: str | Path, **keywords: Any) -> None:
        super().__init__(Corpus.from_folder(data_dir), **keywords)


class DatasetDictStepsBuilder(_StepsBuilder):
    """As `ConllStepsBuilder`, from a `DatasetDict` whose rows `documents_from_dataset` reads.

    It also takes that function's tag_column and tag_names.

    >>> DatasetDictStepsBuilder(dataset, protocol="fg-1-pg-1").step_labels
    """

    def __init__(self, dataset: Mapping[str, Any], **keywords: Any) -> None:
        columns = {name: keywords.pop(name) for name in ("tag_column", "tag_names") if name in keywords}
        super().__init__(Corpus.from_dataset_dict(dataset, **columns), **keywords)
