"""The spaCy component. spaCy imports this for every pipeline, so importing it must not load torch."""

import shutil
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import minibatch

import incremental_ner
from incremental_ner.core import Entity, SettingsError
from incremental_ner.methods.onnx.manifest import is_onnx

_DEFAULTS = {"model": "", "step": None, "device": None, "min_score": 0.0, "spans_key": None, "overwrite": False}
_SAVED = "model"


class EntityComponent:
    """`doc.spans[spans_key]` gets every entity, and `doc.ents` those that stand where several overlap.

    The group's `attrs` have each span's `scores`, and in `offsets` the characters of each of its entity's fragments.
    """

    def __init__(self, model: str, opening: dict[str, Any], min_score: Any, spans_key: str, overwrite: bool) -> None:
        self._model, self._opening = model, opening
        self.min_score, self.spans_key, self.overwrite = min_score, spans_key, overwrite

    @cached_property
    def ner(self) -> "incremental_ner.IncrementalNER":
        """Opened when it is first needed: a saved pipeline has its own copy, and `model` may be gone."""
        return incremental_ner.IncrementalNER.from_pretrained(self._model, **self._opening)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.ner.labels

    @property
    def hide_labels(self) -> bool:
        """`spacy.load` lists every component's labels before it has read the components' own files."""
        return "ner" not in vars(self)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            found = self.ner.predict_with_overlaps([doc.text for doc in batch], min_score=self.min_score)
            for doc, (every, standing) in zip(batch, found, strict=True):
                self._mark(doc, every, standing)
                yield doc

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        """With the backbone, so that the pipeline needs no other folder and no network."""
        saved = Path(path, _SAVED)
        if saved.resolve() == Path(self._model).resolve():
            return
        saved.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=saved.parent) as scratch:
            if is_onnx(self._model):
                shutil.copytree(self._model, Path(scratch, "new"))
            else:
                self.ner.export(Path(scratch, "new"), to="incremental-ner")
            if saved.exists():
                saved.rename(Path(scratch, "old"))
            Path(scratch, "new").rename(saved)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        self._model, self._opening = str(Path(path, _SAVED).absolute()), {**self._opening, "step": None}
        self.ner = incremental_ner.IncrementalNER.from_pretrained(self._model, **self._opening)
        return self

    def _mark(self, doc: Doc, every: Sequence[Entity], standing: Sequence[Entity]) -> None:
        spans = {entity: _span(doc, entity) for entity in (*every, *standing)}
        attrs = {"scores": [e.score for e in spans], "offsets": [[list(piece) for piece in e.pieces] for e in spans]}
        doc.spans[self.spans_key] = SpanGroup(doc, name=self.spans_key, spans=list(spans.values()), attrs=attrs)
        longest_first = sorted(
            (e for e in standing if not e.fragments), key=lambda e: (e.start - e.end, -(e.score or 0))
        )
        ours, kept, taken = [spans[entity] for entity in longest_first], [], set[int]()
        for span in [*ours, *doc.ents] if self.overwrite else [*doc.ents, *ours]:
            if taken.isdisjoint(tokens := range(span.start, span.end)):
                kept.append(span)
                taken.update(tokens)
        doc.set_ents(kept, default="outside")


def _span(doc: Doc, entity: Entity) -> Span:
    span: Any = doc.char_span(entity.start, entity.end, label=entity.label, alignment_mode="expand")
    if (span.start_char, span.end_char) != (entity.start, entity.end):
        warnings.warn(
            "An entity starts or ends inside one of spaCy's tokens, so its span is widened to whole tokens. "
            "The span group's attrs['offsets'] has each entity's own characters.",
            stacklevel=1,
        )
    return span


@Language.factory("incremental_ner", default_config=_DEFAULTS, assigns=["doc.ents", "doc.spans"])
def make_component(
    nlp: Language,
    name: str,
    model: str,
    step: int | None,
    device: str | None,
    min_score: float | dict[str, float],
    spans_key: str | None,
    overwrite: bool,
) -> EntityComponent:
    if not model:
        raise SettingsError('Name a folder, or an id on the Hub: add_pipe("incremental_ner", config={"model": ...}).')
    return EntityComponent(model, {"step": step, "device": device}, min_score, spans_key or name, overwrite)
