"""Run named sets of the papers' rows. Finished runs are skipped, and an interrupted one goes on.

python -m benchmarks.papers.run SET [SET ...] [--corpora DIR] [--only PATTERN] [--list]
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import torch

from incremental_ner.methods.devices import choose_device, has_fast_bfloat16

from ..speed.inputs import plain_errors
from .grid import SETS, Run, runs_of
from .rows import RESULTS, ROOT, record, recorded


def missing_input(run: Run, corpora: Path) -> str | None:
    if not (folder := corpora / run.setting.corpus).is_dir():
        return f"there is no folder {folder}"
    slices = run.setting.flags(corpora).get("slices")
    if isinstance(slices, Path) and not slices.is_file():
        return f"there is no file {slices} (CFNER's published slices; docs/experiments.md says how to convert them)"
    return None


def command_line(run: Run, corpora: Path) -> list[str]:
    """Where bfloat16 is faster, a run of any recipe trains in mixed precision, and is scored in bfloat16."""
    return [*["--bf16=True", "--bf16_full_eval=True"] * has_fast_bfloat16(choose_device()), *run.command_line(corpora)]


def launch(run: Run, flags: argparse.Namespace) -> str | None:
    """Record the run's results, or return why there are none."""
    if missing := missing_input(run, flags.corpora):
        return missing
    output = flags.output / run.name
    launcher = (
        ["--config_file", flags.config_file] if flags.config_file else ["--cpu"] * (not torch.cuda.is_available())
    )
    command = [sys.executable, "-m", "accelerate.commands.launch", *launcher, str(ROOT / "examples/run_cner.py")]
    command += [*command_line(run, flags.corpora), f"--output_dir={output}", "--keep_only_last_step"]
    if "recipe" in run.flags:  # Only the papers' recipes have ablations to share a step with.
        command.append(f"--first_steps={flags.output / 'first-steps'}")
    if subprocess.run(command, check=False).returncode:
        return "the cause is above, before the launcher's own traceback"
    record(run, json.loads((output / "results.json").read_bytes()), flags.results)
    return None


@plain_errors()
def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", choices=SETS, metavar="SET", help=", ".join(SETS))
    parser.add_argument("--corpora", type=Path, default=Path("corpora"), help="has a folder for each corpus (corpora)")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="of the runs' names, such as '*/seed-1'")
    parser.add_argument("--list", action="store_true", help="show the runs and their flags, and run nothing")
    parser.add_argument("--output", type=Path, default=Path("runs"), help="for models and checkpoints (runs)")
    parser.add_argument("--results", type=Path, default=RESULTS, help="for finished runs (benchmarks/results)")
    parser.add_argument("--config_file", help="for accelerate launch")
    flags = parser.parse_args(arguments)
    if not (runs := [run for run in runs_of(flags.sets) if fnmatchcase(run.name, flags.only)]):
        parser.error(f"--only {flags.only} matches no run's whole name. --list without it shows the names.")
    done, failures = {run.name for run in runs if recorded(run, flags.results)}, []
    for missing in dict.fromkeys(missing_input(run, flags.corpora) for run in runs if run.name not in done):
        if missing:
            print(f"warning: {missing}, so its runs cannot start.", file=sys.stderr)
    for number, run in enumerate(runs, start=1):
        finished = run.name in done
        print(f"[{number}/{len(runs)}] {run.name}{': finished' * finished}", flush=True)
        if flags.list:
            print("   ", *command_line(run, flags.corpora))
        elif not finished and (cause := launch(run, flags)):
            failures.append(f"error: {run.name} did not finish: {cause}.")
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command goes on from the last checkpoint.")
