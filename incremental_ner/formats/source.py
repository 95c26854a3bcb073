"""One file being read: its text, and errors that name their place in it."""

import gzip
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TextIO

from incremental_ner.core import DataError, option
from incremental_ner.core.errors import UncertainError
from incremental_ner.core.limits import LINE_CHARACTERS, UNPACKED_BYTES, WHOLE_FILE_CHARACTERS

from .reading import Reading

STANDARD_INPUT = Path("-")
ZIP, PARQUET, ARROW_FILE, ARROW_STREAM = BINARY_TABLES = (b"PK\3\4", b"PAR1", b"ARROW1", b"\xff" * 4)
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class Source:
    path: Path
    reading: Reading

    @property
    def name(self) -> str:
        return "standard input" if self.path == STANDARD_INPUT else str(self.path)

    @property
    def suffix(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def head(self) -> bytes:
        """The first bytes as they are stored. A pipe has none, since it can be read only once."""
        if self.path == STANDARD_INPUT or self.path.is_fifo():
            return b""
        with self.errors(), self.path.open("rb") as file:
            return file.read(512)

    def place(self, number: int) -> str:
        return f"{'row' if self.head.startswith(BINARY_TABLES) else 'line'} {number}"

    def lines(self, *, as_typed: bool = False) -> Iterator[tuple[int, str]]:
        """Each line's number and its text, read as they are asked for. `as_typed` keeps the line ends."""
        number = 0
        with self._open(newline="" if as_typed else None, lines_read=lambda: number) as file:
            while line := file.readline(LINE_CHARACTERS + 1):
                number, line = number + 1, line if as_typed else line.removesuffix("\n")
                if len(line) > LINE_CHARACTERS:
                    raise self.error(f"line {number}", f"it is over {LINE_CHARACTERS:,} characters. Cut it up.")
                yield number, self._as_text(line.removeprefix("\ufeff"), number)

    def check_unpacked(self, size: int, limit: int = UNPACKED_BYTES) -> None:
        if size > limit:
            raise DataError(f"{self.name} unpacks to over {limit:,} bytes. Cut it into several files.")

    def check_gzip(self) -> None:
        """Unpack it once without keeping anything, so that one that is too large is refused before it is read."""
        if self.head.startswith(_GZIP):
            with self.errors(), gzip.open(self.path) as file:
                self.check_unpacked(file.seek(UNPACKED_BYTES + 1))

    def start(self) -> str:
        """The first few thousand characters, by which to tell the format."""
        with self._open(newline=None, errors="replace") as file:
            return file.read(16_384).removeprefix("\ufeff")

    def whole(self) -> str:
        """The text, with its line ends as they are."""
        with self._open(newline="") as file:
            text = file.read(WHOLE_FILE_CHARACTERS + 1)
        if len(text) > WHOLE_FILE_CHARACTERS:
            raise DataError(f"{self.name} is over {WHOLE_FILE_CHARACTERS:,} characters. Cut it into several files.")
        return self._as_text(text.removeprefix("\ufeff"), 1)

    def error(self, place: str, message: object) -> DataError:
        return (type(message) if isinstance(message, DataError) else DataError)(f"{self.name}, {place}: {message}")

    @contextmanager
    def record(self) -> Iterator[None]:
        """Read one record, which `skip_bad` skips and counts if it is bad."""
        try:
            yield
        except UncertainError:
            raise
        except DataError as error:
            if not self.reading.skip_bad:
                raise DataError(f"{error} To leave out bad records, use {option('skip_bad')}.") from None
            self.reading.skipped["bad records"] += 1
            self.reading.first_fault = self.reading.first_fault or str(error)

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Name the file and the place in an error."""
        try:
            yield
        except DataError as error:
            raise self.error(place, error) from None

    @contextmanager
    def errors(self, *others: type[Exception]) -> Iterator[None]:
        """Report a file that the system, or the library for its kind, cannot read."""
        kinds: Any = (OSError, EOFError, LookupError, zlib.error, *others)
        try:
            yield
        except DataError:
            raise
        except kinds as error:
            raise DataError(f"{self.name} cannot be read: {getattr(error, 'strerror', None) or error}.") from None

    @contextmanager
    def _open(self, *, lines_read: Callable[[], int] = int, **how: Any) -> Iterator[TextIO]:
        opener: Any = gzip.open if self.head.startswith(_GZIP) else partial(open, closefd=self.path != STANDARD_INPUT)
        place = sys.stdin.fileno() if self.path == STANDARD_INPUT else self.path
        with self.errors(), opener(place, "rt", encoding=self.reading.encoding, **how) as file:
            try:
                yield file
            except UnicodeError as error:
                raise self._undecodable(error, lines_before=lines_read()) from None

    def _as_text(self, text: str, line: int) -> str:
        if line == 1 and "\0" in text[:4]:
            raise self._undecodable(UnicodeError(), lines_before=0)
        return text

    def _undecodable(self, error: UnicodeError, *, lines_before: int) -> DataError:
        inside = error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        encoding = self.reading.encoding.removesuffix("-sig")
        return UncertainError(
            f"{self.name}, line {lines_before + inside + 1}: the file is not {encoding} text. "
            f"Save it as UTF-8, or name its encoding, such as cp1252 or utf-16, with {option('encoding')}."
        )
