"""The protocols as `datasets` builders."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import datasets

from incremental_ner.core import Document

from .corpus import Corpus
from .presets import preset_named
from .splits import fingerprint, make_steps
from .tasks import Order

_TEXT, _NUMBER = datasets.Value("string"), datasets.Value("int64")
_ENTITY = {"start": _NUMBER, "end": _NUMBER, "label": _TEXT, "text": _TEXT, "fragments": [[_NUMBER]]}


class _StepsBuilder(datasets.GeneratorBasedBuilder):
    def __init__(
        self,
        corpus: Corpus,
        *,
        protocol: str = "fg-1-pg-1",
        preset: str | None = None,
        order: Order = None,
        slices: str | Path | None = None,
        train_fraction: float = 1.0,
        joint: bool = False,
        seed: int = 0,
        cache_dir: str | Path | None = None,
    ) -> None:
        self._steps = make_steps(
            corpus,
            protocol,
            preset=None if preset is None else preset_named(preset),
            order=order,
            slices=slices,
            train_fraction=train_fraction,
            joint=joint,
            seed=seed,
        )
        self.step_labels = [step.labels for step in self._steps]
        # The cache's key is the config's name, which must therefore change with the contents.
        super().__init__(
            cache_dir=None if cache_dir is None else str(cache_dir),
            dataset_name="incremental_ner",
            config_name=fingerprint(self._steps),
        )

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
    """

    def __init__(self, data_dir: str | Path, **keywords: Any) -> None:
        super().__init__(Corpus.from_folder(data_dir), **keywords)


class DatasetDictStepsBuilder(_StepsBuilder):
    """As `ConllStepsBuilder`, from a `DatasetDict` whose rows `documents_from_dataset` reads."""

    def __init__(
        self,
        dataset: Mapping[str, Any],
        *,
        tag_column: str = "ner_tags",
        tag_names: Sequence[str] | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(Corpus.from_dataset_dict(dataset, tag_column=tag_column, tag_names=tag_names), **keywords)
