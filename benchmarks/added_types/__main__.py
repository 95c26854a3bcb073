"""Add types to a model, and score the old types and the new ones. Finished rows are skipped, and all are tabulated.

python -m benchmarks.added_types TRIAL CORPORA --output DIR [--rows ours rehearse --seeds 0 1 2] [--dev]
"""

import argparse
import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from incremental_ner import IncrementalNER
from incremental_ner.core.files import write_json
from incremental_ner.methods.devices import choose_device
from incremental_ner.storage.history import MANIFEST

from ..speed.inputs import plain_errors
from ..speed.timing import describe, print_table
from .rows import ROWS, run_row
from .trials import STEPS, conll, trial_named


def table(results: Sequence[Mapping[str, Any]]) -> list[dict[str, object]]:
    """Two separate models keep the untouched one's score on the old types."""
    untouched: Any = next((result["old"] for result in results if result["row"] == "untouched"), None)
    rows = []
    for result in sorted(results, key=lambda result: (ROWS.index(result["row"]), result["seed"])):
        old, agreements = result["old"] or untouched, list((result["agreement"] or {}).values())
        loss = untouched and untouched["micro_f1"] - old["micro_f1"]
        worst = untouched and max(
            s["f1"] - old["per_label"][label]["f1"] for label, s in untouched["per_label"].items()
        )
        exported = [result["exported"][kind] for kind in ("old", "new") if "exported" in result]
        rows.append(
            {
                "Row": result["row"],
                "Seed": result["seed"],
                "Old types": _percent(old and old["micro_f1"]),
                "New types": _percent(result["new"] and result["new"]["micro_f1"]),
                "Firings per 1,000 news sentences": "" if result["firings"] is None else round(result["firings"]),
                "Loss": _percent(loss),
                "Worst type's loss": _percent(worst),
                "Lowest agreement": "no evidence" if None in agreements else _percent(min(agreements, default=None)),
                "Exported: old, new": ", ".join(_percent(scores["micro_f1"]) for scores in exported),
            }
        )
    return rows


def opened(model: str, row: str) -> IncrementalNER:
    """A checkpoint is continued by `tagger` in every row but one. A saved model has its own method."""
    if row != "detector" and Path(model, MANIFEST).exists():
        return IncrementalNER.from_pretrained(model)
    return IncrementalNER.from_backbone(model, method="detector" if row == "detector" else "tagger")


def _percent(score: float | None) -> str:
    return "" if score is None else f"{100 * score:.1f}"


@plain_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", choices=STEPS)
    parser.add_argument("corpora", type=Path, help="has the folders conll2003, ontonotes5, mit-restaurant, fewnerd-66")
    parser.add_argument("--output", type=Path, required=True, help="gets a JSON file for each row and seed")
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=[*ROWS[:5], "detector"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--model", default="dslim/bert-base-NER", help="the model that knows the old types")
    parser.add_argument("--first_step", metavar="BACKBONE", help="make --model first, from 1,500 CoNLL sentences")
    parser.add_argument("--encoder", default="google-bert/bert-base-cased", help="the separate model's backbone")
    parser.add_argument("--dev", action="store_true", help="score on dev data, to choose settings")
    parser.add_argument("--no_check", action="store_true", help="leave out the agreement, which takes minutes")
    parser.add_argument("--export", action="store_true", help="also score ours and rehearse in the stock pipeline")
    parser.add_argument("--settings", type=json.loads, default={}, help="other keywords of learn, as JSON")
    flags = parser.parse_args(arguments)
    trial = trial_named(flags.trial, flags.corpora, dev=flags.dev)
    if flags.first_step:
        IncrementalNER.from_backbone(flags.first_step).learn(conll(flags.corpora, "train")[:1500], save_to=flags.model)
    setting = {name: getattr(flags, name) for name in ("trial", "dev", "settings")}
    setting.update(model=flags.first_step or flags.model, encoder=flags.encoder)
    results = {path.stem: json.loads(path.read_bytes()) for path in flags.output.glob("*.json")}
    if any(result["setting"] != setting for result in results.values()):
        parser.error(f"{flags.output} holds rows of another setting. Choose another --output.")
    for row, seed in ((row, seed) for seed in flags.seeds for row in flags.rows):
        if (name := f"{row}-{seed}") not in results:
            extras = {"check": not flags.no_check, "export": flags.export and row in ("ours", "rehearse")}
            scores = run_row(
                row, trial, partial(opened, flags.model, row), flags.encoder, **extras, seed=seed, **flags.settings
            )
            results[name] = {
                "row": row,
                "seed": seed,
                "setting": setting,
                "hardware": describe(choose_device()),
                **scores,
            }
            write_json(flags.output / f"{name}.json", results[name])
    if results:
        print_table(f"{flags.trial}, from {setting['model']}", table(list(results.values())))


if __name__ == "__main__":
    main()
