"""Teach a named-entity model new entity types, one step at a time, without its old training data.

These names are the public interface. Importing them registers the model classes with peft and transformers.
"""

import sys
from pathlib import Path

from .core import Document, Entity
from .core.errors import IncrementalNERError, StepRefusedError
from .formats import read_documents
from .formats.rows import documents_from_dataset
from .formats.summary import inspect_documents
from .formats.writing import write_documents
from .methods.backbone import Backbone
from .storage.timeline import read_history, rollback
from .text import Span, Window

# These take seconds to import. The command fetches them when it needs a model, so that `inspect` answers at once.
if Path(sys.argv[0] if sys.argv else "").name not in ("incremental-ner", "incremental-ner.exe"):
    from .experiment.protocols.builders import ConllStepsBuilder, DatasetDictStepsBuilder
    from .integrations.metric import IncrementalNERMetric
    from .integrations.pipeline import register_pipeline
    from .learning.arguments import IncrementalTrainingArguments
    from .learning.trainer import IncrementalSeq2SeqTrainer
    from .methods.base import Method, MethodOptions
    from .methods.generative.pointer.config import PointerBartConfig
    from .methods.generative.pointer.modeling import PointerBartForEntityTriplets
    from .methods.generative.prefix.config import DynamicPrefixConfig
    from .methods.registry import register_method
    from .methods.targets import Sample, Target
    from .recognizer import IncrementalNER
    from .report.page import write_report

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
    "Sample",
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
