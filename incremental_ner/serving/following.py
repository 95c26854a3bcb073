"""The model that a folder now holds."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from incremental_ner.core import ModelError
from incremental_ner.methods.onnx.manifest import Manifest, is_onnx
from incremental_ner.recognizer import IncrementalNER
from incremental_ner.storage.history import MANIFEST, History

LOOK_SECONDS, RETRY_SECONDS = 0.5, 15.0
logger = logging.getLogger(__name__)


class Following:
    """`ner` is replaced only by a model that has opened, and has predicted."""

    def __init__(self, model: str | Path, opening: Mapping[str, Any]) -> None:
        self._model, self._opening, self._folder = model, opening, Path(model)
        self._failed: tuple[str, float] = ("", 0.0)
        self.ner = self._opened()

    def described(self) -> str:
        return f"{self._model} ({self.ner.version}: {', '.join(self.ner.labels)})"

    @contextmanager
    def watching(self) -> Iterator[None]:
        """A model from the Hub, or a plain token classifier, stays as it is."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(LOOK_SECONDS):
                self.refresh()

        if is_onnx(self._folder) or (self._folder / MANIFEST).is_file():
            threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def refresh(self) -> None:
        """A step that does not open is tried again now and then, since its files may still be on their way."""
        version, (failed, when) = self._saved_version(), self._failed
        if version == self.ner.version or (version == failed and time.monotonic() < when + RETRY_SECONDS):
            return
        try:
            self.ner, self._failed = self._opened(), ("", 0.0)
            logger.info("Now serving %s", self.described())
        except Exception as error:  # Whatever is wrong with the new one, such as too little memory for both.
            self._failed = version, time.monotonic()
            if version != failed:
                logger.warning("Still serving %s, because the new model does not open: %s", self.ner.version, error)

    def _saved_version(self) -> str:
        try:
            if is_onnx(self._folder):
                return Manifest.read(self._folder).version
            return History.read(self._folder).until(self._opening.get("step")).version
        except ModelError as error:
            return str(error)

    def _opened(self) -> IncrementalNER:
        ner = IncrementalNER.from_pretrained(self._model, **self._opening)
        ner.predict("Ida took ibuprofen in Bergen.")
        return ner
