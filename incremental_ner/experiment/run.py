"""The loop over steps. With several processes, all train and predict, and the first one writes."""

import copy
import logging
import shutil
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from incremental_ner.core import SettingsError
from incremental_ner.core.files import write_json, writing_to
from incremental_ner.evaluation.scoring import score_documents
from incremental_ner.formats.writing import write_documents
from incremental_ner.inference import predict_texts
from incremental_ner.learning.step import train_step
from incremental_ner.methods.memory import Memory, remembering
from incremental_ner.storage.folder import discard_earlier_weights
from incremental_ner.storage.history import MANIFEST, History
from incremental_ner.storage.weights import add_step, load_last_step

from . import first_steps
from .protocols.corpus import Corpus, demo_corpus
from .protocols.splits import StepData, fingerprint, make_steps
from .results import open_results, with_step
from .sampling import dev_sample, fixed_sample, scored_on_dev
from .settings import Settings

logger = logging.getLogger(__name__)


def run_experiment(settings: Settings) -> dict[str, Any]:
    """Run the steps that `output_dir` has no results for yet, and return all results."""
    steps = _steps(settings)
    output = Path(settings.training.output_dir)
    processes, test_states = settings.training.distributed_state, Memory(settings.training.state_memory * 1e6, None)
    if processes.device.type == "cpu" and torch.get_num_threads() == processes.num_processes == 1:
        logger.warning("Running on one CPU thread. For more, set OMP_NUM_THREADS, or unset it and launch with --cpu.")
    with writing_to(output) if processes.is_main_process else nullcontext():
        results = open_results(output / "results.json", settings, data=fingerprint(steps), steps=len(steps))
        processes.wait_for_everyone()
        if processes.is_main_process:
            write_json(output / "results.json", results)
        shared = first_steps.shared_folder(settings, results, steps[0]) if processes.is_main_process else None
        if shared:
            first_steps.take(shared, settings)
        processes.wait_for_everyone()
        for number in range(len(results["steps"]) + 1, len(steps[: settings.experiment.stop_after_step]) + 1):
            data = steps[number - 1]
            if len(_history(settings).steps) < number:
                logger.info("Step %d of %d: learning %s", number, len(steps), ", ".join(data.labels))
                _learn(settings, data, number)
            if shared and number == 1:
                first_steps.keep(shared, settings)
            with remembering(test_states):
                results = with_step(results, _score(settings, data, number))
            processes.wait_for_everyone()
            if processes.is_main_process:
                shutil.rmtree(output / "checkpoints", ignore_errors=True)
                if settings.experiment.keep_only_last_step:
                    discard_earlier_weights(output / "model", _history(settings))
                write_json(output / "results.json", results)
            processes.wait_for_everyone()
            logger.info("Step %d: micro-F1 %.2f", number, 100 * results["steps"][-1]["micro_f1"])
    return results


def _steps(settings: Settings) -> list[StepData]:
    experiment, seed = settings.experiment, settings.training.data_seed
    corpus = demo_corpus() if experiment.data_dir is None else Corpus.from_folder(experiment.data_dir)
    steps = make_steps(
        scored_on_dev(corpus) if experiment.score_on == "dev" else corpus,
        experiment.protocol,
        preset=settings.preset,
        order=experiment.order,
        slices=experiment.slices,
        train_fraction=experiment.train_fraction,
        joint=experiment.baseline == "joint",
        seed=seed,
    )
    types = settings.preset.types if settings.preset else [label for step in steps for label in step.labels]
    if unknown := [label for label in settings.training.deltas if label not in types]:
        raise SettingsError(f"--confidence_thresholds names {unknown[0]!r}, but the types are {', '.join(types)}.")
    devs = [dev_sample(step.dev, step.labels, experiment.max_eval_samples, seed=seed) for step in steps]
    tests = [fixed_sample(step.test, experiment.max_predict_samples, seed=seed) for step in steps]
    return [replace(step, dev=dev, test=test) for step, dev, test in zip(steps, devs, tests, strict=True)]


def _history(settings: Settings) -> History:
    folder = Path(settings.training.output_dir, "model")
    fresh = History(settings.method.name, settings.backbone, asdict(settings.options))
    return History.read(folder) if (folder / MANIFEST).exists() else fresh


def _learn(settings: Settings, data: StepData, number: int) -> None:
    output = Path(settings.training.output_dir)
    arguments = copy.copy(settings.training)
    arguments.output_dir = str(output / "checkpoints" / f"step-{number}")
    arguments.data_seed = None  # It decides the split. The order of the batches is the training's.
    history = _history(settings)
    previous = load_last_step(output / "model", history)
    student, report = train_step(previous, data.labels, train=data.train, dev=data.dev, arguments=arguments)
    if arguments.distributed_state.is_main_process:
        write_json(output / "logs" / f"step-{number}.json", report.pop("log"))
        add_step(output / "model", history, student, report)
    arguments.distributed_state.wait_for_everyone()


def _score(settings: Settings, data: StepData, number: int) -> dict[str, Any]:
    """Score the step as it was saved."""
    arguments, output = settings.training, Path(settings.training.output_dir)
    history = _history(settings).until(number)
    method = load_last_step(output / "model", history)
    method.prepare_for_prediction(arguments.device, torch.bfloat16 if arguments.bf16_full_eval else None)
    texts, size = [document.text for document in data.test], arguments.per_device_eval_batch_size
    predictions = predict_texts(method, texts, batch_size=size, processes=arguments.distributed_state)
    if arguments.distributed_state.is_main_process:
        found = (replace(document, entities=own) for document, own in zip(data.test, predictions, strict=True))
        write_documents(found, output / "predictions" / f"step-{number}.jsonl")
    scores = score_documents(data.test, predictions, method.labels)
    result = {"step": number, "labels": list(data.labels), **scores.to_dict(), "test_documents": len(data.test)}
    del result["unscored_labels"]
    if settings.preset is not None and settings.preset.groups:
        result["grouped_macro_f1"] = scores.grouped_macro_f1(settings.preset.groups)
    return {**result, **history.steps[-1].training}
