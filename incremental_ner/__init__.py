"""Teach a named-entity model new entity types, one step at a time, without its old training data.

These names are the public interface. Importing them registers the model classes with peft and transformers.
"""

from .data.builders import ConllStepsBuilder, DatasetDictStepsBuilder
from .data.formats import read_documents
from .data.rows import documents_from_dataset
from .documents import Document, Entity
from .errors import IncrementalNERError
from .evaluation.metric import IncrementalNERMetric
from .methods import Method, register_method
from .methods.pointer.config import PointerBartConfig
from .methods.pointer.modeling import PointerBartForEntityTriplets
from .methods.prefix.config import DynamicPrefixConfig
from .recognizer import IncrementalNER
from .training.arguments import IncrementalTrainingArguments
from .training.trainer import IncrementalSeq2SeqTrainer

__all__ = [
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
    "PointerBartConfig",
    "PointerBartForEntityTriplets",
    "documents_from_dataset",
    "read_documents",
    "register_method",
]
