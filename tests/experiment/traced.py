"""Runs a script, and notes this process's last training targets and the test sentences that it predicted."""

import json
import os
import runpy
import sys
from pathlib import Path

from incremental_ner.experiment import run
from incremental_ner.learning import trainer

trace = {"pseudo": None, "scored": []}
make_examples, predict_texts = trainer.make_examples, run.predict_texts


def noting_targets(*arguments, **keywords):
    examples, report = make_examples(*arguments, **keywords)
    trace["pseudo"] = [[example.target.labels, example.soft_labels] for example in examples]
    return examples, report


def noting_sentences(method, *arguments, **keywords):
    predict = method.predict
    method.predict = lambda windows: trace["scored"].extend(w.document for w in windows) or predict(windows)
    return predict_texts(method, *arguments, **keywords)


if __name__ == "__main__":
    trainer.make_examples, run.predict_texts = noting_targets, noting_sentences
    sys.argv.pop(0)
    code = runpy.run_path(sys.argv[0])["main"]()
    output = next(word.partition("=")[2] for word in sys.argv if word.startswith("--output_dir="))
    Path(output, f"trace-{os.environ.get('RANK', 0)}.json").write_text(json.dumps(trace))
    sys.exit(code)
