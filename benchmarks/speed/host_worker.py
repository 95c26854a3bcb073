"""One side of `host`. It takes a call in JSON from each line of input, and uses only names that both sides have."""

import json
import sys
from contextlib import redirect_stdout
from typing import Any

import torch

from benchmarks.speed.fixed_outputs import with_gold_outputs
from incremental_ner import IncrementalNER, read_documents
from incremental_ner.inference import predict_texts


class Worker:
    def train(self, backbone: str, data: str, updates: int, model: str) -> None:
        ner = IncrementalNER.from_backbone(backbone)
        quick: dict[str, Any] = {"learning_rate": 5e-3, "disable_tqdm": True}
        ner.learn(read_documents(data), epochs=1, max_steps=updates, calibration=0, save_to=model, **quick)

    def load(self, model: str, device: str, data: str) -> list[Any]:
        """Gives the model's own entities. It is timed with outputs as long as the gold ones, which it cannot learn."""
        ner, documents = IncrementalNER.from_pretrained(model, device=device), read_documents(data)
        self._texts, self._scripted = [d.text for d in documents], with_gold_outputs(ner._method, documents)
        return [[(e.start, e.end, e.label) for e in entities] for entities in ner.predict_many(self._texts)]

    def leave_out_cpu_kernels(self) -> None:
        """A GPU does not use them, and a narrow layer loses by them."""
        vars(torch.cpu).update(get_capabilities=dict)

    def predict(self) -> None:
        predict_texts(self._scripted, self._texts)


if __name__ == "__main__":
    worker = Worker()
    for name, *arguments in map(json.loads, sys.stdin):
        with redirect_stdout(sys.stderr):
            result = getattr(worker, name)(*arguments)
        print(json.dumps(result), flush=True)
