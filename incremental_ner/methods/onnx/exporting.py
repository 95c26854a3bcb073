"""A `detector` or `tagger` as graphs: the encoder's, and one for each head."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from incremental_ner.core import ModelError
from incremental_ner.core.files import write_json

from ..capabilities import PART
from ..detector.head import Head
from ..detector.layout import laid_out
from ..detector.method import DetectorMethod
from ..detector.states import Packed
from ..tagger.method import TaggerMethod
from ..tagger.words import WordEncoder
from .manifest import ENCODER, ONNX_MANIFEST, TOKENIZER, Manifest
from .runtime import library, run, session

TOLERANCE = 0.01
_SENTENCE = "Ida Lund met two colleagues from Oslo at 10:30, and they talked about the weather. "
_LOGGERS = ("", "torch.onnx", "torch.export", "onnxscript", "onnx_ir")

Inputs = Mapping[str, np.ndarray]


class HeadGraph(nn.Module):
    """`lengths` counts from 0, as far as a span can reach."""

    def __init__(self, head: Head) -> None:
        super().__init__()
        self.head = head

    def forward(self, states: Tensor, room: Tensor, lengths: Tensor) -> dict[str, Tensor]:
        return {"logits": self.head.logits(self.head(Packed(np.empty(0), (), (), states, room)), lengths.shape[0])}


def write_onnx(method: TaggerMethod | DetectorMethod, folder: Path, *, version: str, int8: bool) -> None:
    """Each graph is traced on small inputs, and must then give torch's numbers on large ones."""
    library()  # Before the exporter imports it.
    tagger, heads = (method.encoder, method.heads) if isinstance(method, DetectorMethod) else (method, {})
    codec, tokenizer, reader = tagger.codec, tagger.tokenizer, method.reader
    texts = [[_SENTENCE[:20], _SENTENCE[:31], _SENTENCE[:8]], [_SENTENCE * 40, "Yes", _SENTENCE * 2]]
    batches = [next(codec.batches(reader.windows(some), tokenizer.pad_token_id, 10**5))[1] for some in texts]
    encoder = WordEncoder(
        tagger.plain_model().cpu(), [*["probabilities"] * bool(tagger.labels), *["states"] * bool(heads)]
    )
    with _quietly(), TemporaryDirectory(dir=folder) as scratch:
        _write(encoder, batches, exact := Path(scratch if int8 else folder, ENCODER))
        if int8:
            _quantize(exact, folder / ENCODER)
        for part, head in heads.items():
            inputs = [_head_inputs(head, lengths) for lengths in ([3, 5], [90, 1, 40])]
            _write(HeadGraph(Head.from_bytes(head.to_bytes())), inputs, folder / f"{PART}{part}.onnx")
    (folder / TOKENIZER).write_text(tokenizer.backend_tokenizer.to_str(), encoding="utf-8")
    special = {"pad": tokenizer.pad_token_id, "unknown": tokenizer.unk_token_id}
    manifest = Manifest(
        version=f"{version}-int8" if int8 else version,
        labels=method.labels,
        int8=int8,
        reader={"budget": reader.budget, "limits": reader.limits and asdict(reader.limits), **special},
        codec={**vars(codec), "tags": codec.tags.names, "beginnings": list(codec.beginnings.items())},
        types=method.saved_types if isinstance(method, DetectorMethod) else None,
        longest={part: head.shape.longest for part, head in heads.items()},
        sizes={path.name: path.stat().st_size for path in sorted(folder.iterdir())},
    )
    write_json(folder / ONNX_MANIFEST, asdict(manifest))


def _head_inputs(head: Head, lengths: Sequence[int]) -> Inputs:
    room = laid_out(lengths, [()] * len(lengths)).rooms
    states = np.random.default_rng(0).standard_normal((len(room), head.shape.features), dtype=np.float32)
    return {"states": states * (room[:, None] > 0), "room": room, "lengths": np.arange(max(lengths))}


@torch.no_grad()
def _write(module: nn.Module, inputs: Sequence[Inputs], path: Path) -> None:
    small, large = ({name: torch.from_numpy(array) for name, array in each.items()} for each in inputs)
    fixed, expected = {"states": [1]}, module.eval()(**large)
    shapes = {
        name: {axis: torch.export.Dim.DYNAMIC for axis in range(tensor.ndim) if axis not in fixed.get(name, ())}
        for name, tensor in small.items()
    }
    try:
        settings: dict[str, Any] = {"dynamic_shapes": shapes, "output_names": list(expected), "verbose": False}
        program: Any = torch.onnx.export(module, kwargs=small, dynamo=True, **settings)
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # Stack traces, with the paths of the machine that exports.
        program.save(path, external_data=True)
        found = run(session(path), inputs[1])
    except OSError:
        raise
    except Exception as error:  # The exporter passes on errors of every kind.
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise ModelError(f"torch cannot export this encoder to ONNX: {cause} Export it without --to.") from error
    if not all(np.allclose(found[name], own, rtol=TOLERANCE, atol=TOLERANCE) for name, own in expected.items()):
        raise ModelError("In ONNX Runtime this encoder gives other numbers than in torch. Export it without --to.")


def _quantize(exact: Path, path: Path) -> None:
    """Weights of 7 bits, because without VNNI a processor's sums of 8-bit products overflow."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load(exact)
    del model.graph.value_info[:]
    settings = {"per_channel": True, "reduce_range": True, "use_external_data_format": True}
    quantize_dynamic(model, path, op_types_to_quantize=["MatMul"], **settings)


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantizer warn of their own internals."""
    levels = {logger: logger.level for logger in map(logging.getLogger, _LOGGERS)}
    try:
        for logger in levels:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
