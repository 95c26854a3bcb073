"""Compare `tagger` with the stock pipeline on one token classifier: its scores, its export's, and its speed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import pipeline

from incremental_ner import Document, Entity, IncrementalNER
from incremental_ner.evaluation.scoring import score_documents
from incremental_ner.experiment.protocols.presets import preset_named
from incremental_ner.methods.kernels import fast_projections
from incremental_ner.methods.padding import CPU_ENCODER_TOKENS
from incremental_ner.storage.history import MANIFEST
from incremental_ner.text.tags import tagged_document

from .inputs import corpus_of, in_blocks, parser_for, plain_errors, positive
from .timing import describe, interleave, print_table, spread

Found = list[list[Entity]]


def through_pipeline(stock: Any, texts: Sequence[str], batch_size: int) -> Found:
    rows = stock(list(texts), batch_size=batch_size)
    return [
        list(Document(text, [Entity(e["start"], e["end"], e["entity_group"]) for e in found]).entities)
        for text, found in zip(texts, rows, strict=True)
    ]


@torch.no_grad()
def word_by_word(stock: Any, texts: Sequence[str]) -> Found:
    """As such checkpoints are trained and scored: words cut at spaces, each with its first token's tag."""
    found = []
    for words in map(str.split, texts):
        inputs = stock.tokenizer(words, is_split_into_words=True, return_tensors="pt").to(stock.device)
        rows = stock.model(**inputs).logits[0].argmax(-1).tolist()
        tags = [stock.model.config.id2label[rows[inputs.word_to_tokens(n).start]] for n in range(len(words))]
        found.append(list(tagged_document(words, tags, id="").entities))
    return found


def bare_encoder(stock: Any, texts: Sequence[str]) -> Callable[[], None]:
    """The floor: sorted batches that are tokenized already, with our kernels."""
    batches: list[list[list[int]]] = [[]]
    tokens = CPU_ENCODER_TOKENS if stock.device.type == "cpu" else 16 * CPU_ENCODER_TOKENS
    for ids in sorted(stock.tokenizer(list(texts)).input_ids, key=len):
        if batches[-1] and len(ids) * (len(batches[-1]) + 1) > tokens:
            batches.append([])
        batches[-1].append(ids)
    padded = [stock.tokenizer.pad({"input_ids": batch}, return_tensors="pt").to(stock.device) for batch in batches]

    @torch.no_grad()
    def run() -> None:
        with fast_projections(stock.model):
            for inputs in padded:
                stock.model.base_model(**inputs)

    return run


def f1(documents: Sequence[Document], found: Found) -> str:
    """Over the corpus's types. A checkpoint may spell them as PER and LOC."""
    name_of = preset_named("conll2003").name_of
    renamed = [[replace(entity, label=name_of(entity.label)) for entity in entities] for entities in found]
    labels = sorted({entity.label for document in documents for entity in document.entities})
    return f"{100 * score_documents(documents, renamed, labels).micro_f1:.2f}"


def compare_scores(ner: IncrementalNER, stock: Any, documents: Sequence[Document]) -> None:
    texts = [document.text for document in documents]
    found = {
        "Its own word-level predictions": word_by_word(stock, texts),
        "Ours": list(ner.predict_many(texts)),
        "The stock pipeline": through_pipeline(stock, texts, 8),
    }
    print_table(f"{len(texts)} test sentences", [{"": name, "F1": f1(documents, e)} for name, e in found.items()])


def fastest_pipeline(stock: Any, texts: Sequence[str], sizes: Sequence[int]) -> tuple[str, Callable[[], Found]]:
    """The stock pipeline at the best of these batch sizes: its name in a table, and the job."""
    jobs = {f"The stock pipeline, batches of {size}": partial(through_pipeline, stock, texts, size) for size in sizes}
    tried = interleave(jobs, rounds=1, device=stock.device)
    best = min(tried, key=lambda name: tried[name].seconds)
    return best, jobs[best]


def compare_speed(ner: IncrementalNER, stock: Any, documents: Sequence[Document], *, rounds: int) -> None:
    texts = [document.text for document in documents]
    baseline, job = fastest_pipeline(stock, texts, (1, 4, 8, 16, 32, 64))
    jobs: dict[str, Any] = {
        baseline: job,
        "Ours": lambda: list(ner.predict_many(texts)),
        "The bare encoder": bare_encoder(stock, texts),
    }
    trials = interleave(jobs, rounds=rounds, device=stock.device)
    rows = [
        {
            "": name,
            "Seconds": spread(trial.seconds, 1),
            "Speed-up": trials[baseline].times(trial),
            "Time over floor": trial.times(trials["The bare encoder"]),
            "F1": f1(documents, trial.results[0]) if trial.results[0] else "",
        }
        for name, trial in trials.items()
    ]
    print_table(f"{len(texts)} sentences in float32. {describe(stock.device)}", rows)


@plain_errors()
def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--model", default="dslim/bert-base-NER", help="a token classifier, or a tagger's folder")
    parser.add_argument("--sentences", type=positive, default=512, help="how many are timed")
    parser.add_argument("--scores", action="store_true", help="score the whole test file, instead of timing")
    flags = parser.parse_args()
    saved = Path(flags.model, MANIFEST).exists()
    opening = IncrementalNER.from_pretrained if saved else partial(IncrementalNER.from_backbone, method="tagger")
    ner, test = opening(flags.model, device=flags.device), corpus_of(flags).test
    with TemporaryDirectory() as folder:
        ner.export(folder)
        stock = pipeline("token-classification", folder, aggregation_strategy="first", device=flags.device)
        if flags.scores:
            compare_scores(ner, stock, test)
        else:
            compare_speed(ner, stock, in_blocks(test, flags.sentences), rounds=flags.rounds)


if __name__ == "__main__":
    main()
