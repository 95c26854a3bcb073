"""The `detector` method. No step changes what an earlier one has learned, so none needs a teacher."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn

from incremental_ner.core import Entity, ModelError
from incremental_ner.core.files import write_json
from incremental_ner.core.settings import setting
from incremental_ner.text import Span, Window

from ..backbone import FINGERPRINT, Backbone, fingerprint, hash_of_weights, other_backbone
from ..base import Method, MethodOptions
from ..capabilities import PART
from ..memory import MEMORY
from ..reader import Reader
from ..tagger.method import TaggerMethod, TaggerOptions
from ..targets import Sample
from . import catalogue
from .catalogue import CHECKPOINT, Catalogue, EntityType, parents_in, parts_in
from .evidence import Evidence, nested_in
from .finding import LEAST_GUESS, Finder
from .head import Head, tables_of
from .lessons import MANY_TYPES, Lesson, NewTypes, OnKnownTypes
from .overlaps import Overlaps
from .states import Packed, read, remove_capturing_hooks
from .training import train

TYPES = "detector.json"


@dataclass(frozen=True)
class DetectorOptions(MethodOptions):
    checkpoint_tags: str = setting("", "Names for a checkpoint's tags: O,B-person,I-person.")


class Stack(nn.Module):
    """The encoder and the heads, so that they move together."""

    def __init__(self, encoder: nn.Module, heads: Mapping[str, Head]) -> None:
        super().__init__()
        self.encoder, self.heads = encoder, nn.ModuleList(heads.values())

    @property
    def device(self) -> torch.device:
        return next(self.encoder.parameters()).device


class DetectorMethod(Method):
    """The encoder is a `tagger` that never trains, so a checkpoint's own types are read just as that method reads them.

    Steps share the encoder, and every head that they have in common.
    """

    name = "detector"
    options_class = DetectorOptions
    _least = 0.0

    def __init__(self, encoder: TaggerMethod, types: Catalogue, heads: Mapping[str, Head], options: Any) -> None:
        self.encoder, self._types = encoder, types
        self.heads = {part: heads[part].to(encoder.model.device) for part in sorted(parts_in(types))}
        super().__init__(Stack(encoder.model, self.heads).eval(), encoder.tokenizer, list(types), options)

    def __getstate__(self) -> dict[str, Any]:
        remove_capturing_hooks(self.encoder.model)
        return self.__dict__

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        with torch.device("meta"):  # A class gives its layers' states only once this process has constructed one.
            type(self.encoder.model)(self.encoder.model.config)

    @classmethod
    def training_defaults(cls, options: Any) -> dict[str, Any]:
        return {"learning_rate": 1e-3, "per_device_train_batch_size": 16, "num_train_epochs": 8}

    @classmethod
    def suits(cls, config: Any) -> bool:
        return TaggerMethod.suits(config)

    @classmethod
    def inherited_labels(cls, config: Any, options: Any) -> tuple[str, ...]:
        return TaggerMethod.inherited_labels(config, options)

    @classmethod
    def from_backbone(cls, backbone: Backbone, options: Any) -> Self:
        encoder = TaggerMethod.from_backbone(backbone, TaggerOptions(**asdict(options)))
        model = encoder.model  # Its hash is to cover the checkpoint's head too, and is taken before any rounding.
        outside = set(model.parameters()) - set(model.base_model.parameters()) if encoder.labels else ()
        model.head_hash = hash_of_weights(outside)
        types = {label: EntityType(((CHECKPOINT, row),)) for row, label in enumerate(encoder.labels)}
        return cls(encoder, types, {}, options)

    @classmethod
    def load(cls, folder: Path, backbone: Backbone, labels: Sequence[str], options: Any) -> Self:
        start = cls.from_backbone(backbone, options)
        if json.loads((folder / FINGERPRINT).read_bytes()) != start._fingerprint:
            raise other_backbone("The model", backbone.name)
        types, heads = _saved_in(folder)
        if list(types) != list(labels):
            raise ValueError(f"it has the types {list(types)}, and its history {list(labels)}")
        return start._next(types, heads)

    def save(self, folder: Path) -> None:
        write_json(folder / FINGERPRINT, self._fingerprint)
        write_json(folder / TYPES, {"types": self.saved_types})
        for part, head in self.heads.items():
            (folder / f"{PART}{part}.safetensors").write_bytes(head.to_bytes())

    @property
    def saved_types(self) -> list[dict[str, Any]]:
        return [{"label": label, **asdict(kind)} for label, kind in self._types.items()]

    @cached_property
    def reader(self) -> Reader:
        """No step may change the windows, or the earlier types' scores would change with them."""
        return Reader(self.encoder.reader.words, self.encoder.reader.budget, fixed=True)

    @property
    def nested(self) -> bool:
        return any(kind.nested for kind in self._types.values())

    @property
    def parents(self) -> Mapping[str, str]:
        return parents_in(self._types)

    def prepare_for_prediction(self, device: torch.device, dtype: torch.dtype | None = None) -> bool:
        """The heads keep their precision, so that `save` always writes them as they were learned."""
        self.model.to(device)
        return self.encoder.prepare_for_prediction(device, dtype)

    @torch.no_grad()
    def predict(self, windows: Sequence[Window]) -> list[list[Span]]:
        if not self.heads and MEMORY.get() is None:  # Nothing will need the states.
            names = {self.encoder.labels[kind.sources[0][1]]: label for label, kind in self._types.items()}
            found = self.encoder.predict(windows)
            return [[replace(span, label=names[span.label]) for span in own if span.label in names] for own in found]
        batches = (Packed.of(some, self.model.device) for some in read(self.encoder, windows))
        return [spans for batch in batches for spans in self._finder(batch).by_window(self._types)]

    def settled(self, entities: Sequence[Entity], *, keep_overlaps: bool) -> list[Entity]:
        return self._overlaps.settled(entities, keep_overlaps=keep_overlaps)

    def fitted(
        self,
        samples: Sequence[Sample],
        labels: Sequence[str],
        refines: Mapping[str, str],
        arguments: Any,
        on_update: Callable[[int, float], None],
    ) -> Self:
        known, parents = self._types, {**self.parents, **refines}
        nested = nested_in(samples, parents) | {label for label, kind in known.items() if kind.nested}
        lessons: list[Lesson] = []
        if new := [label for label in labels if label not in known and label not in refines]:
            lessons.append(NewTypes(new, samples, nested))
        if others := [label for label in labels if label not in new]:
            lessons.append(OnKnownTypes(others, samples, nested, known=known, parents=parents))
        self.model.to(arguments.device)
        evidence = Evidence(known, labels, parents)
        hooks: dict[str, Any] = {"finder": self._finder, "on_read": evidence.see, "on_update": on_update}
        train(lessons, samples, arguments, encoder=self.encoder, **hooks)
        evidence.gather()
        for finer in refines:
            evidence.check_counterexamples(finer)
        heads = {hashlib.sha256(lesson.head.to_bytes()).hexdigest()[:16]: lesson.head for lesson in lessons}
        many = new if len(new) >= MANY_TYPES else []
        taught = {
            label: EntityType(((part, row),), label in nested, evidence.takes(label), understated=label in many)
            for part, lesson in zip(heads, lessons, strict=True)
            for row, label in enumerate(lesson.labels)
        }
        return self._next(catalogue.taught(known, {label: taught[label] for label in labels}, parents), heads)

    def guessing(self, label: str) -> Self:
        guesser = self._next({label: self._types[label]}, {})
        guesser._least = LEAST_GUESS
        return guesser

    def renamed(self, old: str, new: str) -> Self:
        return self._next(catalogue.renamed(self._types, old, new), {})

    def without(self, labels: Sequence[str]) -> Self:
        return self._next(catalogue.without(self._types, labels), {})

    def merged(self, folder: Path, labels: Sequence[str]) -> Self:
        if json.loads((folder / FINGERPRINT).read_bytes()) != self._fingerprint:
            raise ModelError(
                "The other model is built on another encoder, whose states these types would misread. "
                "Learn its types from their data instead."
            )
        others, heads = _saved_in(folder)
        return self._next(catalogue.merged(self._types, others, labels), heads)

    def _next(self, types: Catalogue, heads: Mapping[str, Head]) -> Self:
        return type(self)(self.encoder, types, {**heads, **self.heads}, self.options)

    def _finder(self, batch: Packed) -> Finder:
        longest = {part: head.shape.longest for part, head in self.heads.items()}
        return Finder(batch, partial(tables_of, self.heads, batch), longest, self.encoder.labels, self._least)

    @cached_property
    def _overlaps(self) -> Overlaps:
        return Overlaps(self._types)

    @property
    def _fingerprint(self) -> dict[str, str]:
        return {**fingerprint(self.encoder.model, self.tokenizer), "head": self.encoder.model.head_hash}


def _saved_in(folder: Path) -> tuple[Catalogue, dict[str, Head]]:
    types = {each["label"]: EntityType.from_dict(each) for each in json.loads((folder / TYPES).read_bytes())["types"]}
    files = {path.stem.removeprefix(PART): path for path in folder.glob(f"{PART}*.safetensors")}
    return types, {part: Head.from_bytes(files[part].read_bytes()) for part in parts_in(types)}
