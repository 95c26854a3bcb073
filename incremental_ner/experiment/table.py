"""A run's results as a plain table."""

from collections.abc import Mapping, Sequence
from typing import Any


def format_steps(steps: Sequence[Mapping[str, Any]]) -> str:
    """F1 in percent: a row for each type and for micro and macro, and a column for each step."""
    rows = [["F1 (%)", *(f"step {number}" for number in range(1, len(steps) + 1))]]
    for label in steps[-1]["per_label"]:
        cells = [_percent(step["per_label"][label]["f1"]) if label in step["per_label"] else "" for step in steps]
        rows.append([label if label.isprintable() else repr(label), *cells])
    for name in ("micro", "macro", "grouped_macro"):
        if f"{name}_f1" in steps[-1]:
            rows.append([f"({name})", *(_percent(step[f"{name}_f1"]) for step in steps)])
    width = max(len(row[0]) for row in rows)
    return "\n".join(row[0].ljust(width) + "".join(cell.rjust(9) for cell in row[1:]) for row in rows)


def format_results(results: Mapping[str, Any]) -> str:
    lines = [
        format_steps(results["steps"]),
        f"Mean over {len(results['steps'])} of {results['total_steps']} steps, on {results['settings']['score_on']}: "
        f"micro {_percent(results['average_micro_f1'])}, macro {_percent(results['average_macro_f1'])}. "
        f"Forgetting: {_percent(results['forgetting'])}.",
    ]
    return "\n".join([*lines, results["note"]] if "note" in results else lines)


def _percent(score: float | None) -> str:
    return "n/a" if score is None else f"{100 * score:.2f}"
