"""Count the gold entities of a corpus that each method cannot write down and read back.

python benchmarks/codec_losses.py DIR
"""

import argparse
from tempfile import TemporaryDirectory
from typing import Any

from incremental_ner import IncrementalTrainingArguments
from incremental_ner.core import labels_in
from incremental_ner.experiment.protocols.corpus import Corpus
from incremental_ner.learning.examples import make_examples
from incremental_ner.methods.backbone import Backbone
from incremental_ner.methods.base import options_for
from incremental_ner.methods.registry import method_named

BACKBONES = {"pointer": "facebook/bart-base", "prefix": "google-t5/t5-base"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", help="the folder with the train, dev and test files")
    corpus = Corpus.from_folder(parser.parse_args().data_dir)
    with TemporaryDirectory() as folder:
        arguments = IncrementalTrainingArguments(output_dir=folder, use_cpu=True)
    for name, backbone in BACKBONES.items():
        method: Any = method_named(name)
        student = method.from_backbone(Backbone(backbone), options_for(method, {})).extended(labels_in(corpus.train))
        for part in ("train", "dev", "test"):
            _, report = make_examples(getattr(corpus, part), student=student, teacher=None, arguments=arguments)
            lost, gold = sum(report.lost_entities.values()), sum(report.gold_entities.values())
            print(f"{name} {part}: {lost} of {gold} lost ({lost / gold:.3%})")


if __name__ == "__main__":
    main()
