"""Time all four methods against their encoders, and the generators against stock generate. It downloads nothing."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

from incremental_ner import Document, IncrementalNER
from incremental_ner.experiment.protocols.corpus import Corpus

from .inputs import corpus_of, in_blocks, method_of, parser_for, plain_errors, positive
from .prediction import compare
from .tagger import bare_encoder
from .timing import describe, interleave, print_table, spread
from .untrained import base_config, write_backbone

METHODS = ("detector", "tagger", "pointer", "prefix")
TRAINED = 64


def compare_with_encoder(name: str, corpus: Corpus, documents: Sequence[Document], flags: Namespace) -> None:
    """The random encoder learns a little first, so that there are entities to read out."""
    texts = [document.text for document in documents]
    with TemporaryDirectory() as folder:
        write_backbone(base_config(name), [document.text for document in corpus.train], Path(folder))
        ner = IncrementalNER.from_backbone(folder, method=name, device=flags.device)
        ner.learn(corpus.train[:TRAINED], max_steps=flags.updates, negatives=False, disable_tqdm=True)
        tagger: Any = getattr(ner._method, "encoder", ner._method)
        bare = SimpleNamespace(tokenizer=tagger.tokenizer, model=tagger.model, device=flags.device)
        jobs = {"Ours": lambda: sum(map(len, ner.predict_many(texts))), "Encoder alone": bare_encoder(bare, texts)}
        interleave(jobs, rounds=1, device=flags.device)  # A device's first calls are slow.
        trials = interleave(jobs, rounds=flags.rounds, device=flags.device)
    rows = [
        {
            "": row,
            "Seconds": spread(trial.seconds, 3),
            "Time over floor": trial.times(trials["Encoder alone"]),
            "Entities": trial.results[0] or "",
        }
        for row, trial in trials.items()
    ]
    print_table(f"{name}, {len(texts)} sentences in float32. {describe(flags.device)}", rows)


@plain_errors()
def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--sentences", type=positive, default=1024, help="how many of the corpus's to predict, at most")
    parser.add_argument("--updates", type=positive, default=60, help="of the training of detector and tagger")
    flags = parser.parse_args()
    corpus = corpus_of(flags)
    documents = in_blocks([*corpus.train, *corpus.dev, *corpus.test], flags.sentences)
    for name in flags.methods:
        if name in ("detector", "tagger"):
            compare_with_encoder(name, corpus, documents, flags)
        else:
            method = method_of(Namespace(model=None, untrained=name, device=flags.device), corpus)
            compare(method, documents, fixed=True, rounds=flags.rounds, alone=4)


if __name__ == "__main__":
    main()
