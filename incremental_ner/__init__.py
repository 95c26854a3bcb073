"""Teach a named-entity model new entity types, one step at a time, without its old training data.

These names are the public interface. Importing them registers the model classes with peft and transformers.
"""

import sys
from pathlib import Path

from .backbone import Backbone
from .data.formats import read_documents
from .data.formats.writing import write_documents
from .data.rows import documents_from_dataset
from .data.summary import inspect_documents
from .data.windows import Span, Window
from .documents import Document, Entity
from .errors import IncrementalNERError, StepRefusedError
from .storage.timeline import read_history, rollback

# These take seconds to import. The command fetches them when it needs a model, so that `inspect` answers at once.
if Path(sys.argv[0] if sys.argv else "").name not in ("incremental-ner", "incremental-ner.exe"):
    from .data.builders import ConllStepsBuilder, DatasetDictStepsBuilder
    from .evaluation.metric import IncrementalNERMetric
    from .methods import Method, register_method
    from .methods.base import MethodOptions, Target
    from .methods.pointer.config import PointerBartConfig
    from .methods.pointer.modeling import PointerBartForEntityTriplets
    from .methods.prefix.config import DynamicPrefixConfig
    from .pipeline import register_pipeline
    from .recognizer import IncrementalNER
    from .report import write_report
    from .training.arguments import IncrementalTrainingArguments
    from .training.trainer import IncrementalSeq2SeqTrainer

    register_pipeline()

__all__ = [
    "Backbone",
    "ConllStepsBuilder",
    "DatasetDictStepsBuilder",
    "Document",
    "DynamicPrefixConfig",
    "Entity",
    "IncrementalNER",
    "IncrementalNERError",
    "IncrementalNERMetric",
    "IncrementalSeq2SeqTrainer",
    "IncrementalTrainingArguments",
    "Method",
    "MethodOptions",
    "PointerBartConfig",
    "PointerBartForEntityTriplets",
    "Span",
    "StepRefusedError",
    "Target",
    "Window",
    "documents_from_dataset",
    "inspect_documents",
    "read_documents",
    "read_history",
    "register_method",
    "rollback",
    "write_documents",
    "write_report",
]
