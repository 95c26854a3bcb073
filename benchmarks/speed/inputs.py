"""The flags that the benchmarks share, and the corpus and models that they name."""

import argparse
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers.utils.logging import disable_progress_bar

from incremental_ner import Document, IncrementalNERError
from incremental_ner.core import labels_in
from incremental_ner.experiment.protocols.corpus import Corpus, demo_corpus
from incremental_ner.experiment.protocols.presets import preset_named
from incremental_ner.methods.backbone import Backbone
from incremental_ner.methods.devices import choose_device
from incremental_ner.storage.history import History
from incremental_ner.storage.weights import load_last_step

from .untrained import base_config, untrained_method

BLOCK = 64


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def device(name: str) -> torch.device:
    try:
        return choose_device(name)
    except IncrementalNERError as error:  # argparse would drop the reason.
        raise argparse.ArgumentTypeError(str(error)) from None


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except IncrementalNERError as error:
        sys.exit(f"error: {error}")


def parser_for(description: str | None) -> argparse.ArgumentParser:
    disable_progress_bar()
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--data_dir", help="the folder with CoNLL-2003's files; without it, the demo corpus")
    parser.add_argument("--device", type=device, default=choose_device(), help="cpu or cuda")
    parser.add_argument("--rounds", type=positive, default=3, help="how often each contender runs")
    return parser


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    model = parser.add_mutually_exclusive_group(required=True)
    model.add_argument("--model", type=Path, help="a saved model's folder")
    model.add_argument("--untrained", choices=["pointer", "prefix"], help="random weights, and outputs of fixed length")


def corpus_of(flags: argparse.Namespace) -> Corpus:
    if flags.data_dir is None:
        return demo_corpus()
    return Corpus.from_folder(flags.data_dir).spelt_as(preset_named("conll2003"))


def method_of(flags: argparse.Namespace, corpus: Corpus) -> Any:
    """The saved model's last step, or an untrained first step with all of the corpus's types."""
    if flags.model is not None:
        method = load_last_step(flags.model, History.read(flags.model))
    else:
        with TemporaryDirectory() as folder:
            texts = [document.text for document in corpus.train]
            start = untrained_method(flags.untrained, base_config(flags.untrained), texts, Path(folder))
            method = as_saved(start.extended(labels_in(corpus.train)), Path(folder, "step"), backbone=Path(folder))
    method.model.eval()
    method.prepare_for_prediction(flags.device)
    return method


def as_saved(method: Any, folder: Path, *, backbone: Path) -> Any:
    method.save(folder)
    return method.load(folder, Backbone(str(backbone)), method.labels, method.options)


def in_blocks(documents: Sequence[Document], count: int) -> list[Document]:
    """`count` documents, in runs of neighbours from all over the file: neighbours are alike in length."""
    starts = range(0, len(documents), BLOCK)
    chosen = random.Random(0).sample(starts, min(-(-count // BLOCK), len(starts)))
    return [document for start in sorted(chosen) for document in documents[start : start + BLOCK]][:count]
