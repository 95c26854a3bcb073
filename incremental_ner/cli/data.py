"""`inspect` and `convert`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from incremental_ner.formats import read_all
from incremental_ner.formats.reading import Reading
from incremental_ner.formats.summary import summarise
from incremental_ner.formats.writing import FORMATS, output_format, write_documents
from incremental_ner.text.words import on_word_boundaries

from . import options as o
from .display import say, show, show_json, show_table
from .outputs import check_output

_NOTES = {
    "rejected": "Rejected spans",
    "suggested": "Suggestions, which learn refuses until they are answered",
    "nested": "Entities inside another",
    "discontinuous": "Discontinuous entities, which only the pointer method learns",
    "inside_a_word": "Entities that start or end inside a word, and cannot be learned",
}


def inspect(data: o.Data, json: o.Json = False, *, reading: Reading) -> None:
    """Check a data file, and count what is in it."""
    facts = summarise(data, reading)
    if json:
        show_json(facts)
        return
    show(f"Format: {facts['format']}. Documents: {facts['documents']:,}. Entities: {facts['entities']:,}.")
    if facts["labels"]:
        examples = {label: " | ".join(text[:30] for text in texts) for label, texts in facts["examples"].items()}
        rows = [[label, count, examples[label]] for label, count in facts["labels"].items()]
        show_table(["Type", "Entities", "Commonest"], rows, numbers=["Entities"])
    counts = {_NOTES[name]: facts[name] for name in _NOTES} | {f"Skipped {k}": n for k, n in facts["skipped"].items()}
    for note, count in counts.items():
        if count:
            show(f"{note}: {count:,}.")
    spellings = Counter(label.casefold() for label in facts["labels"])
    if twins := [label for label in facts["labels"] if spellings[label.casefold()] > 1]:
        show(f"These types differ only in letter case, and learn refuses that: {', '.join(twins)}.")
    if facts["first_fault"]:
        show(f"The first fault is in {facts['first_fault']}")


def convert(
    data: o.Data,
    output: Annotated[Path, Argument(metavar="OUTPUT", help="The file to write, such as NAME.jsonl or NAME.conll.")],
    to: Annotated[
        str | None, Option(metavar="FORMAT", help="jsonl, conll, label-studio or doccano. By default by OUTPUT's name.")
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Write a data file again in another format."""
    check_output(output, data=data)
    to = output_format(output, to)
    documents = read_all([data], reading)
    lost = write_documents(documents, output, to=to, tokenized=reading.tokenized)
    if summary := reading.summary():
        say(f"{data}: {summary}")
    if cut := sum(on_word_boundaries(d.text, d.entities).count(False) for d in documents):
        say(f"Warning: {_NOTES['inside_a_word']}: {cut:,}. Are the offsets right, and the ends exclusive?")
    for reason, count in lost.items():
        say(f"Warning: {FORMATS[to]} cannot hold {reason} ({count:,} here). JSON Lines can.")
    say(f"Wrote {output}. Documents: {len(documents) - lost.get('documents without a word', 0):,}.")
