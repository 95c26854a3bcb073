"""A model's errors as a file: a page to read, or JSON Lines to work with."""

from collections.abc import Sequence
from pathlib import Path

from incremental_ner.core import SettingsError
from incremental_ner.core.files import whole_file
from incremental_ner.evaluation.mistakes import KINDS, Mistake, confusions
from incremental_ner.evaluation.scoring import Scores
from incremental_ner.formats.writing import json_line

from . import SUFFIXES, drawing, write_page

MAX_SHOWN = 500


def check_errors_file(path: Path) -> None:
    if path.suffix.lower() not in (".jsonl", *SUFFIXES):
        raise SettingsError(f"{path} does not say how to write the errors. End its name in .jsonl or .html.")


def write_mistakes(path: Path, mistakes: Sequence[Mistake], scores: Scores, *, documents: int) -> None:
    if path.suffix.lower() not in SUFFIXES:
        with whole_file(path) as file:
            file.writelines(json_line(mistake.to_dict()) for mistake in mistakes)
        return
    surest = sorted(mistakes, key=lambda mistake: -((mistake.found and mistake.found.score) or 0.0))
    write_page(
        path,
        "mistakes",
        scores=scores,
        documents=documents,
        confusions=confusions(mistakes, scores),
        kinds={kind: [mistake for mistake in surest if mistake.kind == kind] for kind in KINDS},
        hues={label: drawing.hue(number) for number, label in enumerate(scores.per_label)},
        most=MAX_SHOWN,
    )
