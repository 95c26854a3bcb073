"""JSON Lines: a record a line."""

import json
from collections.abc import Sequence

from ...documents import Document
from ...errors import DataError
from ..rows import document_from_row


def read_jsonl(lines: Sequence[str]) -> list[Document]:
    documents: list[Document] = []
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            documents.append(document_from_row(json.loads(line), number=len(documents)))
        except json.JSONDecodeError as error:
            raise DataError(f"line {number}: not JSON ({error.msg}). Write one whole record on each line.") from None
        except DataError as error:
            raise DataError(f"line {number}: {error}") from None
    return documents
