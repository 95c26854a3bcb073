"""The file of a review: a line for each answer, appended as it is given."""

import json
import os
from pathlib import Path
from typing import BinaryIO

from incremental_ner.core import DataError, Document, Entity

from .writing import json_line

ASKED = "asked"
"""The field that marks a line as one answer. Lines about the same text are joined when they are read."""


class Answers:
    """`file` is open for reading and appending. Lines that are not answers stay as they are."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file = file
        self._lines: list[tuple[int, tuple[str, str] | None]] = []
        file.seek(0)
        offset, line = 0, b"\n"
        for number, line in enumerate(file, start=1):
            try:
                record = json.loads(line) if line.strip() else None
                if record is not None:
                    self._lines.append((offset, (record["text"], record[ASKED]) if ASKED in record else None))
            except (KeyError, TypeError, ValueError):
                raise DataError(
                    f"{path}, line {number}: this is not an answer of a review. Mend it, or choose another output."
                ) from None
            offset += len(line)
        self._unended, self._given = not line.endswith(b"\n"), {question for _, question in self._lines}

    def has(self, document: Document, entity: Entity) -> bool:
        return (document.text, _question(entity)) in self._given

    def add(self, document: Document, entity: Entity, answer: bool | None) -> None:
        """None skips it. The text is complete for no type, since nobody was asked what the model missed."""
        span = Entity(entity.start, entity.end, entity.label, entity.text, fragments=entity.fragments).to_dict()
        spans = {"entities": [span] * (answer is True), "rejected": [span] * (answer is False), "annotated_labels": []}
        line = json_line({"id": document.id, "text": document.text, **spans, ASKED: _question(entity)})
        self._file.write(b"\n" * self._unended)
        self._lines.append((self._file.seek(0, os.SEEK_END), question := (document.text, _question(entity))))
        self._file.write(line.encode(errors="backslashreplace"))
        self._file.flush()
        self._given.add(question)
        self._unended = False

    def take_back(self, document: Document, entity: Entity) -> bool:
        """Only if it is the file's last line."""
        if not self._lines or self._lines[-1][1] != (document.text, _question(entity)):
            return False
        offset, question = self._lines.pop()
        self._file.truncate(offset)
        self._given.discard(question)
        self._unended = False
        return True


def _question(entity: Entity) -> str:
    return f"{entity.start}-{entity.end} {entity.label}"
