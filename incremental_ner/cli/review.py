"""`review`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from incremental_ner.core import DataError, Document, Entity, SettingsError
from incremental_ner.core.files import write_errors
from incremental_ner.evaluation.retention import excerpt
from incremental_ner.formats import read_documents
from incremental_ner.formats.reviews import Answers

from .display import say, show, show_entities
from .outputs import check_output

_ANSWERS = {"y": (True, "yes"), "n": (False, "no"), "s": (None, "skipped")}
_KEYS = "y: yes   n: no   s: skip   u: undo   q: quit"


def review(
    suggestions: Annotated[Path, Argument(metavar="SUGGESTIONS", help="JSON Lines from suggest or predict.")],
    output: Annotated[Path, Option(metavar="FILE.jsonl", help="Gets each answer at once. It is a file for learn.")],
) -> None:
    """Answer suggestions in the terminal, with a key for each. The same command goes on where it stopped."""
    suggestions, output = Path(suggestions), Path(output)
    check_output(output, data=suggestions)
    if output.suffix.lower() != ".jsonl":
        raise SettingsError(f"The answers are JSON Lines, so end their name in .jsonl, unlike {output}.")
    distinct = {(d.text, e.key): (d, e) for d in read_documents(suggestions) for e in d.entities}
    if not (questions := list(distinct.values())):
        raise DataError(f"{suggestions} has no entities to ask about. Give a file that suggest wrote.")
    with write_errors(output, OSError):
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("a+b") as file:
            _go_through(questions, answers := Answers(file, output))
    left = sum(not answers.has(*question) for question in questions)
    going_on = f" The same command goes on with the other {left:,}." if left else " Give it to learn."
    say(f"{output} has the answers to {len(questions) - left:,} of {len(questions):,} suggestions.{going_on}")


def _go_through(questions: list[tuple[Document, Entity]], answers: Answers) -> None:
    """In a terminal the last answer can be undone too."""
    keys, number, answered = _keys(), 0, False
    while True:
        while number < len(questions) and answers.has(*questions[number]):
            number += 1
        if number < len(questions):
            _ask(*questions[number], place=f"{number + 1:,} of {len(questions):,}")
        elif answered:
            show("")
            show("That was the last.   u: undo   q or Enter: finish")
        else:
            return
        key = next((key for key in keys if key in ("uq\r" if number == len(questions) else "ynsuq")), "q")
        if key in _ANSWERS:
            answers.add(*questions[number], _ANSWERS[key][0])
            show(_ANSWERS[key][1])
            answered = True
        elif key != "u":
            return
        elif number and answers.take_back(*questions[number - 1]):
            show("undone")
            number -= 1
        else:
            show("There is nothing to undo.")


def _ask(document: Document, entity: Entity, *, place: str) -> None:
    start, end = excerpt(document.text, entity.start, entity.end, context=200)
    show("")
    show(f"{place}. Is exactly this a {entity.label}?   {_KEYS}")
    show_entities(document.text[start:end], [entity.shifted(-start).to_dict()], [entity.label])
    sys.stdout.flush()


def _keys() -> Iterator[str]:
    """Ctrl-C and Ctrl-D end them. An arrow key comes as several characters, which mean nothing here."""
    if not sys.stdin.isatty():
        yield from iter(lambda: sys.stdin.read(1).lower(), "")
        return
    try:
        while True:
            yield from typer.getchar().lower().partition("\x1b")[0]
    except (EOFError, KeyboardInterrupt):
        return
