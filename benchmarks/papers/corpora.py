"""Prepare your own copy of a corpus for the papers' rows.

python -m benchmarks.papers.corpora slices train_fg_1_pg_1.pth train.txt slices-fg1-pg1.json
python -m benchmarks.papers.corpora cut dev.txt corpora/fewnerd-66 [--seed N]
"""

import argparse
import pickle
import random
from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from transformers import AutoTokenizer

from incremental_ner import Document, read_documents, write_documents
from incremental_ner.core import DataError, labels_in
from incremental_ner.core.files import write_json

from ..speed.inputs import plain_errors

CUT = {"train": 12_000, "dev": 1_200, "test": 3_000}

Sentence = tuple[tuple[int, ...], tuple[int, ...]]
"""Its tokens, and the number of each entity's type in alphabetical order."""


class PlainData(pickle.Unpickler):
    """Lists, numbers and strings alone, so that a file can run no code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}")


def published_slices(path: Path) -> list[list[Sentence]]:
    """CFNER pickles the tokens and the tags, each by slice. A tag is 0 for O, and then B and I of each type in turn."""
    try:
        with path.open("rb") as file:
            tokens, tags = PlainData(file).load()
        slices = [
            [(tuple(ids[1:-1]), tuple(t // 2 for t in own if t > 0 and t % 2)) for ids, own in pairs]
            for pairs in (zip(tokens[name], tags[name], strict=True) for name in tokens)
        ]
        if not slices:
            raise ValueError("it has no slices")
    except (EOFError, LookupError, OSError, TypeError, ValueError, pickle.UnpicklingError) as error:
        raise DataError(f"{path} is not one of CFNER's files such as train_fg_1_pg_1.pth ({error}).") from None
    return slices


def numbered(slices: Sequence[Sequence[Sentence]], train: Sequence[Document], tokenizer: Any) -> list[list[int]]:
    """In the published order, which --train_fraction draws by. Of sentences that are alike, each is taken once."""
    labels, numbers = sorted(labels_in(train)), defaultdict[Sentence, deque[int]](deque)
    rows = tokenizer([document.text for document in train], add_special_tokens=False).input_ids
    for number, (document, ids) in enumerate(zip(train, rows, strict=True)):
        numbers[tuple(ids), tuple(labels.index(entity.label) for entity in document.entities)].append(number)

    def number_of(sentence: Sentence) -> int:
        if not numbers[sentence]:
            raise DataError(
                f"The training file lacks {tokenizer.decode(sentence[0])[:80]!r} with the slices' labels. "
                "Give the train.txt that CFNER published beside them."
            )
        return numbers[sentence].popleft()

    return [list(map(number_of, sentences)) for sentences in slices]


def cut(documents: Sequence[Document], *, seed: int) -> dict[str, list[Document]]:
    """No text is in two parts."""
    distinct = list({document.text: document for document in documents}.values())
    if len(distinct) < (needed := sum(CUT.values())):
        raise DataError(f"The cut needs {needed:,} different sentences, and the file has {len(distinct):,}.")
    drawn = random.Random(seed).sample(distinct, needed)
    return {part: [drawn.pop() for _ in range(size)] for part, size in CUT.items()}


@plain_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    slices = commands.add_parser("slices", help="write one of CFNER's files of slices as --slices takes it")
    slices.add_argument("published", type=Path)
    slices.add_argument("--tokenizer", default="google-bert/bert-base-cased", help="that the file was made with")
    drawing = commands.add_parser("cut", help="draw train, dev and test from one of Few-NERD's files")
    drawing.add_argument("--seed", type=int, default=0)
    for command in (slices, drawing):
        command.add_argument("data", type=Path)
        command.add_argument("output", type=Path)
    flags = parser.parse_args(arguments)
    if flags.output.exists():
        parser.error(f"{flags.output} exists already. Choose a new name.")
    if flags.command == "slices":
        tokenizer = AutoTokenizer.from_pretrained(flags.tokenizer)
        write_json(flags.output, numbered(published_slices(flags.published), read_documents(flags.data), tokenizer))
    else:
        for part, documents in cut(read_documents(flags.data), seed=flags.seed).items():
            write_documents(documents, flags.output / f"{part}.jsonl")
    print(f"Wrote {flags.output}.")


if __name__ == "__main__":
    main()
