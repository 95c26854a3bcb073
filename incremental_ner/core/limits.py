"""The sizes past which input is refused. Each is far above real use, and is checked before any long work."""

from .errors import DataError

DOCUMENT_CHARACTERS = 10_000_000
LINE_CHARACTERS = 50_000_000
WHOLE_FILE_CHARACTERS = 500_000_000
UNPACKED_BYTES = 500_000_000
WORKBOOK_BYTES = 100_000_000
JSON_DEPTH = 100


def check_length(text: str) -> None:
    if len(text) > DOCUMENT_CHARACTERS:
        raise DataError(
            f"the text has {len(text):,} characters, and the limit is {DOCUMENT_CHARACTERS:,}. Cut it into parts."
        )
