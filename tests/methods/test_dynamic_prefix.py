"""The PEFT method, used as another project would use it."""

import pytest
import torch
from peft import AutoPeftModelForSeq2SeqLM, PeftModel, get_peft_model
from safetensors.torch import load_file
from transformers import AutoModelForSeq2SeqLM, Seq2SeqTrainer, Seq2SeqTrainingArguments

from incremental_ner import DynamicPrefixConfig, IncrementalNERError
from incremental_ner.methods.generative.prefix.layer import prefix_attention

INPUTS = {
    "input_ids": torch.tensor([[9, 8, 7, 6], [5, 6, 1, 1]]),
    "attention_mask": torch.tensor([[1] * 4, [1, 1, 0, 0]]),
}
LABELS = torch.tensor([[20, 21, 22], [30, 31, 32]])


@pytest.fixture(params=["t5", "bart"])
def backbone(request):
    return request.getfixturevalue(request.param)


def adapted(backbone, attention="sdpa", **config):
    torch.manual_seed(0)
    base = AutoModelForSeq2SeqLM.from_pretrained(backbone, attn_implementation=attention)
    return get_peft_model(base, DynamicPrefixConfig(task_type="SEQ_2_SEQ_LM", hidden_size=16, **config))


def train(model, updates=10):
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], lr=0.03)
    for _ in range(updates):
        optimizer.zero_grad()
        model(**INPUTS, labels=LABELS).loss.backward()
        optimizer.step()
    return model.eval()


@torch.no_grad()
def logits(model):
    return model(**INPUTS, labels=LABELS).logits


def saved(model, folder):
    model.save_pretrained(folder)
    return load_file(folder / "adapter_model.safetensors")


def test_attention_by_hand():
    # One head of width 1. The first query weighs the prefix and itself 2:1; the second weighs all three 2:1:3.
    module = torch.nn.Module()
    module.is_causal = True
    key, value = torch.tensor([1.0, 3.0]).log().view(1, 1, 2, 1), torch.tensor([6.0, 12.0]).view(1, 1, 2, 1)
    prefix = torch.tensor([[[torch.tensor(2.0).log()], [3.0]]])
    output, _ = prefix_attention(module, torch.ones(1, 1, 2, 1), key, value, None, scaling=1.0, dynamic_prefix=prefix)
    assert output.flatten().tolist() == pytest.approx([(2 * 3 + 6) / 3, (2 * 3 + 6 + 3 * 12) / 6])


def test_a_step_changes_neither_the_backbone_nor_an_older_block(backbone, tmp_path):
    model = train(adapted(backbone))
    first = saved(model, tmp_path / "1")
    model.add_prefix_block(4)
    untrained = saved(model, tmp_path / "untrained")
    second = saved(train(model), tmp_path / "2")
    assert len(second) == 6  # Two layers each of encoder, decoder and cross-attention, and nothing else.
    for name, prefixes in second.items():
        assert prefixes.shape == (14, 2, 64)
        assert torch.equal(prefixes[:10], first[name])
        assert (prefixes[10:] != untrained[name][10:]).all()
    original = AutoModelForSeq2SeqLM.from_pretrained(backbone).state_dict()
    unloaded = model.unload().state_dict()
    assert unloaded.keys() == original.keys()
    assert all(torch.equal(unloaded[name], weight) for name, weight in original.items())


def test_peft_loads_what_it_saved(backbone, tmp_path):
    model = train(adapted(backbone))
    model.add_prefix_block()
    train(model).save_pretrained(tmp_path)
    for loaded in (
        PeftModel.from_pretrained(AutoModelForSeq2SeqLM.from_pretrained(backbone), tmp_path),
        AutoPeftModelForSeq2SeqLM.from_pretrained(tmp_path),
    ):
        assert torch.equal(logits(loaded), logits(model))
        assert not any(weight.requires_grad for weight in loaded.parameters())
    trainable = AutoPeftModelForSeq2SeqLM.from_pretrained(tmp_path, is_trainable=True)
    assert torch.equal(logits(trainable.eval()), logits(model))
    assert trainable.get_nb_trainable_parameters()[0] == 6 * (10 * 128 + 10 * 16 + 16 * 128)


@pytest.mark.parametrize("beams", [1, 3])
def test_generation_is_the_same_with_and_without_the_cache(backbone, beams):
    model = train(adapted(backbone), 30)
    keywords = {
        **INPUTS,
        "max_new_tokens": 5,
        "num_beams": beams,
        "return_dict_in_generate": True,
        "output_logits": True,
    }
    cached, uncached = (model.generate(**keywords, use_cache=cache) for cache in (True, False))
    assert torch.equal(cached.sequences, uncached.sequences)
    torch.testing.assert_close(cached.logits, uncached.logits, atol=1e-4, rtol=1e-4)


def test_eager_masks_give_what_sdpa_masks_give(backbone):
    torch.testing.assert_close(logits(adapted(backbone, "eager").eval()), logits(adapted(backbone).eval()))


def test_a_disabled_adapter_is_the_backbone(backbone):
    model, plain = train(adapted(backbone)), logits(AutoModelForSeq2SeqLM.from_pretrained(backbone))
    with model.disable_adapter():
        torch.testing.assert_close(logits(model), plain, atol=1e-5, rtol=1e-5)
    assert not torch.allclose(logits(model), plain, atol=0.1)


def test_places_can_be_chosen(t5, tmp_path):
    names = saved(adapted(t5, places=["cross"]), tmp_path)
    assert sorted(names) == [
        f"base_model.model.decoder.block.{n}.layer.1.EncDecAttention.dynamic_prefix" for n in (0, 1)
    ]
    with pytest.raises(IncrementalNERError, match="encoder, decoder, cross"):
        DynamicPrefixConfig(places=["everywhere"])


def test_the_key_rate_slows_the_keys_alone(t5, tmp_path):
    def first_update(key_rate):
        model = adapted(t5, key_rate=key_rate)
        model.add_prefix_block()
        for name, weight in model.named_parameters():
            weight.requires_grad_("network" in name)
        before = torch.stack(list(saved(model, tmp_path / f"before-{key_rate}").values()))
        return torch.stack(list(saved(train(model.eval(), 1), tmp_path / f"after-{key_rate}").values())) - before

    whole, quarter = (first_update(rate).abs().mean((0, 1, 3)) for rate in (1.0, 0.25))
    assert (quarter / whole).tolist() == pytest.approx([0.25, 1.0], rel=0.02)
    with pytest.raises(IncrementalNERError, match="above 0, at most 1"):
        DynamicPrefixConfig(key_rate=0)


def test_merging_is_refused(t5):
    with pytest.raises(IncrementalNERError, match="cannot be merged"):
        adapted(t5).merge_and_unload()


def test_the_stock_trainer_teaches_it_a_task_that_is_not_ner(backbone, tmp_path):
    model = adapted(backbone)
    rows = [{"input_ids": ids, "labels": labels} for ids, labels in zip(INPUTS["input_ids"], LABELS, strict=True)]
    arguments = Seq2SeqTrainingArguments(
        tmp_path,
        use_cpu=True,
        max_steps=40,
        learning_rate=0.05,
        gradient_checkpointing=True,
        dataloader_pin_memory=False,
    )
    trainer = Seq2SeqTrainer(model, arguments, train_dataset=rows, eval_dataset=rows)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < 0.6 * before


def test_transformers_own_adapter_loading_fails_and_names_a_way_that_works(t5, tmp_path):
    model = get_peft_model(AutoModelForSeq2SeqLM.from_pretrained(t5), DynamicPrefixConfig(task_type="SEQ_2_SEQ_LM"))
    model.save_pretrained(tmp_path)
    for load in (AutoModelForSeq2SeqLM.from_pretrained, AutoModelForSeq2SeqLM.from_pretrained(t5).load_adapter):
        with pytest.raises(IncrementalNERError, match="AutoPeftModelForSeq2SeqLM"):
            load(str(tmp_path))
    inputs = dict.fromkeys(["input_ids", "decoder_input_ids"], torch.tensor([[5, 6]]))
    assert torch.equal(AutoPeftModelForSeq2SeqLM.from_pretrained(tmp_path)(**inputs).logits, model(**inputs).logits)
