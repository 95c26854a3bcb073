"""Time calibration against one prediction of the same text, for an untrained tagger with many types."""

from dataclasses import replace
from itertools import cycle

from incremental_ner import Document
from incremental_ner.inference import predict_texts
from incremental_ner.learning.calibration import calibrate
from incremental_ner.learning.selection import Validation
from incremental_ner.methods.backbone import Backbone
from incremental_ner.methods.base import options_for
from incremental_ner.methods.tagger.method import TaggerMethod

from .inputs import corpus_of, in_blocks, parser_for, plain_errors, positive
from .timing import describe, interleave, print_table, spread

REACH = 6.0


@plain_errors()
def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--backbone", required=True, help="an encoder")
    parser.add_argument("--types", type=positive, default=50, help="how many types the entities are dealt out to")
    parser.add_argument("--sentences", type=positive, default=512, help="how many of the test file's to read")
    flags = parser.parse_args()
    labels, tagger = [f"type{number}" for number in range(flags.types)], TaggerMethod
    dealt, documents = cycle(labels), in_blocks(corpus_of(flags).test, flags.sentences)
    dev = [Document(d.text, [replace(entity, label=next(dealt)) for entity in d.entities]) for d in documents]
    method = tagger.from_backbone(Backbone.pinned(flags.backbone), options_for(tagger, {})).extended(labels)
    method.model.to(flags.device)
    texts, references = [document.text for document in dev], Validation().references(dev, labels)
    predict_texts(method, texts[:16])
    jobs = {
        "prediction": lambda: predict_texts(method, texts),
        "calibration": lambda: calibrate(method, dev, references, REACH),
    }
    trials = interleave(jobs, rounds=flags.rounds, device=flags.device)
    rows = [
        {"": name, "Seconds": spread(trial.seconds), "Time over prediction's": trial.times(trials["prediction"])}
        for name, trial in trials.items()
    ]
    searched = len(trials["calibration"].results[0])
    print_table(f"{searched} of {len(labels)} types searched, {len(dev)} sentences. {describe(flags.device)}", rows)


if __name__ == "__main__":
    main()
