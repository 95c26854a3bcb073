"""Recorded runs, gathered into rows: RESULTS/SETTING/SYSTEM/RUN/results.json."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from incremental_ner.errors import DataError

from .grid import Run
from .settings import Setting

ROOT = Path(__file__).resolve().parents[2]
RESULTS = ROOT / "benchmarks/results"

# What the runs of a row may differ in. Precision follows the machine, and is shown with it.
_MAY_DIFFER = {
    *("seed", "data_seed", "order", "output_dir", "data_dir", "slices", "stop_after_step", "keep_only_last_step"),
    *("bf16", "bf16_full_eval", "use_cpu", "optim", "dataloader_pin_memory", "disable_tqdm", "local_rank"),
}
_SAME_AS_THE_BOUND = ("method", "model_name_or_path", "recipe", "heads", "tuning")

Results = dict[str, Any]


@dataclass(frozen=True)
class Row:
    """Scores are in percent."""

    setting: Setting
    system: str
    runs: Sequence[Results]

    @property
    def flags(self) -> dict[str, Any]:
        return self.runs[0]["settings"]

    def by_step(self, run: Results) -> list[float]:
        name = "micro_f1" if self.setting.is_greedy else "macro_f1"
        return [100 * step.get(f"grouped_{name}", step[name]) for step in run["steps"]]

    def score(self, run: Results) -> float:
        return fmean(self.by_step(run)) if self.setting.is_greedy else self.by_step(run)[-1]

    @property
    def steps(self) -> list[float]:
        return [fmean(scores) for scores in zip(*map(self.by_step, self.runs), strict=True)]

    def distinct(self, fact: Callable[[Results], Any]) -> list[Any]:
        return sorted({fact(run) for run in self.runs} - {None})

    def gap(self, rows: Sequence["Row"]) -> float | None:
        """To this system's `joint` row, order by order, over the orders that both have been run in."""
        if self.flags["baseline"] == "joint":
            return None
        for bound in rows:
            alike = all(bound.flags.get(name) == self.flags.get(name) for name in _SAME_AS_THE_BOUND)
            if alike and bound.setting == self.setting and bound.flags["baseline"] == "joint":
                ours, theirs = self._by_order(), bound._by_order()
                if gaps := [ours[order] - theirs[order] for order in ours if order in theirs]:
                    return fmean(gaps)
        return None

    def _by_order(self) -> dict[str | None, float]:
        orders = dict.fromkeys(run["settings"]["order"] for run in self.runs)
        return {o: fmean(self.score(run) for run in self.runs if run["settings"]["order"] == o) for o in orders}


def is_recorded(run: Run, results: Path) -> bool:
    return (results / run.name / "results.json").exists()


def read_rows(results: Path, settings: Sequence[Setting]) -> list[Row]:
    """Every run under `results` counts, in the order of `settings`. What would make a mean misleading is refused."""
    by_name = {setting.name: setting for setting in settings}
    found: dict[str, dict[str, dict[Path, Results]]] = {name: {} for name in by_name}
    for path in sorted(results.rglob("results.json")):
        parts = path.relative_to(results).parts
        if len(parts) != 4 or parts[0] not in by_name:
            raise DataError(f"{path} is not in a folder SETTING/SYSTEM/RUN. The settings are {', '.join(by_name)}.")
        row = found[parts[0]].setdefault(parts[1], {})
        row[path] = _read(path, by_name[parts[0]])
        _check_alike(row, path)
    return [Row(by_name[name], system, [*runs.values()]) for name in found for system, runs in found[name].items()]


def _read(path: Path, setting: Setting) -> Results:
    wanted = {name: value for name, value in setting.flags(Path()).items() if name not in _MAY_DIFFER}
    try:
        run = json.loads(path.read_bytes())
        finished, flags = run["finished"], run["settings"]
    except (KeyError, TypeError, ValueError):
        raise DataError(f"{path} is not the results.json of run_cner.py. Move it away.") from None
    if not finished:
        raise DataError(f"{path} is of a run that has not finished. Finish it, or move it away.")
    for name, value in {**wanted, "score_on": "test", "max_predict_samples": None}.items():
        if flags.get(name) != value:
            raise DataError(f"{path} has --{name} {flags.get(name)}, but its table needs {value}. Move it away.")
    return run


def _check_alike(row: dict[Path, Results], path: Path) -> None:
    first = next(iter(row))
    before, now = row[first]["settings"], row[path]["settings"]
    for name in sorted((before.keys() & now.keys()) - _MAY_DIFFER):
        if before[name] != now[name]:
            raise DataError(
                f"{path} has --{name} {now[name]}, but {first} has {before[name]}, so they cannot be averaged. "
                "Delete the outdated one, and run it again."
            )
