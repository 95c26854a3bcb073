"""One step, from the previous model to the next."""

import copy
import logging
import re
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm
from transformers import PrinterCallback, ProgressCallback, TrainerCallback, set_seed
from transformers.trainer_utils import get_last_checkpoint

from incremental_ner.core import Document, TrainingError
from incremental_ner.methods.base import Method
from incremental_ner.methods.capabilities import Encoding, Fitting
from incremental_ner.methods.tokens import tokenizing_once

from .arguments import IncrementalTrainingArguments
from .checkpoints import discard_unfinished_checkpoints
from .fitting import fit_step
from .recipe import fitted_epochs

logger = logging.getLogger(__name__)

MAX_BACKGROUND = 1000
"""Texts. A method that fine-tunes reads each with its teacher, and again with itself."""


@tokenizing_once()
def train_step(
    previous: Method,
    labels: Sequence[str],
    *,
    train: Sequence[Document],
    dev: Sequence[Document] | None,
    arguments: IncrementalTrainingArguments,
    rehearsal: Sequence[str] = (),
    background: Sequence[str] = (),
    built_in: Sequence[str] = (),
    refines: Mapping[str, str] | None = None,
    callbacks: Sequence[TrainerCallback] = (),
    quiet: bool = False,
) -> tuple[Method, dict[str, Any]]:
    """Train the step after `previous` on `labels`, going on from a checkpoint in `output_dir` if there is one.

    Returns the student, and a report that holds no text. `quiet` keeps the log off standard output.
    """
    started = time.monotonic()
    set_seed(arguments.seed)
    if isinstance(previous, Fitting):
        texts: Any = {"rehearsal": rehearsal, "background": background, "built_in": built_in}
        return fit_step(previous, labels, train, arguments, refines=refines or {}, **texts)
    from .trainer import IncrementalSeq2SeqTrainer  # It takes a second to import.

    assert isinstance(previous, Encoding)
    new_labels = [label for label in labels if label not in previous.labels]
    student, texts = previous.extended(new_labels), [document.text for document in train]
    student.reader.keep_to(previous.reader.limits_after(texts) if arguments.fit_windows else previous.reader.limits)
    if arguments.fit_epochs:
        arguments = copy.copy(arguments)
        arguments.num_train_epochs = fitted_epochs(arguments, len(student.reader.windows(texts)))
    teacher = previous if previous.labels else None
    data: dict[str, Any] = {"train_dataset": train, "eval_dataset": dev, "rehearsal": rehearsal}
    if new_labels and arguments.num_train_epochs > 1:
        data["background"] = [*background, *built_in][:MAX_BACKGROUND]
    trainer = IncrementalSeq2SeqTrainer(student, arguments, teacher=teacher, callbacks=list(callbacks), **data)
    if quiet:
        trainer.remove_callback(PrinterCallback)
        if trainer.pop_callback(ProgressCallback):
            trainer.add_callback(_BarOnly)
    if arguments.should_save:
        discard_unfinished_checkpoints(Path(arguments.output_dir))
    trainer.accelerator.wait_for_everyone()
    checkpoint = get_last_checkpoint(arguments.output_dir)
    trainers_log = logging.getLogger("transformers.trainer_utils")
    if checkpoint and quiet:
        logger.warning("Resuming an unfinished step after update %s.", checkpoint.rpartition("-")[2])
        trainers_log.addFilter(_is_not_about_shares)
    try:
        trainer.train(resume_from_checkpoint=checkpoint)
    finally:
        trainers_log.removeFilter(_is_not_about_shares)
    if not all(weight.isfinite().all() for weight in student.model.parameters() if weight.requires_grad):
        raise TrainingError("The last update left weights that are not finite. Lower the learning rate.")
    assert trainer.data_report is not None
    state = trainer.state
    kept = state.best_global_step if arguments.load_best_model_at_end and state.best_global_step else state.global_step
    metrics = trainer.predict(dev).metrics if dev else {}
    report = {
        "train_seconds": time.monotonic() - started,
        "resumed_from_update": int(checkpoint.rpartition("-")[2]) if checkpoint else None,
        "train_documents": len(train),
        "updates": state.global_step,
        "kept_update": kept,
        "averaged_share": trainer.averaged_share,
        "offsets": trainer.offsets,
        "trained_parameters": trainer.get_num_trainable_parameters(),
        "dev": {name.removeprefix("test_"): value for name, value in metrics.items() if name.endswith("_f1")} or None,
        **asdict(trainer.data_report),
        "log": state.log_history,
    }
    return student, report


def _is_not_about_shares(record: logging.LogRecord) -> bool:
    """On resuming, transformers warns that a share of the updates, such as 0.1, differs from its own count of them."""
    return not re.search(r"_steps: 0\.\d+ \(from args\)", record.getMessage())


class _BarOnly(ProgressCallback):
    def on_train_begin(self, args: Any, state: Any, *arguments: Any, **keywords: Any) -> None:
        """A log file gets a line every half minute."""
        self.current_step, pause = state.global_step, 0.1 if sys.stderr.isatty() else 30
        counts = {"initial": state.global_step, "total": state.max_steps}
        self.training_bar = tqdm(desc="Learning", unit=" updates", mininterval=pause, maxinterval=60, **counts)

    def on_log(self, *arguments: Any, **keywords: Any) -> None:
        """The bar goes to standard error, but log lines would go to standard output."""
