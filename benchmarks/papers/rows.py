"""Recorded runs, gathered into rows: RESULTS/SETTING/SYSTEM/RUN/results.json."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from incremental_ner.core import DataError
from incremental_ner.core.files import write_json

from .grid import AT_ONCE, VARIATIONS, Run
from .settings import Setting

ROOT = Path(__file__).resolve().parents[2]
RESULTS = ROOT / "benchmarks/results"

# What the runs of a row may differ in. Precision follows the machine, and is shown with it.
_MAY_DIFFER = {
    *("seed", "order", "output_dir", "data_dir", "slices", "stop_after_step", "keep_only_last_step"),
    *("bf16", "bf16_full_eval", "use_cpu", "optim", "dataloader_pin_memory", "disable_tqdm", "local_rank"),
}
_UNLESS_GIVEN = {"recipe": "default", "baseline": None, "score_on": "test", "max_predict_samples": None, "slices": None}
_PARTS = {"hardware", "forgetting", "average_macro_f1", "data_fingerprint", "backbone_revision"}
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

    @property
    def is_bound(self) -> bool:
        return self.flags["baseline"] == "joint" or self.system.endswith(AT_ONCE)

    @property
    def calibrates(self) -> bool:
        """Whether it takes more from dev than a checkpoint, which no published run does."""
        return bool(self.flags.get("calibration"))

    def gap(self, rows: Sequence["Row"]) -> float | None:
        """To this system's bound. To a `joint` one, order by order, over the orders that both have been run in."""
        if self.is_bound:
            return None
        for bound in rows:
            alike = all(bound.flags.get(name) == self.flags.get(name) for name in _SAME_AS_THE_BOUND)
            if alike and bound.setting == self.setting and bound.is_bound:
                pairing = [] if bound.system.endswith(AT_ONCE) else ["order"]
                if gaps := self._less(bound, *pairing):
                    return fmean(gaps)
        return None

    def changes(self, rows: Sequence["Row"]) -> list[float]:
        """Against the system that this one varies, for each order and seed that both have been run with."""
        for whole in rows:
            if whole.setting == self.setting and self.system in (f"{whole.system}-{kind}" for kind in VARIATIONS):
                return self._less(whole, "order", "seed")
        return []

    def _less(self, other: "Row", *flags: str) -> list[float]:
        """The difference of the two rows' mean scores, for each value of `flags` that both have."""
        ours, theirs = self._by(*flags), other._by(*flags)
        return [ours[values] - theirs[values] for values in ours if values in theirs]

    def _by(self, *flags: str) -> dict[tuple[Any, ...], float]:
        scores: dict[tuple[Any, ...], list[float]] = {}
        for run in self.runs:
            scores.setdefault(tuple(run["settings"][name] for name in flags), []).append(self.score(run))
        return {values: fmean(own) for values, own in scores.items()}


def record(run: Run, found: Results, results: Path) -> None:
    write_json(results / run.name / "results.json", {**found, "settings": _without_folders(found["settings"])})


def _without_folders(settings: dict[str, Any]) -> dict[str, Any]:
    """Recorded runs are meant to be shared, so they name no folder of the machine that ran them."""
    flags = {**settings, "slices": settings["slices"] and Path(settings["slices"]).name}
    return {name: value for name, value in flags.items() if name not in ("output_dir", "data_dir", "first_steps")}


def recorded(run: Run, results: Path) -> Results | None:
    """The run's results, if there are any. A file that is not that very run's, whole, is refused."""
    if not (path := results / run.name / "results.json").exists():
        return None
    try:
        found = json.loads(path.read_bytes())
        flags = _without_folders(found["settings"])
        whole = found["finished"] and len(found["steps"]) == found["total_steps"] and found.keys() >= _PARTS
    except (KeyError, TypeError, ValueError):
        raise DataError(f"{path} is not the results.json of run_cner.py. Move it away.") from None
    if not whole:
        raise DataError(f"{path} is not of a finished run, or parts of it are missing. Move it away.")
    for name, value in {**_UNLESS_GIVEN, **run.all_flags(Path())}.items():
        wanted = value.name if isinstance(value, Path) else value
        if name != "data_dir" and flags.get(name) != wanted:
            raise DataError(f"{path} has --{name} {flags.get(name)}, but its row needs {wanted}. Move it away.")
    return found


def read_rows(results: Path, runs: Sequence[Run]) -> list[Row]:
    """Every file under `results` counts, in the order of `runs`. What would make a mean misleading is refused."""
    names = {run.name for run in runs}
    for path in results.rglob("results.json"):
        if path.parent.relative_to(results).as_posix() not in names:
            raise DataError(f"{path} is not in the folder of a run. `run SET --list` shows their names.")
    rows: dict[tuple[Setting, str], dict[Path, Results]] = {}
    for run in runs:
        if found := recorded(run, results):
            row = rows.setdefault((run.setting, run.system), {})
            for other, earlier in row.items():
                if name := _difference(earlier, found):
                    raise DataError(
                        f"{results / run.name} and {other} differ in {name}, so they cannot be averaged. "
                        "Delete the outdated one, and run it again."
                    )
            row[results / run.name] = found
    _check_test_files(rows)
    return [Row(setting, system, [*row.values()]) for (setting, system), row in rows.items()]


def scored_on(run: Results) -> str:
    """The size of the last step's test data, which holds every type and is the same in every order."""
    last = run["steps"][-1]
    entities = sum(scores["support"] for scores in last["per_label"].values())
    return f"{last['test_documents']:,} test sentences with {entities:,} entities"


def _check_test_files(rows: Mapping[tuple[Setting, str], Mapping[Path, Results]]) -> None:
    firsts: dict[Setting, tuple[Path, str]] = {}
    for (setting, _), row in rows.items():
        for path, run in row.items():
            first, size = firsts.setdefault(setting, (path, scored_on(run)))
            if scored_on(run) != size:
                raise DataError(
                    f"{path} was scored on {scored_on(run)}, and {first} on {size}, so they cannot share a table. "
                    "Keep the runs on each copy of a corpus in a --results folder of their own."
                )


def _difference(one: Results, other: Results) -> str | None:
    """A flag that only one of them has counts too: it comes from another version of the code."""
    ours, theirs = one["settings"], other["settings"]
    for name in sorted((ours.keys() | theirs.keys()) - _MAY_DIFFER):
        if ours.get(name) != theirs.get(name):
            return f"--{name}"
    if ours["order"] == theirs["order"] and one["data_fingerprint"] != other["data_fingerprint"]:
        return "their data"
    return None if one["backbone_revision"] == other["backbone_revision"] else "the backbone's revision"
