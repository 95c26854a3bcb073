"""A folder of trained first steps, so that runs which differ only from step 2 on train theirs once."""

import hashlib
import json
import logging
import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from incremental_ner.core.files import whole_folder, write_errors
from incremental_ner.learning.recipe import NO_TEACHER
from incremental_ner.storage.history import History

from .protocols.splits import StepData, fingerprint
from .results import identity
from .settings import Settings

logger = logging.getLogger(__name__)

_AFTER_THE_FIRST = {f"--{name}" for name in (*NO_TEACHER, "baseline", "dynamic_prefix")}


def shared_folder(settings: Settings, results: dict[str, Any], first: StepData) -> Path | None:
    """Its name is a hash of everything that can change the first step's weights."""
    if settings.experiment.first_steps is None:
        return None
    facts = identity({**results, "data_fingerprint": fingerprint([first])})
    facts = {name: value for name, value in facts.items() if name not in _AFTER_THE_FIRST}
    facts |= {name: results[name] for name in ("backbone_revision", "versions")}
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
    return Path(settings.experiment.first_steps, digest.hexdigest()[:16])


def take(shared: Path, settings: Settings) -> None:
    """Give a run that has no model yet the shared step, if there is one."""
    output = Path(settings.training.output_dir)
    if (output / "model").exists() or not shared.exists():
        return
    logger.info("Step 1 is taken from %s", shared)
    with write_errors(output, OSError), whole_folder(output / "model") as model:
        shutil.copytree(shared / "logs", output / "logs", dirs_exist_ok=True)
        shutil.copytree(shared / "model", model, dirs_exist_ok=True)
        replace(History.read(model), options=asdict(settings.options)).write(model)


def keep(shared: Path, settings: Settings) -> None:
    """Share the step of a run that has only its first. Of two runs that get here at once, the earlier wins."""
    if shared.exists():
        return
    with write_errors(shared.parent, OSError):
        try:
            with whole_folder(shared) as pending:
                for name in ("model", "logs"):
                    shutil.copytree(Path(settings.training.output_dir, name), pending / name)
        except OSError:
            if not shared.exists():
                raise
