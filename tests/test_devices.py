import pytest
import torch

from incremental_ner.methods.devices import has_fast_bfloat16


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
