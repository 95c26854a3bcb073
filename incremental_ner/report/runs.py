"""A model or a results.json, as the scores that the page shows."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from incremental_ner.core import DataError
from incremental_ner.evaluation.evidence import MIN_EVIDENCE, SOURCES, scored_on
from incremental_ner.evaluation.retention import why_refused
from incremental_ner.evaluation.scoring import forgetting
from incremental_ner.storage.history import MANIFEST, described
from incremental_ner.storage.history import Step as SavedStep
from incremental_ner.storage.hub import locate

RESULTS = "results.json"


@dataclass(frozen=True)
class Step:
    """f1 and agreement map a type to its score, where that was measured. edit: what it did, unless it learned.

    entities, mentions: how many stand behind each F1, and each agreement.
    """

    labels: Sequence[str]
    f1: Mapping[str, float]
    micro_f1: float | None = None
    agreement: Mapping[str, float | None] = field(default_factory=dict)
    edit: str = ""
    entities: Mapping[str, int] = field(default_factory=dict)
    mentions: Mapping[str, int] = field(default_factory=dict)

    def told(self, label: str) -> float | None:
        """The type's F1, unless it has too few entities."""
        return self.f1.get(label) if self.entities.get(label, MIN_EVIDENCE) >= MIN_EVIDENCE else None


@dataclass(frozen=True)
class Run:
    """setting: runs that share it can be compared. model: where its steps can be opened, if anywhere."""

    name: str
    method: str
    backbone: str
    steps: Sequence[Step]
    scored_on: str
    model: str | None
    setting: str = ""
    baseline: str | None = None
    finished: bool = True
    notes: Sequence[str] = ()

    @property
    def title(self) -> str:
        kind = f"{self.method}, {self.baseline} baseline" if self.baseline else self.method
        return kind if self.name in (self.method, f"{self.method}-{self.baseline}") else f"{kind} ({self.name})"

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(label for step in self.steps for label in (*step.labels, *step.f1)))

    @property
    def mean_micro_f1(self) -> float:
        return fmean(step.micro_f1 or 0.0 for step in self.steps)

    @property
    def forgetting(self) -> float | None:
        return forgetting([step.f1 for step in self.steps])


def read_run(source: str | Path) -> Run:
    path = Path(source)
    if path.is_dir() and not (path / MANIFEST).exists() and (path / RESULTS).exists():
        path /= RESULTS
    if path.name == MANIFEST:
        return _model(path.parent)
    return _results(path) if path.is_file() or path.suffix.lower() == ".json" else _model(source)


def _model(source: str | Path) -> Run:
    history = locate(source).history().at(None, name=source)
    scores = [_recorded(step) for step in history.steps]
    for earlier, step in zip(scores, history.steps[1:], strict=False):
        for label, f1 in (step.check or {}).get("true_f1", {}).items():
            earlier.setdefault(label, {**f1, "f1": f1["before"]})
    steps = [
        Step(
            [*step.labels, *step.renamed.values()],
            {label: facts["f1"] for label, facts in own.items()},
            agreement=step.retention,
            edit=described(step.summary()) * step.is_edit,
            entities={label: facts["support"] for label, facts in own.items()},
            mentions={label: facts["mentions"] for label, facts in (step.check or {}).get("old", {}).items()},
        )
        for step, own in zip(history.steps, scores, strict=True)
    ]
    name = Path(source).resolve().name if Path(source).exists() else str(source)
    backbone = Path(history.backbone.name).name if history.backbone.is_local else history.backbone.name
    notes = [
        f"The gate refused step {step.step}: {why_refused(step.check['old'], step.check['max_forgetting'])}."
        for step in history.steps
        if step.check and step.check["refused"]
    ]
    sources = " ".join(filter(None, map(_measured_on, history.steps)))
    sources += " No step recorded an F1. For one, give labelled data to --test." * (not any(scores))
    return Run(name, history.method, backbone, steps, sources, str(source), notes=notes)


def _measured_on(step: SavedStep) -> str:
    check = step.check or {}
    parts = [f"scored on {scored_on(step.summary())}"] if step.scores else []
    parts += ["scored for the old types on its dev documents"] * bool(check.get("true_f1"))
    parts += [f"checked on {check['texts']:,} {SOURCES[check['source']]}"] if check.get("texts") else []
    return f"Step {step.step} was {', and '.join(parts)}." if parts else ""


def _recorded(step: SavedStep) -> dict[str, Mapping[str, Any]]:
    old = {label: {**f1, "f1": f1["after"]} for label, f1 in (step.check or {}).get("true_f1", {}).items()}
    return {**old, **(step.scores or {}).get("per_label", {})}


def _results(path: Path) -> Run:
    try:
        results = json.loads(path.read_bytes())
        settings = results["settings"]
        steps = [_step(s) for s in results["steps"]]
        run = Run(
            name=path.resolve().parent.name if path.name == RESULTS else path.stem,
            method=str(settings["method"]),
            backbone=Path(settings["model_name_or_path"]).name,
            steps=steps,
            scored_on=f"F1 is measured on the {settings['score_on']} file.",
            model=str(path.parent / "model") if (path.parent / "model" / MANIFEST).exists() else None,
            setting=_setting(settings),
            baseline=settings["baseline"] and str(settings["baseline"]),
            finished=bool(results["finished"]),
        )
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise DataError(f"{path} is not the {RESULTS} of run_cner.py. Give one of those, or a model.") from None
    if not steps:
        raise DataError(f"{path} has no finished step yet. Wait for one, or leave the file out.")
    return run


def _step(step: Mapping[str, Any]) -> Step:
    f1 = {label: float(scores["f1"]) for label, scores in step["per_label"].items()}
    entities = {label: int(scores["support"]) for label, scores in step["per_label"].items()}
    return Step([*map(str, step["labels"])], f1, float(step["micro_f1"]), entities=entities)


def _setting(settings: Mapping[str, Any]) -> str:
    data = settings["dataset"] or Path(settings["data_dir"]).name
    parts = [data, settings["protocol"], f"{100 * settings['train_fraction']:g}% of the training data"]
    parts += [f"order {settings['order']}"] * bool(settings["order"])
    parts += [f"{settings['max_predict_samples']} sentences"] * bool(settings["max_predict_samples"])
    return ", ".join([*parts, f"scored on {settings['score_on']}"])
