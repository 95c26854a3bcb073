"""Our own decoding loop, held to the models' `forward` and `generate`."""

import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from transformers import T5Config, T5ForConditionalGeneration

from incremental_ner.inference import predict_texts
from incremental_ner.methods.generative.decoding import greedy
from incremental_ner.methods.generative.grammar import allowed_along
from incremental_ner.methods.generative.prefix.masks import BracketMasks
from incremental_ner.methods.tensors import pad_inputs
from tests.tiny import start, t5_tokenizer, toy_documents

TEXTS = [document.text for document in toy_documents(12, seed=5)]
TEXTS += [" ".join(TEXTS[:4]), "we"]

pytestmark = pytest.mark.generators


@pytest.fixture(params=["narrow", "wide"])
def decode(request, monkeypatch):
    """A method's raw outputs for a batch of windows. A wide model's encoder takes the batch in several parts."""
    monkeypatch.setattr(greedy, "WIDE", 1 if request.param == "wide" else greedy.WIDE)
    monkeypatch.setattr(greedy, "CPU_ENCODER_TOKENS", 128)
    return lambda method, windows: [answer.decoded for answer in method._answers(windows, distributions=True)]


@torch.no_grad()
def assert_agrees_with_one_uncached_pass(method, windows, outputs):
    for window, output in zip(windows, outputs, strict=True):
        target = replace(method.encode(window, []), labels=output.symbols)
        logits = method.model(**method.collate([target]), use_cache=False).logits[0]
        for row, distribution in zip(logits, output.distributions, strict=True):
            assert row[list(distribution)].softmax(-1).tolist() == pytest.approx(list(distribution.values()), abs=2e-4)


@torch.no_grad()
def shaken(method):
    """Biases start at zero, and a short training hardly moves them. Here every one counts."""
    method = copy.deepcopy(method)
    torch.manual_seed(0)
    for name, weight in method.model.state_dict().items():
        if name.endswith("bias") or "lora_B" in name or "dynamic_prefix_newest" in name:
            weight += 0.05 * torch.randn_like(weight)
    method.model.eval()
    return method


def test_cached_decoding_agrees_with_one_uncached_pass(teacher, decode):
    method = shaken(teacher)
    windows = method.reader.windows(TEXTS)
    outputs = decode(method, windows)
    assert len({len(output.symbols) for output in outputs}) > 1  # Rows left the batch at different times.
    assert_agrees_with_one_uncached_pass(method, windows, outputs)
    assert_agrees_with_one_uncached_pass(method, windows[:1], decode(method, windows[:1]))


def test_so_it_does_on_flan_t5_with_several_blocks_and_long_outputs(decode, tmp_path, monkeypatch):
    torch.manual_seed(0)
    tokenizer = t5_tokenizer()
    sizes = {"d_model": 32, "d_kv": 4, "num_heads": 6, "d_ff": 48, "num_layers": 2, "vocab_size": len(tokenizer)}
    config = T5Config(**sizes, feed_forward_proj="gated-gelu", tie_word_embeddings=False, decoder_start_token_id=0)
    T5ForConditionalGeneration(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    method = shaken(start("prefix", tmp_path).extended(["person"]).extended(["city"]))
    choose = BracketMasks.choose  # Without the end symbol, while there is a choice, random weights write a lot.
    monkeypatch.setattr(
        BracketMasks, "choose", lambda self, p: choose(self, torch.cat([p[:, :1] * 1e-20, p[:, 1:]], 1))
    )
    windows = method.reader.windows([*TEXTS, " ".join(TEXTS[4:12])])
    outputs = decode(method, windows)
    assert max(len(output.symbols) for output in outputs) > 20  # The cache grew more than once.
    assert_agrees_with_one_uncached_pass(method, windows, outputs)


def test_it_writes_what_stock_generate_writes(teacher, decode, monkeypatch):
    monkeypatch.setattr("incremental_ner.methods.generative.prefix.masks.EARLIER_START", 1)
    windows = teacher.reader.windows(TEXTS)
    inputs = pad_inputs([teacher.encode(window, []).input_ids for window in windows], teacher.tokenizer)
    end = teacher.model.config.eos_token_id

    def allowed(row, written):
        grammar = teacher.codec.grammar(windows[row])
        if end in written[1:]:
            return [end]
        allowed_along(grammar, written[1:].tolist())
        return grammar.allowed()

    plain = {"num_beams": 1, "no_repeat_ngram_size": 0, "forced_bos_token_id": None, "forced_eos_token_id": None}
    constraint = {"prefix_allowed_tokens_fn": allowed, **plain} if teacher.name == "prefix" else {}
    generated = teacher.model.generate(**inputs, **constraint, max_length=200)[:, 1:].tolist()
    expected = [row[: row.index(end) + 1] for row in generated]
    assert any(len(row) > 1 for row in expected)
    assert [output.symbols for output in decode(teacher, windows)] == expected


def test_threads_can_share_a_model(teacher):
    batches = [TEXTS[first:] for first in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda texts: predict_texts(teacher, texts), batches))
    assert any(together[0])
    assert together == [predict_texts(teacher, texts) for texts in batches]
