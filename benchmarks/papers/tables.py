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
The project's `docs/experiments.md` explains the protocols and the systems, and says how to run a row. Its
`docs/results.md` says where our runs differ from the published ones.

Scores are F1 in percent on the test file, averaged over the orders and seeds that a row lists by their numbers. A
column that no row fills is left out.

| Column | Is |
|---|---|
| Mean micro-F1, Mean macro-F1 | The mean over all steps, the first included |
| SD | The score's sample standard deviation between the row's runs |
| Gap | The score minus that of the system's `joint` bound, in the same orders |
| By step | The score's F1 after each step, on all types so far |
| Forgetting | An old type's best earlier F1 minus its last, as the mean over those types |

`detector` makes no use of dev.
Any other row without `--recipe paper` does more than the published ones. It calibrates each type on dev sentences,
which the protocols use only to choose a checkpoint, and that may account for its whole margin. With a teacher it
also rehearses made-up text, so it makes up to twice the updates of `naive` and `joint`, and its Gap is not forgetting
alone.

Published figures are from DPI's Tables 1 to 7 and GenCNER's IV to VII. The macro scores under fg, and TBCL's and RDP's
rows, are from CFNER's paper (Zheng et al. 2022) and TBCL's (arXiv 2608.31038).
"""
HEADINGS = {
    "system": "System",
    "score": "Score",
    "sd": "SD",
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
        "gap": _figure(row.gap(rows)),
        "steps": _listed(map(_figure, row.steps)),
        "mean_macro": _figure(100 * fmean(_mean_macro(run) for run in row.runs)),
        "forgetting": _figure(100 * fmean(run["forgetting"] for run in row.runs) if len(row.steps) > 1 else None),
        "backbone": Path(row.flags["model_name_or_path"]).name,
        "epochs": f"{row.flags['num_train_epochs']:g}",
        "orders": _listed(row.distinct(lambda run: run["settings"]["order"] if len(row.steps) > 1 else None)),
        "seeds": _listed(row.distinct(lambda run: run["settings"]["seed"])),
        "hardware": "; ".join(row.distinct(_hardware)),
    }


def files(results: Path) -> dict[str, str]:
    """Each file's text by its name."""
    if not (rows := read_rows(results, runs_of(SETS))):
        raise DataError(f"{results} holds no finished run. Give the folder that `run` got as --results.")
    page, plots, sheet = [INTRODUCTION], {}, io.StringIO()
    writer = csv.DictWriter(sheet, ["setting", "measure", *HEADINGS], lineterminator="\n")
    writer.writeheader()
    for setting in dict.fromkeys([*(row.setting for row in rows), *PUBLISHED]):
        own = [row for row in rows if row.setting == setting]
        lines = [*(cells_of(row, own) for row in own), *map(_published, PUBLISHED.get(setting, ()))]
        writer.writerows({"setting": setting.name, "measure": setting.measure, **line} for line in lines)
        page += [
            f"## {setting.title}{': not run' * (not own)}\n",
            _table({**HEADINGS, "score": setting.measure}, lines),
        ]
        if own:
            plots[f"{setting.name}.svg"] = plot(own)
            page.append(f"The runs are scored on {scored_on(own[0].runs[0])}.\n")
            page.append(f"![Each row's F1 over the steps]({setting.name}.svg)\n")
    progress = [
        {"set": f"`{name}`", "runs": f"{sum(bool(recorded(run, results)) for run in runs)} of {len(runs)}"}
        for name, runs in SETS.items()
    ]
    page += ["## What has been run\n", "A run that two sets share counts in both.\n"]
    page += [_table({"set": "Set", "runs": "Finished runs"}, progress)]
    return {"README.md": "\n".join(page), "tables.csv": sheet.getvalue(), **plots}


def _published(row: Published) -> Cells:
    figures = {"score": _figure(row.score), "gap": _figure(row.gap), "mean_macro": _figure(row.macro)}
    return {"system": f"{row.system}, as published", "backbone": row.backbone, **figures}


def _mean_macro(run: Results) -> float:
    return run["average_grouped_macro_f1" if "average_grouped_macro_f1" in run else "average_macro_f1"]


def _hardware(run: Results) -> str:
    machine, flags = run["hardware"], run["settings"]
    device = f"{machine['threads']} threads, {machine['cpu']}" if machine["device"] == "cpu" else machine["device"]
    precision = "bfloat16" if flags["bf16"] else "float16" if flags["fp16"] else "float32"
    return f"{machine['processes']} × " * (machine["processes"] > 1) + f"{device}, {precision}"


def _table(headings: Cells, lines: Sequence[Cells]) -> str:
    """Without the columns that no line fills."""
    names = [name for name in headings if any(line.get(name) for line in lines)]
    head, *body = (f"| {' | '.join(line.get(name, '') for name in names)} |\n" for line in (headings, *lines))
    return "".join([head, "|---" * len(names) + "|\n", *body])


def _figure(score: float | None) -> str:
    return "" if score is None else f"{score:.2f}"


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
