"""The graphs in ONNX Runtime. Words, windows, tags, spans and overlaps go through the same code as with torch."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from tokenizers import Tokenizer

from incremental_ner.core import Entity, ModelError, SettingsError
from incremental_ner.core.extras import require
from incremental_ner.text import Span, Window

from ..capabilities import PART
from ..detector.catalogue import Catalogue, EntityType, parents_in
from ..detector.finding import LEAST_GUESS, Finder
from ..detector.layout import Layout, laid_out
from ..detector.overlaps import Overlaps
from ..padding import CPU_ENCODER_TOKENS
from ..reader import Reader, WindowLimits
from ..tagger.codec import TaggerCodec, by_window
from ..tagger.tags import TagSet
from .manifest import ENCODER, TOKENIZER, Manifest


def open_onnx(folder: Path, *, device: object, dtype: object) -> "OnnxTagger":
    if str(device or "cpu") != "cpu" or dtype is not None:
        raise SettingsError(
            f"{folder} is an export to ONNX: it runs on the CPU, as it was written. Give no device or dtype."
        )
    require("onnx", "An export to ONNX", "onnxruntime")
    manifest = Manifest.read(folder)
    for name, size in manifest.sizes.items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            raise ModelError(f"{folder / name} is missing or damaged. Copy the whole folder, or export it again.")
    try:
        return (OnnxTagger if manifest.types is None else OnnxDetector)(folder, manifest)
    except Exception as error:  # Neither library's errors have a base of their own.
        raise ModelError(f"{folder} is damaged: {error}. Export the model again.") from error


def library() -> Any:
    """ONNX Runtime reports on its use to its makers, unless it is told not to before it starts."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def session(path: Path) -> Any:
    """Its threads do not spin while they wait, because the sessions of one model take turns."""
    onnxruntime = library()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def run(graph: Any, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """An export drops the inputs that it does not use."""
    used = {each.name: inputs[each.name] for each in graph.get_inputs()}
    return dict(zip((each.name for each in graph.get_outputs()), graph.run(None, used), strict=True))


class SavedTokenizer:
    """What `WordTokenizer` needs of one of transformers' tokenizers."""

    def __init__(self, path: Path, pad_token_id: int, unk_token_id: int | None) -> None:
        self.backend_tokenizer = Tokenizer.from_file(str(path))
        self.pad_token_id, self.unk_token_id = pad_token_id, unk_token_id

    def tokenize(self, text: str) -> list[str]:
        return self.backend_tokenizer.encode(text, add_special_tokens=False).tokens


class OnnxTagger:
    name = "tagger"

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest, self.labels = folder, manifest, tuple(manifest.labels)
        codec, reader = manifest.codec, manifest.reader
        self._codec = TaggerCodec(**{**codec, "tags": TagSet(codec["tags"]), "beginnings": dict(codec["beginnings"])})
        self._tokenizer = SavedTokenizer(folder / TOKENIZER, reader["pad"], reader["unknown"])
        self.reader = Reader(self._codec.word_tokenizer(self._tokenizer), reader["budget"])
        self.reader.keep_to(reader["limits"] and WindowLimits(**reader["limits"]))
        self._encoder = session(folder / ENCODER)

    def __reduce__(self) -> tuple[Any, ...]:
        """A session cannot be pickled."""
        return type(self), (self.folder, self.manifest)

    def predict(self, windows: Sequence[Window]) -> list[list[Span]]:
        return [spans for some, outputs in self._read(windows) for spans in self._tagged(some, outputs)]

    def _read(self, windows: Sequence[Window]) -> Iterator[tuple[Sequence[Window], dict[str, np.ndarray]]]:
        for some, inputs in self._codec.batches(windows, self._tokenizer.pad_token_id, CPU_ENCODER_TOKENS):
            yield some, run(self._encoder, inputs)

    def _tagged(self, windows: Sequence[Window], outputs: Mapping[str, np.ndarray]) -> list[list[Span]]:
        if "probabilities" not in outputs:
            return [[] for _ in windows]
        return list(map(self._codec.spans, windows, by_window(outputs["probabilities"], windows)))


class OnnxDetector(OnnxTagger):
    name = "detector"

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        super().__init__(folder, manifest)
        self._heads = {part: session(folder / f"{PART}{part}.onnx") for part in manifest.longest}
        self._find({each["label"]: EntityType.from_dict(each) for each in manifest.types or ()}, least=0.0)

    def predict(self, windows: Sequence[Window]) -> list[list[Span]]:
        found = []
        for some, outputs in self._read(windows):
            batch = laid_out([len(window.tokens) for window in some], self._tagged(some, outputs))
            known = self.manifest.longest, self._codec.tags.labels
            found += Finder(batch, partial(self._tables, batch, outputs), *known, self._least).by_window(self._types)
        return found

    def settled(self, entities: Sequence[Entity], *, keep_overlaps: bool) -> list[Entity]:
        return self._overlaps.settled(entities, keep_overlaps=keep_overlaps)

    def guessing(self, label: str) -> Self:
        guesser = object.__new__(type(self))
        vars(guesser).update(vars(self))
        guesser._find({label: self._types[label]}, least=LEAST_GUESS)
        return guesser

    def _find(self, types: Catalogue, *, least: float) -> None:
        self._types, self._least, self._overlaps, self.parents = types, least, Overlaps(types), parents_in(types)
        self.labels, self.nested = tuple(types), any(kind.nested for kind in types.values())

    def _tables(self, batch: Layout, outputs: Mapping[str, np.ndarray], longest: Mapping[str, int]) -> dict[str, Any]:
        states = np.zeros((len(batch.rooms), outputs["states"].shape[1]), dtype=np.float32)
        states[batch.rooms > 0] = outputs["states"]
        inputs = {part: {"states": states, "room": batch.rooms, "lengths": np.arange(n)} for part, n in longest.items()}
        return {part: run(self._heads[part], own)["logits"] for part, own in inputs.items()}
