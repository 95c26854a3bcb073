"""Errors that are the user's to mend."""

from typing import Any


class IncrementalNERError(Exception):
    """The base of every error that the user can mend. The message gives the place, the cause and the remedy."""


class DataError(IncrementalNERError, ValueError):
    """A file, dataset or document cannot be used as it is."""


class UncertainError(DataError):
    """Data could be read in several ways, or in none. It is not one bad record, so nothing skips it."""


class SettingsError(IncrementalNERError, ValueError):
    """An argument is unknown, out of range, or at odds with another."""


class ModelError(IncrementalNERError):
    """A backbone or a model folder cannot be read or written."""


class TrainingError(IncrementalNERError):
    """A step was stopped, and nothing of it was kept."""


class StepRefusedError(IncrementalNERError):
    """A step has forgotten more than `max_forgetting` allows, and is set aside. `result` is what it would return."""

    def __init__(self, message: str, result: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.result = result or {}


def option(name: str, value: str = "") -> str:
    """An option as a message names it, for those who typed a command and those who called Python."""
    return f"--{name.replace('_', '-')}{' ' * bool(value)}{value} (in Python, {name}=)"
