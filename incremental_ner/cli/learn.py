"""`learn`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import incremental_ner
from incremental_ner.core import SettingsError, StepRefusedError
from incremental_ner.core.files import check_unlocked
from incremental_ner.formats.reading import Reading
from incremental_ner.learning.plan import Plan, Request
from incremental_ner.methods.backbone import FINGERPRINT, Backbone
from incremental_ner.storage.folder import history_in
from incremental_ner.storage.history import History
from incremental_ner.storage.hub import is_plain_classifier

from . import options as o
from .display import say
from .step_result import show_step


def learn(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model's folder: a new one, or one to add a step to.")],
    data: Annotated[list[Path], Argument(metavar="DATA", help="Files, or folders of files.")],
    backbone: Annotated[
        str | None,
        Option(metavar="NAME", help="What a new model starts from, such as dslim/bert-base-NER; or where it is now."),
    ] = None,
    method: Annotated[
        str | None,
        Option(metavar="M", help="detector, tagger, pointer or prefix. By default the first that suits."),
    ] = None,
    labels: Annotated[
        str | None,
        Option(metavar="A,B", help="The types that the data is complete for. By default its new ones, or else all."),
    ] = None,
    refines: Annotated[
        list[str] | None, Option(metavar="NEW=OLD", help="For a detector: learn a finer type within a known one.")
    ] = None,
    dev: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Is scored, and may choose a checkpoint. By default a tenth of large data is.",
        ),
    ] = None,
    rehearse: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Unlabelled text like that in use. It keeps old types, and makes new ones precise."
        ),
    ] = None,
    negatives: Annotated[
        bool, Option(help="Learn how rare the new types are, from --rehearse and from built-in English sentences.")
    ] = True,
    check: Annotated[
        Path | None, Option(metavar="FILE", help="Unlabelled text on which to compare with the previous step.")
    ] = None,
    max_forgetting: Annotated[
        str | None,
        Option(metavar="X | A=X,B=Y", help="Refuse the step if an old type agrees at under 1 - X. Exits with 3."),
    ] = None,
    checkpoint_tags: o.CheckpointTags = None,
    tuning: Annotated[
        str | None, Option(metavar="full|lora", help="For a new pointer or tagger. By default full.")
    ] = None,
    epochs: Annotated[float | None, Option(metavar="N", help="By default chosen by the amount of data.")] = None,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**32 - 1)] = 0,
    json: o.Json = False,
    device: o.Device = None,
    dtype: o.Dtype = None,
    *,
    reading: Reading,
) -> None:
    """Learn one step. The same command again resumes it, and does not train a finished one again."""
    documents = o.read(reading, *data)
    settings: dict[str, Any] = {
        "labels": o.names(labels),
        "refines": o.pairs(refines, flag="--refines", example="COUNTRY=LOC"),
        "dev": None if dev is None else o.read(reading, dev),
        "rehearse": o.read_texts(rehearse, reading),
        "check": o.read_texts(check, reading),
        "negatives": negatives,
        "max_forgetting": None if max_forgetting is None else o.by_type(max_forgetting, flag="--max-forgetting"),
        "epochs": epochs,
        "seed": seed,
    }
    request = Request(documents, **settings)
    options: dict[str, Any] = {k: v for k, v in (("tuning", tuning), ("checkpoint_tags", checkpoint_tags)) if v}
    history, done = history_in(model), None
    if history is not None and history.steps:
        _check_same_model(history, model, backbone=backbone, method=method, **options)
        if done := history.step_for(request.id):
            say(f"{model} has learned this already, as step {done.step}. To learn it once more, change --seed.")
            for then, now in history.names_after(done.step).items():
                if then != now and then in done.changed:
                    say(f"Its type {then} is now called {now}.")
            if not request.asks_for_a_check:
                show_step(done.as_result(), json=json)
                return
        known, step = history.labels, len(history.steps) + 1
    elif backbone is None:
        raise SettingsError(f"There is no model in {model} yet. To start one, add --backbone dslim/bert-base-NER.")
    else:
        known = o.inherited_labels(backbone, method=method, **options) if is_plain_classifier(backbone) else []
        step = 1 + bool(known)
        if known:
            say(f"Step 1 is {backbone} as it is, with {', '.join(known)}.")
    plan = None if done else Plan.of(request, known=known)
    check_unlocked(model)
    if plan:
        method = history.method if history is not None and history.steps else method
        _say_plan(plan, step=step, apart=method == "detector" if method else bool(known))
    recognizer, running = incremental_ner.IncrementalNER, dict[str, Any](device=device, dtype=dtype)
    if history is not None and history.steps:
        ner = recognizer.from_pretrained(model, backbone=backbone if _can_move(history) else None, **running)
    else:
        ner = recognizer.from_backbone(backbone or "", method=method, **running, **options)
    try:
        show_step(ner.learn(documents, **settings, save_to=model), json=json)
    except StepRefusedError as refusal:
        show_step(refusal.result, json=json)
        raise
    except KeyboardInterrupt:
        say("Stopped. The same command goes on from the last checkpoint.")
        raise


def _can_move(history: History) -> bool:
    """Whether `--backbone` may say where the backbone now is. A step that knows its own refuses any other."""
    gone = history.backbone.is_local and not Path(history.backbone.name).exists()
    return gone or FINGERPRINT in history.steps[-1].files


def _check_same_model(history: History, folder: Path, *, backbone: str | None, **given: str | None) -> None:
    if backbone is not None and not _can_move(history):
        given["backbone"] = Backbone.pinned(backbone).name if Path(backbone).is_dir() else backbone
    made = {"backbone": history.backbone.name, "method": history.method, **history.options}
    for name, value in given.items():
        if value not in (None, made.get(name)):
            flag = f"--{name.replace('_', '-')}"
            if name not in made:
                raise SettingsError(f"{folder} is a {history.method}, which has no {flag}. Leave it out.")
            raise SettingsError(
                f"{folder} was made with the {name} {made[name] or None}, which no later step can change to "
                f"{value}. Leave out {flag}, or choose another folder."
            )


def _say_plan(plan: Plan, *, step: int, apart: bool) -> None:
    """apart: whether the model is a detector, in which a step changes its own types alone."""
    present = Counter(entity.label for document in plan.train for entity in document.entities)
    taught = {label: present[label] for label in {*plan.labels, *(() if apart else present)}}
    kinds = ", ".join(
        f"{label} ({count:,}{'' if label in plan.new_labels else ', known'})" for label, count in sorted(taught.items())
    )
    scored = f", and {len(plan.held_out):,} {'dev' if plan.has_dev else 'held out'}" * bool(plan.held_out)
    rejected = sum(len(document.rejected) for document in plan.train)
    spans = f"Entities: {kinds}.{f' Rejected spans: {rejected:,}.' * bool(rejected)}"
    say(f"Step {step}. Documents: {len(plan.train):,}{scored}. {spans}")
    if complete := [k for k in plan.known_labels if any(k in (d.annotated_labels or ()) for d in plan.train)]:
        say(f"Any {' or '.join(complete)} that the data leaves unmarked is learned as a false find.")
    if others := {e.label for document in plan.request.documents for e in document.entities} - set(present):
        say(f"Left out, because --labels does not name them: {', '.join(sorted(others))}.")
    if untouched := sorted(present.keys() - taught.keys()):
        say(f"These known types stay as they are: {', '.join(untouched)}. To teach them too, name them in --labels.")
    text = plan.unlabelled
    if text.rehearsed and not apart:
        say(f"Rehearsing {len(text.rehearsed):,} of {len(plan.request.rehearse or ()):,} distinct texts.")
    sources = {"--rehearse": text.background, "built-in sentences": text.built_in}
    if plan.new_labels and (ordinary := [name for name, texts in sources.items() if texts]):
        say(f"Learning how rare the new types are from {' and '.join(ordinary)}.")
    elif plan.new_labels and plan.request.negatives and not plan.request.refines:
        say("The built-in sentences are English. For fewer false finds, give --rehearse some ordinary text.")
    if plan.request.check:
        say(f"Checking on {len(plan.checked):,} texts. Repeats, and any that are trained on, are left out.")
