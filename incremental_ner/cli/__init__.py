"""The `incremental-ner` command. Each command parses, calls and prints, and imports torch only if it runs a model."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from incremental_ner import __version__
from incremental_ner.core import IncrementalNERError, StepRefusedError

from .data import convert, inspect
from .display import Warnings, say
from .edits import drop, merge, rename
from .evaluate import evaluate
from .handover import export, report
from .learn import learn
from .options import with_shared_flags
from .predict import predict
from .review import review
from .serve import serve
from .steps import history, rollback
from .suggest import suggest

app = typer.Typer(
    help="Teach a named-entity model new entity types, one step at a time, without its old training data.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_ON_MODELS = (rename, drop, merge, history, rollback, export, report, serve)
for command in (learn, predict, evaluate, suggest, review, inspect, convert, *_ON_MODELS):
    app.command()(with_shared_flags(command))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"incremental-ner {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 0, with 2 and a message for a fault that is the user's to mend, or with 3 for a refused step."""
    logger, warnings = logging.getLogger("incremental_ner"), Warnings()
    logger.addHandler(warnings)
    try:
        try:
            app(arguments, prog_name="incremental-ner")
        finally:
            sys.stdout.flush()
    except StepRefusedError as refusal:
        say(str(refusal))
        sys.exit(3)
    except IncrementalNERError as error:
        say(f"Error: {error}")
        sys.exit(2)
    except BrokenPipeError:
        sys.exit(1)
    except OSError as error:
        say(f"Error: {error.filename or 'The output'} cannot be used: {error.strerror or error}.")
        sys.exit(2)
    finally:
        logger.removeHandler(warnings)


def run() -> None:
    """As a process of its own: text is UTF-8 whatever the locale, and `kill` leaves no pending file behind."""
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    gc.set_threshold(200_000)  # Importing torch and transformers makes a million objects, and little garbage.
    try:
        main()
    finally:  # Python would try once more to write what could not be written, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        gc.freeze()
