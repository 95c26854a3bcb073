"""Time the host's share of prediction against another checkout's, on a backbone of one narrow layer."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from incremental_ner.formats.writing import write_documents

from .inputs import corpus_of, in_blocks, parser_for, plain_errors, positive
from .timing import describe, interleave, print_table, spread
from .untrained import base_config, narrow_config, write_backbone

HERE, WORKER = Path(__file__).parents[2], Path(__file__).with_name("host_worker.py")


@contextmanager
def worker(checkout: Path) -> Iterator[Callable[..., Any]]:
    """Calls a function of `host_worker` in a process that has imported the checkout's package."""
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = {**os.environ, "PYTHONPATH": str(checkout.absolute())}
    with subprocess.Popen([sys.executable, "-P", WORKER], env=environment, **pipes) as process:

        def call(*words: Any) -> Any:
            assert process.stdin is not None and process.stdout is not None
            print(json.dumps(words, default=str), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline() or sys.exit(f"error: The code in {checkout} failed."))

        yield call


@plain_errors()
def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--against", type=Path, required=True, help="the other checkout, which trains the models")
    parser.add_argument("--methods", nargs="+", default=["pointer", "prefix"], choices=["pointer", "prefix"])
    parser.add_argument("--sentences", type=positive, default=1024, help="how many of the test file's to predict")
    parser.add_argument("--updates", type=positive, default=300, help="for which the models are trained")
    parser.add_argument("--full_size", action="store_true", help="take the published sizes, to compare on a CPU")
    flags = parser.parse_args()
    if not (flags.against / "incremental_ner").is_dir():
        parser.error(f"{flags.against} is not a checkout. Make one with git worktree add.")
    corpus, rows = corpus_of(flags), []
    documents = in_blocks(corpus.test, flags.sentences)
    with TemporaryDirectory() as scratch, worker(flags.against) as theirs, worker(HERE) as ours:
        write_documents(corpus.train[: 16 * flags.updates], data := Path(scratch, "train.jsonl"))
        write_documents(documents, test := Path(scratch, "test.jsonl"))
        config_of = base_config if flags.full_size else narrow_config
        for call in () if flags.full_size else (theirs, ours):
            call("leave_out_cpu_kernels")
        for name in flags.methods:
            backbone, model = Path(scratch, name), Path(scratch, f"{name}-model")
            write_backbone(config_of(name), [document.text for document in corpus.train], backbone)
            theirs("train", backbone, data, flags.updates, model)
            old, new = (call("load", model, flags.device, test) for call in (theirs, ours))
            jobs = {"theirs": partial(theirs, "predict"), "ours": partial(ours, "predict")}
            before, after = interleave(jobs, rounds=flags.rounds, device=torch.device("cpu")).values()
            rows.append(
                {
                    "": name,
                    "The other's seconds": spread(before.seconds, 3),
                    "Ours": spread(after.seconds, 3),
                    "Ours over the other's": after.times(before),
                    "Entities": sum(map(len, new)),
                    "Sentences that differ": sum(one != other for one, other in zip(old, new, strict=True)),
                }
            )
    print_table(f"{len(documents)} sentences. {describe(flags.device)}", rows)


if __name__ == "__main__":
    main()
