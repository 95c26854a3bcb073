"""What every layer needs: documents, errors, limits, checks of settings, and safe writes."""

from .documents import Document, Entity, check_answered, labels_in
from .errors import DataError, IncrementalNERError, ModelError, SettingsError, StepRefusedError, TrainingError, option
