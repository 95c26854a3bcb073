"""One self-contained HTML page about models, or about experiments' results."""

from .page import write_report

__all__ = ["write_report"]
