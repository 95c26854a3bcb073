"""What every layer needs: documents, errors, limits, checks of settings, and safe writes."""

from .documents import Document, Entity, labels_in
from .errors import DataError, ModelError, SettingsError, option

__all__ = ["DataError", "Document", "Entity", "ModelError", "SettingsError", "labels_in", "option"]
