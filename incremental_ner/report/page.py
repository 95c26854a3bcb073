"""What the report shows."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from incremental_ner.core import Document, SettingsError, option
from incremental_ner.formats.rows import as_documents
from incremental_ner.learning.unlabelled import as_texts
from incremental_ner.pages import SUFFIXES, drawing, write_page

from .measuring import compare, scored_on
from .runs import Run, read_run

MAX_CHANGES = 100


def write_report(
    sources: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    check: Iterable[str | Document] | None = None,
    steps: Sequence[int] | None = None,
    test: Iterable[Document] | None = None,
    device: Any = None,
    dtype: Any = None,
) -> None:
    """Write one HTML file about models, or about the results.json of experiments.

    check: unlabelled texts. The page shows, and so contains, those that changed between two `steps`, by default the
        last two.
    test: labelled documents, on which every step is scored. Without them a model shows the scores that it recorded.

    >>> write_report("model", "report.html", check=["Ida is moving to Bergen."])
    """
    if Path(output).suffix.lower() not in SUFFIXES:
        raise SettingsError(f"A report is a web page, so end its name in .html, unlike {output}.")
    if steps is not None and check is None:
        raise SettingsError(f"{option('steps')} chooses what a check compares, and needs {option('check', 'FILE')}.")
    runs = [read_run(source) for source in ([sources] if isinstance(sources, str | Path) else sources)]
    if not runs:
        raise SettingsError("There is nothing to report on. Give a model or a results.json.")
    comparisons: list[Any] = [None] * len(runs)
    if check is not None:
        texts = as_texts(check, name="check")
        comparisons = [compare(run, texts, steps, device=device, dtype=dtype) for run in runs]
    if test is not None:
        documents = as_documents(test)
        runs = [scored_on(run, documents, device=device, dtype=dtype) for run in runs]
    sections = [_section(run, comparison) for run, comparison in zip(runs, comparisons, strict=True)]
    write_page(Path(output), "report", groups=_groups(runs), sections=sections, max_changes=MAX_CHANGES)


def _groups(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Runs of one setting side by side, each method before its baselines."""
    groups = []
    for setting in dict.fromkeys(run.setting for run in runs if run.setting):
        alike = sorted((run for run in runs if run.setting == setting), key=lambda r: (r.method, r.baseline or ""))
        series = [(run.title, [step.micro_f1 for step in run.steps], bool(run.baseline)) for run in alike]
        steps = max(len(run.steps) for run in alike)
        groups.append({"setting": setting, "runs": alike, "chart": drawing.chart(series), "steps": steps})
    return groups


def _section(run: Run, comparison: Any) -> dict[str, Any]:
    series = [(label, [step.told(label) for step in run.steps], False) for label in run.labels]
    hues = {label: drawing.hue(number) for number, label in enumerate(run.labels)}
    return {"run": run, "chart": drawing.chart(series), "hues": hues, "comparison": comparison}
