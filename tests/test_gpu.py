import pytest
import torch

from incremental_ner import IncrementalNER
from tests.tiny import labelled, toy_documents

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_steps_learned_on_a_gpu_predict_the_same_on_a_cpu(kind, dtype, tmp_path):
    name, backbone, options = kind
    ner = IncrementalNER.from_backbone(backbone, method=name, device="cuda", dtype=dtype, **options)
    torch.cuda.reset_peak_memory_stats()
    idle = torch.cuda.memory_allocated()
    for label in ("person", "city"):
        switches = {"distillation": True, "self_entropy": True, "confidence_filtering": True}
        settings = {"learning_rate": 3e-3, **({} if name == "detector" else switches)}
        ner.learn(labelled(label, 80), dev=labelled(label, 8, seed=1), **settings)
    assert torch.cuda.max_memory_allocated() > idle
    ner.save_pretrained(tmp_path)
    texts = [document.text for document in toy_documents(12, seed=5)]
    on_gpu, on_cpu = (
        [
            [(entity.start, entity.end, entity.label) for entity in entities]
            for entities in IncrementalNER.from_pretrained(tmp_path, device=device).predict_many(texts)
        ]
        for device in ("cuda", "cpu")
    )
    assert any(on_cpu)
    assert on_gpu == on_cpu


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_step_on_the_second_gpu_leaves_the_first_alone(kind):
    name, backbone, options = kind
    torch.cuda.reset_peak_memory_stats(0)
    idle = torch.cuda.memory_allocated(0)
    IncrementalNER.from_backbone(backbone, method=name, device="cuda:1", **options).learn(labelled("city"), epochs=1)
    assert torch.cuda.max_memory_allocated(0) == idle
