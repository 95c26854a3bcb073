"""`learn`."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..backbone import Backbone
from ..data.formats.source import Reading
from ..errors import SettingsError
from ..files import check_unlocked
from ..storage.folder import history_in
from ..storage.history import History
from ..training.lesson import MIN_DOCUMENTS_TO_HOLD_OUT, Lesson, Request
from . import options as o
from .display import percent, say, show, show_json, show_scores, show_table


@o.reads_data
def learn(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model's folder: a new one, or one to add a step to.")],
    data: Annotated[list[Path], Argument(metavar="DATA", help="Files, or folders of files.")],
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="What a new model starts from, such as facebook/bart-base.")
    ] = None,
    method: Annotated[str | None, Option(metavar="M", help="pointer or prefix. By default the backbone's own.")] = None,
    labels: Annotated[
        str | None,
        Option(metavar="A,B", help="The types that the data is fully annotated for. By default its new ones."),
    ] = None,
    dev: Annotated[
        Path | None,
        Option(metavar="FILE", help="Chooses the checkpoint, and is scored. By default a tenth is held out."),
    ] = None,
    tuning: Annotated[str | None, Option(metavar="full|lora", help="For a new pointer model. By default full.")] = None,
    epochs: Annotated[float | None, Option(metavar="N", help="By default chosen by the amount of data.")] = None,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**32 - 1)] = 0,
    json: o.Json = False,
    device: o.Device = None,
    dtype: o.Dtype = None,
    *,
    reading: Reading,
) -> None:
    """Learn one step. The same command again resumes it, or does nothing if it has finished."""
    if o.process_count() > 1:
        raise SettingsError("learn runs in one process, on all visible GPUs. Start it without accelerate launch.")
    documents = [document for path in data for document in o.read(path, reading)]
    request = Request(documents, o.names(labels), None if dev is None else o.read(dev, reading), epochs, seed, {})
    history = history_in(model)
    if history is not None and history.steps:
        _check_same_model(history, model, backbone=backbone, method=method, tuning=tuning)
        if done := history.step_for(request.id):
            say(f"{model} has learned this already, as step {done.step}. To learn it once more, change --seed.")
            _show_step(done.summary(), json=json)
            return
    elif backbone is None:
        raise SettingsError(f"There is no model in {model} yet. To start one, add --backbone facebook/bart-base.")
    lesson = Lesson.of(request, known=history.labels if history else [])
    check_unlocked(model)
    _say_plan(lesson, step=len(history.steps) + 1 if history else 1)
    running = {"device": device, "dtype": dtype}
    if history is not None and history.steps:
        ner = o.recognizer().from_pretrained(model, backbone=backbone if _has_moved(history) else None, **running)  # type: ignore[arg-type]
    else:
        chosen = {} if tuning is None else {"tuning": tuning}
        ner = o.recognizer().from_backbone(backbone or "", method=method, **running, **chosen)
    try:
        result = ner.learn(documents, labels=request.labels, dev=request.dev, epochs=epochs, seed=seed, save_to=model)
    except KeyboardInterrupt:
        say("Stopped. The same command goes on from the last checkpoint.")
        raise
    _show_step(result, json=json)


def _has_moved(history: History) -> bool:
    return history.backbone.is_local and not Path(history.backbone.name).exists()


def _check_same_model(history: History, folder: Path, *, backbone: str | None, **given: str | None) -> None:
    if backbone is not None and not _has_moved(history):
        given["backbone"] = Backbone.pinned(backbone).name if Path(backbone).is_dir() else backbone
    made = {"backbone": history.backbone.name, "method": history.method, "tuning": history.options.get("tuning")}
    for flag, value in given.items():
        if value not in (None, made[flag]):
            raise SettingsError(
                f"{folder} was made with the {flag} {made[flag]}, which no later step can change to {value}. "
                f"Leave out --{flag}, or choose another folder."
            )


def _say_plan(lesson: Lesson, *, step: int) -> None:
    taught = Counter(entity.label for document in lesson.train for entity in document.entities)
    kinds = ", ".join(
        f"{label} ({count:,}{'' if label in lesson.new_labels else ', known'})"
        for label, count in sorted(taught.items())
    )
    scored = "dev" if lesson.request.dev else "held out"
    say(f"Step {step}. Documents: {len(lesson.train):,}, and {len(lesson.held_out):,} {scored}. Entities: {kinds}.")
    if others := {e.label for document in lesson.request.documents for e in document.entities} - set(taught):
        say(f"Left out, because --labels does not name them: {', '.join(sorted(others))}.")


def _show_step(result: Mapping[str, Any], *, json: bool) -> None:
    if json:
        show_json(result)
        return
    show(f"Step {result['step']} ({result['id']}) learned {', '.join(result['labels'])}.")
    if result["scores"] is None:
        show(f"There is no score: under {MIN_DOCUMENTS_TO_HOLD_OUT} documents, none is held out. --dev gives one.")
    else:
        show_scores(result["scores"])
    if result["retention"]:
        rows = [[label, percent(f1) or "too few mentions to tell"] for label, f1 in result["retention"].items()]
        show("")
        show_table(["Old type", "F1 against the previous step"], rows, numbers=["F1 against the previous step"])
