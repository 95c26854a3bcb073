"""The README's drug model, with and without the built-in sentences: its finds in ordinary text, and its test score.

python -m benchmarks.ordinary_text CORPORA [--method tagger] [--backbone NAME]
"""

import argparse
import copy
import json
import random
from collections.abc import Sequence
from pathlib import Path

from incremental_ner import IncrementalNER, read_documents

from .speed.inputs import plain_errors

SAMPLES = Path(__file__).parents[1] / "examples/data"
SENTENCES = 500


@plain_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, help="has the folder ontonotes5")
    parser.add_argument("--backbone", default="google-bert/bert-base-cased")
    parser.add_argument("--method")
    parser.add_argument("--dev", action="store_true", help="take the ordinary sentences from dev, to choose settings")
    flags = parser.parse_args(arguments)
    corpus = read_documents(flags.corpora / f"ontonotes5/{'dev' if flags.dev else 'test'}.txt")
    texts = [document.text for document in random.Random(0).sample(corpus, min(SENTENCES, len(corpus)))]
    first = IncrementalNER.from_backbone(flags.backbone, method=flags.method)
    if not first.labels:
        first.learn(read_documents(SAMPLES / "people_and_cities.json"))
    for negatives in (False, True):
        ner = copy.copy(first)
        ner.learn(read_documents(SAMPLES / "drugs.jsonl"), negatives=negatives)
        finds = sum(entity.label == "drug" for found in ner.predict_many(texts) for entity in found)
        scores = ner.evaluate(read_documents(SAMPLES / "test.conll")).to_dict()["per_label"]
        setting = {"backbone": flags.backbone, "method": flags.method, "dev": flags.dev, "negatives": negatives}
        print(json.dumps({**setting, "ordinary_finds": finds, "test": scores}), flush=True)


if __name__ == "__main__":
    main()
