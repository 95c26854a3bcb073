"""One file being read: its text, the options, and what was skipped."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from incremental_ner.core import DataError, option
from incremental_ner.core.limits import LINE_CHARACTERS, WHOLE_FILE_CHARACTERS

STANDARD_INPUT = Path("-")


@dataclass
class Reading:
    """The keywords of `read_documents`, and what has been met so far."""

    format: str | None = None
    encoding: str = "utf-8-sig"
    text_field: str | None = None
    skip_bad: bool = False
    tag_names: Sequence[str] | None = None
    untyped_label: str | None = None
    formats: set[str] = field(default_factory=set, init=False)
    skipped: Counter[str] = field(default_factory=Counter, init=False)
    first_fault: str | None = field(default=None, init=False)
    fitting_field: str | None = field(default=None, init=False)
    """The field that the quotes of Label Studio's last task fitted."""

    def summary(self) -> str | None:
        """What was skipped, in a sentence."""
        counts = "; ".join(f"{reason}: {count:,}" for reason, count in self.skipped.items())
        first = f" The first fault is in {self.first_fault}" if self.first_fault else ""
        return f"Skipped {counts}.{first}" if counts else None


@dataclass(frozen=True)
class Source:
    path: Path
    reading: Reading

    @property
    def name(self) -> str:
        return "standard input" if self.path == STANDARD_INPUT else str(self.path)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line's number and its text without the line end, read as they are asked for."""
        number = 0
        with self._open(newline=None, lines_read=lambda: number) as file:
            while line := file.readline(LINE_CHARACTERS + 1):
                number, line = number + 1, line.removesuffix("\n")
                if len(line) > LINE_CHARACTERS:
                    raise self.error(f"line {number}", f"it is over {LINE_CHARACTERS:,} characters. Cut it up.")
                yield number, self._as_text(line.removeprefix("\ufeff"), number)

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
        return DataError(f"{self.name}, {place}: {message}")

    @contextmanager
    def record(self) -> Iterator[None]:
        """Read one record, which `skip_bad` skips and counts if it is bad."""
        try:
            yield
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
    def _open(self, *, lines_read: Callable[[], int] = int, **how: Any) -> Iterator[TextIO]:
        place = sys.stdin.fileno() if (piped := self.path == STANDARD_INPUT) else self.path
        try:
            with open(place, encoding=self.reading.encoding, closefd=not piped, **how) as file:
                yield file
        except (OSError, LookupError) as error:
            raise DataError(f"{self.name} cannot be read: {getattr(error, 'strerror', error)}.") from None
        except UnicodeError as error:
            raise self._undecodable(error, lines_before=lines_read()) from None

    def _as_text(self, text: str, line: int) -> str:
        if line == 1 and "\0" in text[:4]:
            raise self._undecodable(UnicodeError(), lines_before=0)
        return text

    def _undecodable(self, error: UnicodeError, *, lines_before: int) -> DataError:
        inside = error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        return self.error(
            f"line {lines_before + inside + 1}",
            f"the file is not {self.reading.encoding.removesuffix('-sig')} text. Save it as UTF-8, or name its "
            f"encoding, such as cp1252 or utf-16, with {option('encoding')}.",
        )
