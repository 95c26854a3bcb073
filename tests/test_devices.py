from contextlib import nullcontext

import pytest
import torch
from transformers import PreTrainedModel

from incremental_ner import IncrementalNER, IncrementalNERError, IncrementalSeq2SeqTrainer
from incremental_ner.methods.devices import choose_device, has_fast_bfloat16
from tests.tiny import arguments, labelled, start


@pytest.mark.parametrize(
    ("features", "fast"),
    [
        pytest.param({"sse4a": True, "avx512_bf16": False, "amx_bf16": False}, False, id="Zen 3"),
        pytest.param({"sse4a": True, "avx512_bf16": True, "amx_bf16": False}, True, id="Zen 4"),
        pytest.param({"sse4a": False, "avx512_bf16": True, "amx_bf16": False}, False, id="Xeon without AMX"),
        pytest.param({"sse4a": False, "avx512_bf16": True, "amx_bf16": True}, True, id="Xeon with AMX"),
        pytest.param({"neon": True}, False, id="Arm"),
    ],
)
def test_bfloat16_is_chosen_only_where_it_is_faster(features, fast, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
    assert has_fast_bfloat16(torch.device("cpu")) is fast
    assert not has_fast_bfloat16(torch.device("mps"))


@pytest.fixture
def two_gpus(monkeypatch):
    """What torch reports with two GPUs. The list holds the current one last."""
    current = [0]
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 2)
    monkeypatch.setattr(torch.accelerator, "current_device_index", lambda: current[-1])
    monkeypatch.setattr(torch.accelerator, "set_device_index", current.append)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    monkeypatch.setattr(torch.random, "fork_rng", lambda *_, **__: nullcontext())
    return current


def test_learn_hands_the_trainer_the_one_gpu_that_it_was_given(bert, request, monkeypatch):
    def stop(*_, arguments, **__):
        raise LookupError(arguments.device, arguments.distributed_state.device, arguments.n_gpu, current[-1])

    ner, second = IncrementalNER.from_backbone(bert, device="cpu"), torch.device("cuda:1")
    current = request.getfixturevalue("two_gpus")
    monkeypatch.setattr("incremental_ner.learning.run.train_step", stop)
    ner._model.device = second  # `to` would move the weights.
    with pytest.raises(LookupError) as stopped:
        ner.learn(labelled("city"))
    assert stopped.value.args == (second, second, 1, 1)
    assert current[-1] == 0


def test_a_gpu_without_a_number_is_the_current_one_and_a_missing_one_is_refused(two_gpus):
    two_gpus.append(1)
    assert choose_device() == choose_device("cuda") == torch.device("cuda:1")
    with pytest.raises(IncrementalNERError, match="the last that torch sees is cuda:1"):
        choose_device("cuda:2")


def test_the_trainer_does_not_copy_a_method_to_every_visible_gpu(t5, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    method = start("prefix", t5).extended(["city"])
    trainer = IncrementalSeq2SeqTrainer(method, arguments(tmp_path, use_cpu=False), train_dataset=labelled("city"))
    assert (trainer.args.n_gpu, trainer.args.train_batch_size) == (1, 8)


def test_learn_refuses_to_be_one_of_several_processes(bert, monkeypatch):
    ner = IncrementalNER.from_backbone(bert)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(IncrementalNERError, match="one process, on one device"):
        ner.learn(labelled("city"))


def test_no_model_is_set_to_fetch_kernels_from_the_hub(kind, tmp_path):
    name, backbone, options = kind
    ner = IncrementalNER.from_backbone(backbone, method=name, device="cpu", dtype="float32", **options)
    ner.learn(labelled("city"), max_steps=1, save_to=tmp_path)
    for each in (ner, IncrementalNER.from_pretrained(tmp_path, device="cpu")):
        model = getattr(each._method, "encoder", each._method).model
        assert {part.use_kernels for part in model.modules() if isinstance(part, PreTrainedModel)} == {False}
