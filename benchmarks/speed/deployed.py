"""Compare a model's exports to ONNX with torch and the stock pipeline, or its server with predict_many."""

import asyncio
import json
import re
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from transformers import pipeline

from incremental_ner import Document, IncrementalNER

from .inputs import corpus_of, in_blocks, parser_for, plain_errors, positive
from .prediction import differing
from .tagger import f1, fastest_pipeline
from .timing import describe, interleave, print_table, spread

COMMAND = [sys.executable, "-m", "incremental_ner"]


def predicted(ner: IncrementalNER, texts: Sequence[str]) -> list[Any]:
    return list(ner.predict_many(texts))


def onnx(flags: Namespace, test: Sequence[Document], scratch: Path) -> None:
    folders = {"torch": flags.model, "ONNX": scratch / "exact", "ONNX, int8": scratch / "int8"}
    for name in ("ONNX", "ONNX, int8"):
        IncrementalNER.from_pretrained(flags.model).export(folders[name], to="onnx", int8="int8" in name)
    models = {name: IncrementalNER.from_pretrained(folder, device="cpu") for name, folder in folders.items()}
    found = {name: predicted(ner, [document.text for document in test]) for name, ner in models.items()}
    first = {name: [*COMMAND, "predict", folder, "--text", test[0].text] for name, folder in folders.items()}
    run = partial(subprocess.run, check=True, capture_output=True)
    timed = partial(interleave, rounds=flags.rounds, device=flags.device)
    cold = timed({name: partial(run, words) for name, words in first.items()})

    texts = [document.text for document in in_blocks(test, flags.sentences)]
    stock = pipeline("token-classification", flags.stock, aggregation_strategy="first", device="cpu")
    best, job = fastest_pipeline(stock, texts, (1, 4, 8, 16))
    warm = timed({best: job, **{name: partial(predicted, ner, texts) for name, ner in models.items()}})
    rows = [
        {
            "": name,
            "F1": f1(test, found[name]),
            "Sentences that differ": differing(found[name], found["torch"]),
            "Seconds": spread(warm[name].seconds),
            "Speed-up": warm[best].times(warm[name]),
            "Seconds to a first answer": spread(cold[name].seconds),
            "Over torch's": cold[name].times(cold["torch"]),
            "MB": sum(path.stat().st_size for path in Path(folder).glob("*")) // 10**6 if name != "torch" else "",
        }
        for name, folder in folders.items()
    ]
    title = f"{len(test)} sentences scored, {len(texts)} timed. {best}: {spread(warm[best].seconds)} s"
    print_table(f"{title}. {describe(flags.device)}", rows)


@contextmanager
def served(model: str) -> Iterator[int]:
    with subprocess.Popen([*COMMAND, "serve", model, "--port", "0"], stderr=subprocess.PIPE, text=True) as process:
        try:
            ports = (found[1] for line in process.stderr or () if (found := re.search(r"http://\S+:(\d+)", line)))
            yield int(next(ports, None) or sys.exit("error: The server did not start."))
        finally:
            process.terminate()


async def ask(connection: Any, request: str, body: Any) -> Any:
    """By hand, because the clients share the server's cores, and a library's own time would count against it."""
    (reader, writer), data = connection, json.dumps(body).encode()
    writer.write(f"{request} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data)
    head = (await reader.readuntil(b"\r\n\r\n")).decode()
    if not head.startswith("HTTP/1.1 200"):
        sys.exit(f"error: A request failed: {head}")
    return json.loads(await reader.readexactly(int(head.partition("content-length: ")[2].split()[0])))


async def under_load(port: int, texts: Sequence[str], clients: int) -> tuple[list[Any], float]:
    """Each text's entities, from a request of its own, and the longest wait for /health meanwhile."""
    waiting, found, waits = iter(enumerate(texts)), dict[int, Any](), [0.0]

    async def client() -> None:
        connection = await asyncio.open_connection("127.0.0.1", port)
        for number, text in waiting:
            rows = await ask(connection, "POST /", {"inputs": text})
            found[number] = [(row["start"], row["end"], row["entity_group"]) for row in rows]
        connection[1].close()

    async def watcher() -> None:
        connection = await asyncio.open_connection("127.0.0.1", port)
        while len(found) < len(texts):
            started = time.perf_counter()
            await ask(connection, "GET /health", {})
            waits.append(time.perf_counter() - started)
            await asyncio.sleep(0.1)
        connection[1].close()

    await asyncio.gather(watcher(), *(client() for _ in range(clients)))
    return [found[number] for number in range(len(texts))], max(waits)


def server(flags: Namespace, test: Sequence[Document], _: Path) -> None:
    ner, texts = IncrementalNER.from_pretrained(flags.model), [d.text for d in in_blocks(test, flags.sentences)]
    with served(flags.model) as port:
        jobs: dict[str, Any] = {
            "direct": partial(predicted, ner, texts),
            "served": lambda: asyncio.run(under_load(port, texts, flags.clients)),
        }
        direct, answered = interleave(jobs, rounds=flags.rounds, device=flags.device).values()
    expected = [[(e.start, e.end, e.label) for e in entities] for entities in direct.results[0]]
    row = {
        "Seconds of predict_many": spread(direct.seconds),
        "Of the server": spread(answered.seconds),
        "Share of the throughput": direct.times(answered),
        "Sentences that differ": max(sum(map(list.__ne__, found, expected)) for found, _ in answered.results),
        "Longest wait for /health, seconds": f"{max(wait for _, wait in answered.results):.3f}",
    }
    print_table(f"{len(texts)} sentences, {flags.clients} clients. {describe(flags.device)}", [row])


@plain_errors()
def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("what", choices=["onnx", "server"])
    parser.add_argument("--model", default="dslim/bert-base-NER", help="a token classifier, or a model's folder")
    parser.add_argument("--stock", default="dslim/bert-base-NER", help="the stock pipeline's token classifier")
    parser.add_argument("--sentences", type=positive, default=512, help="how many are timed")
    parser.add_argument("--clients", type=positive, default=32)
    flags = parser.parse_args()
    with TemporaryDirectory() as scratch:
        (onnx if flags.what == "onnx" else server)(flags, corpus_of(flags).test, Path(scratch))


if __name__ == "__main__":
    main()
