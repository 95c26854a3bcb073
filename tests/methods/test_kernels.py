from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from incremental_ner.methods import kernels
from incremental_ner.methods.kernels import fast_projections, project

PROCESSORS = {"Intel": {"avx512_f": True}, "Zen 3": {"sse4a": True}, "Zen 5": {"sse4a": True, "avx512_f": True}}


@pytest.mark.parametrize("processor", PROCESSORS)
@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("shape", [(1,), (3,), (300,), (4, 5)])
@pytest.mark.parametrize("bias", [False, True])
@torch.no_grad()
def test_every_way_gives_the_product(processor, threads, shape, bias, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: PROCESSORS[processor])
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(7, 6, bias=bias), torch.randn(*shape, 14)[..., ::2]
    expected = (inputs[..., None, :] * layer.weight).sum(-1) + (layer.bias if bias else 0)
    torch.testing.assert_close(project(layer, inputs), expected)
    with fast_projections(layer):
        torch.testing.assert_close(layer(inputs), expected)


def test_other_threads_autocast_and_gradients_keep_the_usual_product(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: PROCESSORS["Zen 3"])
    monkeypatch.setattr(kernels, "_weights_first", lambda rows, weight, bias: torch.zeros(2, 1))
    layer, inputs = torch.nn.Linear(3, 1, bias=False), torch.ones(2, 3)
    torch.nn.init.ones_(layer.weight)
    with torch.no_grad(), fast_projections(layer), ThreadPoolExecutor(1) as pool:
        assert layer(inputs).sum() == 0
        assert pool.submit(torch.no_grad()(layer), inputs).result().sum() == 6
        with torch.autocast("cpu"):
            assert layer(inputs).sum() == 6
        with torch.enable_grad():
            assert layer(inputs).sum() == 6
