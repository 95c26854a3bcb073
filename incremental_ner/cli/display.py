"""What a person sees. Users' text is never read as markup, and its control characters are shown, not obeyed."""

import logging
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
from tqdm import tqdm

from incremental_ner.evaluation.evidence import MIN_EVIDENCE, entities_in, told
from incremental_ner.formats.writing import json_line

_COLOURS = ("cyan", "green", "yellow", "magenta", "blue", "red")
_REORDERING = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


class Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{'Warning: ' * (record.levelno >= logging.WARNING)}{record.getMessage()}")


def visible(text: str, *, but: str = "") -> str:
    def obeyed(character: str) -> bool:
        return unicodedata.category(character) in ("Cc", "Cs") or unicodedata.bidirectional(character) in _REORDERING

    return "".join(ascii(c)[1:-1] if obeyed(c) and c not in but else c for c in text)


def say(message: str) -> None:
    """To standard error, where everything but results goes."""
    tqdm.write(visible(message), file=sys.stderr)


def show(line: str) -> None:
    print(visible(line))


def show_json(value: Mapping[str, Any]) -> None:
    sys.stdout.write(json_line(value))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, numbers: Sequence[str] = ()) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(Text(visible(name)), justify="right" if name in numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(visible(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def show_scores(scores: Mapping[str, Any]) -> None:
    """Too few entities get counts in place of percentages."""
    rows, total = [], entities_in(scores)
    for label, own in scores["per_label"].items():
        precision, recall, entities = percent(own["precision"]), percent(own["recall"]), own["support"]
        if entities < MIN_EVIDENCE:
            right, found = round(own["recall"] * entities), own.get("predicted", "?")
            precision, recall = f"{right} of {found}", f"{right} of {entities}"
        rows.append([label, precision, recall, told(own["f1"], entities), entities])
    means = [[f"({mean})", "", "", told(scores[f"{mean}_f1"], total), total] for mean in ("micro", "macro")]
    numbers = ["Precision", "Recall", "F1", "Entities"]
    show_table(["Type", *numbers], [*rows, *means * (len(rows) > 1)], numbers=numbers)


def show_entities(text: str, entities: Sequence[Mapping[str, Any]], labels: Sequence[str]) -> None:
    """The text, with each entity in brackets and in its type's colour. A later fragment's type has a plus."""
    colours = dict(zip(labels, cycle(_COLOURS)))
    marks = []
    for entity in entities:
        for number, (start, end) in enumerate(entity.get("fragments") or [(entity["start"], entity["end"])]):
            closing = f" {'+' * bool(number)}{visible(entity['label'])}]"
            marks += [(start, 1, -end, "[", entity["label"]), (end, 0, -start, closing, entity["label"])]
    line, position, open_labels = Text(), 0, list[str]()
    for offset, opens, _, mark, label in sorted(marks):
        line.append(visible(text[position:offset], but="\n\t"), colours[open_labels[-1]] if open_labels else None)
        line.append(mark, f"bold {colours[label]}")
        position = offset
        if opens:
            open_labels.append(label)
        else:
            open_labels.remove(label)
    Console(soft_wrap=True).print(line.append(visible(text[position:], but="\n\t")))


def progress_bar(characters: int | None, *, hidden: bool = False) -> tqdm:
    """With the time left, for work that takes more than a moment."""
    return tqdm(total=characters, unit=" chars", unit_scale=True, delay=2, leave=False, disable=hidden, mininterval=1)


def percent(score: float | None) -> str:
    return "" if score is None else f"{100 * score:.1f}"
