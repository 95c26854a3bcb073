"""One side of `host`. It uses only names that every release has, and takes a call in JSON from each line of input."""

import json
import sys
from contextlib import redirect_stdout
from typing import Any

from incremental_ner import IncrementalNER, read_documents


class Worker:
    def train(self, backbone: str, data: str, updates: int, model: str) -> None:
        ner, quick = IncrementalNER.from_backbone(backbone), {"learning_rate": 1e-2, "disable_tqdm": True}
        ner.learn(read_documents(data), epochs=1, max_steps=updates, calibration=0, save_to=model, **quick)

    def load(self, model: str, device: str, texts: list[str]) -> None:
        self._ner, self._texts = IncrementalNER.from_pretrained(model, device=device), texts
        self.predict()

    def predict(self) -> None:
        self._found = list(self._ner.predict_many(self._texts))

    def found(self) -> list[Any]:
        return [[(entity.start, entity.end, entity.label) for entity in entities] for entities in self._found]


if __name__ == "__main__":
    worker = Worker()
    for name, *arguments in map(json.loads, sys.stdin):
        with redirect_stdout(sys.stderr):
            result = getattr(worker, name)(*arguments)
        print(json.dumps(result), flush=True)
