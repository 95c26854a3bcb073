"""A protocol, run over all its steps."""

from .run import run_experiment
from .settings import parse_settings
from .table import format_results
