"""Which sentences choose a step's checkpoint, and which score it."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import replace

from incremental_ner.core import DataError, Document

from .protocols.corpus import Corpus
from .protocols.slices import sample

DEV_MENTIONS = 300


def scored_on_dev(corpus: Corpus) -> Corpus:
    """One half of dev stays dev, and the other takes the place of test. No seed of a run changes the halves."""
    if len(corpus.dev) < 2:
        raise DataError(f"--score_on dev cuts the dev file in two, but it has {len(corpus.dev)} sentences. Give more.")
    scored = set(sample(range(len(corpus.dev)), len(corpus.dev) // 2, seed="halves"))
    return replace(
        corpus,
        dev=[document for number, document in enumerate(corpus.dev) if number not in scored],
        test=[document for number, document in enumerate(corpus.dev) if number in scored],
    )


def fixed_sample(documents: Sequence[Document], count: int | None, *, seed: int) -> list[Document]:
    """`count` of the documents in their order; all of them with None."""
    return [documents[n] for n in sample(range(len(documents)), len(documents) if count is None else count, seed=seed)]


def dev_sample(
    documents: Sequence[Document], labels: Collection[str], count: int | None, *, seed: int
) -> list[Document]:
    """With no `count`, the smallest fixed sample that holds `DEV_MENTIONS` of `labels`, or else all documents.

    Sentences without a mention are drawn like any other, so the sample keeps the file's proportions.
    """

    def mentions(size: int) -> int:
        return sum(e.label in labels for d in fixed_sample(documents, size, seed=seed) for e in d.entities)

    if count is None:
        count = bisect_left(range(len(documents)), DEV_MENTIONS, key=mentions)
    return fixed_sample(documents, count, seed=seed)
