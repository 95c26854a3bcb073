"""Rebuild the page of tables, its plots and its CSV file from the recorded runs.

python -m benchmarks.papers.tables [--results DIR] [--output DIR]
"""

import argparse
import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev

from incremental_ner.core import DataError
from incremental_ner.core.files import write_text

from ..speed.inputs import plain_errors
from .grid import SETS, runs_of
from .plots import plot
from .rows import RESULTS, ROOT, Results, Row, read_rows, recorded, scored_on
from .settings import PUBLISHED, Published

INTRODUCTION = """\
# The papers' tables

`python -m benchmarks.papers.tables` writes this page, its plots and [the CSV file](tables.csv) from the recorded runs.
The project's `docs/experiments.md` explains the protocols and the systems, and its `docs/results.md` says what the
figures show.

Scores are F1 in percent on the test file, averaged over the orders and seeds that a row lists by their numbers.

| Column | Is |
|---|---|
| Mean micro-F1, Mean macro-F1 | The mean over all steps, the first included |
| Macro-F1, on Few-NERD | GenCNER's: micro within each of the eight coarse groups, and macro across them |
| SD | The score's sample standard deviation between the row's runs |
| Change | An ablation's score minus the whole system's, paired by order and seed, with its standard error |
| Gap | The score minus that of the system's bound: `joint`, or `at-once` |
| By step | The score's F1 after each step, on all types so far |
| Forgetting | An old type's best earlier F1 minus its last, as the mean over those types |
| Epochs | A step's. With "fitted", small data gets more and large data fewer |

Published figures are from DPI's Tables 1 to 7 and GenCNER's IV to VII. The macro scores under fg, and TBCL's and RDP's
rows, are from CFNER's paper (Zheng et al. 2022) and TBCL's (arXiv 2608.31038).
"""
APART = """\
**Calibrated on dev, so not comparable with published figures.** These also average weights by dev, and rehearse
made-up text.
"""
HEADINGS = {
    "system": "System",
    "score": "Score",
    "sd": "SD",
    "change": "Change",
    "gap": "Gap",
    "steps": "By step",
    "mean_macro": "Mean macro-F1",
    "forgetting": "Forgetting",
    "backbone": "Backbone",
    "epochs": "Epochs",
    "orders": "Orders",
    "seeds": "Seeds",
    "hardware": "Hardware",
}

Cells = Mapping[str, str]


def cells_of(row: Row, rows: Sequence[Row]) -> Cells:
    scores = [row.score(run) for run in row.runs]
    return {
        "system": row.system,
        "score": _figure(fmean(scores)),
        "sd": _figure(stdev(scores) if len(scores) > 1 else None),
        "change": _with_its_error(row.changes(rows)),
        "gap": _figure(row.gap(rows)),
        "steps": _listed(map(_figure, row.steps)),
        "mean_macro": _figure(100 * fmean(_mean_macro(run) for run in row.runs)),
        "forgetting": _figure(100 * fmean(run["forgetting"] for run in row.runs) if len(row.steps) > 1 else None),
        "backbone": Path(row.flags["model_name_or_path"]).name,
        "epochs": f"{row.flags['num_train_epochs']:g}" + ", fitted" * bool(row.flags.get("fit_epochs")),
        "orders": _listed(row.distinct(lambda run: run["settings"]["order"] if len(row.steps) > 1 else None)),
        "seeds": _listed(row.distinct(lambda run: run["settings"]["seed"])),
        "hardware": "; ".join(row.distinct(_hardware)),
    }


def files(results: Path) -> dict[str, str]:
    """Each file's text by its name."""
    if not (rows := read_rows(results, runs_of(SETS))):
        raise DataError(f"{results} holds no finished run. Give the folder that `run` got as --results.")
    page, plots, sheet = [INTRODUCTION], {}, io.StringIO()
    writer = csv.DictWriter(sheet, ["setting", "measure", "calibrated", *HEADINGS], lineterminator="\n")
    writer.writeheader()
    for setting in dict.fromkeys(row.setting for row in rows):
        own, headings = [row for row in rows if row.setting == setting], {**HEADINGS, "score": setting.measure}
        lines = [cells_of(row, own) for row in own if not row.calibrates]
        lines += map(_published, PUBLISHED.get(setting, ()))
        apart = [{**cells_of(row, own), "calibrated": "on dev"} for row in own if row.calibrates]
        writer.writerows({"setting": setting.name, "measure": setting.measure, **line} for line in [*lines, *apart])
        page += [f"## {setting.title}\n", f"Our runs are scored on {scored_on(own[0].runs[0])}.\n"]
        page += [_table(headings, lines)] if lines else []
        page += [APART, _table(headings, apart)] if apart else []
        if stepwise := [row for row in own if len(row.steps) > 1]:
            plots[f"{setting.name}.svg"] = plot(stepwise)
            page.append(f"![Each row's F1 over the steps]({setting.name}.svg)\n")
    return {"README.md": "\n".join([*page, *_not_run(results)]), "tables.csv": sheet.getvalue(), **plots}


def _not_run(results: Path) -> list[str]:
    lines = []
    for name, runs in SETS.items():
        if left := [run for run in runs if not recorded(run, results)]:
            corpora = _listed(dict.fromkeys(f"`{run.setting.corpus}`" for run in left))
            command = f"`python -m benchmarks.papers.run {name} --corpora DIR`"
            lines.append({"left": f"{len(left)} of {len(runs)}", "corpora": corpora, "command": command})
    headings = {"command": "Command", "left": "Runs left", "corpora": "Needs in DIR"}
    return ["## What has not been run\n", _table(headings, lines)] if lines else []


def _published(row: Published) -> Cells:
    figures = {"score": _figure(row.score), "gap": _figure(row.gap), "mean_macro": _figure(row.macro)}
    return {"system": f"{row.system}, as published", "backbone": row.backbone, **figures}


def _mean_macro(run: Results) -> float:
    return run["average_grouped_macro_f1" if "average_grouped_macro_f1" in run else "average_macro_f1"]


def _hardware(run: Results) -> str:
    machine, flags = run["hardware"], run["settings"]
    device = f"{machine['threads']} threads, {machine['cpu']}" if machine["device"] == "cpu" else machine["device"]
    precision = "bfloat16" if flags["bf16"] else "float16" if flags["fp16"] else "float32"
    precision += ", scored in bfloat16" * bool(flags.get("bf16_full_eval"))
    return f"{machine['processes']} × " * (machine["processes"] > 1) + f"{device}, {precision}"


def _table(headings: Cells, lines: Sequence[Cells]) -> str:
    """Without the columns that no line fills."""
    names = [name for name in headings if any(line.get(name) for line in lines)]
    head, *body = (f"| {' | '.join(line.get(name, '') for name in names)} |\n" for line in (headings, *lines))
    return "".join([head, "|---" * len(names) + "|\n", *body])


def _figure(score: float | None) -> str:
    return "" if score is None else f"{score:.2f}"


def _with_its_error(changes: Sequence[float]) -> str:
    error = f" ± {stdev(changes) / len(changes) ** 0.5:.2f}" if len(changes) > 1 else ""
    return f"{fmean(changes):.2f}{error}" if changes else ""


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


@plain_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--results", type=Path, default=RESULTS, help="the recorded runs")
    parser.add_argument("--output", type=Path, help="the folder to write into; for our own results, docs/tables")
    flags = parser.parse_args(arguments)
    if flags.output is None and flags.results.resolve() != RESULTS:
        parser.error("Give --output too, a folder for the tables of these results.")
    output = flags.output or ROOT / "docs/tables"
    for name, text in files(flags.results).items():
        write_text(output / name, text)
        print(output / name)


if __name__ == "__main__":
    main()
