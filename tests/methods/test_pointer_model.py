"""The pointer class, used as another project would use it."""

import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer, BartModel

from incremental_ner import IncrementalNERError, Method, PointerBartConfig, PointerBartForEntityTriplets
from tests.tiny import start

TEXTS = [" we saw Ida in Oslo", " Omar left"]


@pytest.fixture
def tokenizer(bart):
    return AutoTokenizer.from_pretrained(bart)


@pytest.fixture
def model(bart, tokenizer):
    torch.manual_seed(0)
    model = PointerBartForEntityTriplets.from_pretrained(bart)
    model.add_entity_types(["person", "city"], tokenizer)
    return model


@pytest.fixture
def inputs(tokenizer):
    return dict(tokenizer(TEXTS, padding=True, return_tensors="pt"))


def labels_for(config):
    at, end = config.position_index, config.end_index
    person, city = map(config.type_index, ["person", "city"])
    return torch.tensor(
        [[at(3), at(3), person, at(5), at(5), city, end], [at(1), at(1), person, end, -100, -100, -100]]
    )


def test_a_plain_checkpoint_gives_its_weights_but_not_its_generation_settings(bart, model):
    for name, weight in BartModel.from_pretrained(bart).state_dict().items():
        assert torch.equal(model.model.state_dict()[name], weight)
    assert 0.05 < model.key_projection.weight.std() < 0.2
    settings = model.generation_config
    assert not (settings.no_repeat_ngram_size or settings.forced_eos_token_id or (settings.num_beams or 1) > 1)
    assert settings.forced_bos_token_id is None


@pytest.mark.parametrize("average", [False, True])
@torch.no_grad()
def test_logits_and_loss_follow_the_equations(model, inputs, average):
    model.config.average_keys = model.config.contextual_inputs = average
    source, embeddings, types = inputs["input_ids"][:1], model.model.shared.weight, model.type_embeddings.weight
    labels = labels_for(model.config)[:1, :4]
    keys = model.key_projection(model.model.encoder(source).last_hidden_state[0])
    ida = embeddings[source[0, 3]] + keys[3] * average
    states = model.model(source, decoder_inputs_embeds=torch.stack([embeddings[0], ida, ida, types[0]])[None])
    keys = (keys + embeddings[source[0]]) / 2 if average else keys
    expected = states.last_hidden_state[0] @ torch.cat([embeddings[2:3], keys, types]).T
    output = model(source, labels=labels)
    torch.testing.assert_close(output.logits[0][:, [*range(2, 10), 259, 260]], expected)
    torch.testing.assert_close(output.loss, torch.nn.functional.cross_entropy(expected, torch.tensor([4, 4, 8, 6])))


@torch.no_grad()
def test_new_types_leave_old_indices_embeddings_and_logits_alone(model, tokenizer, inputs):
    labels, types = labels_for(model.config), model.type_embeddings.weight.clone()
    before = model(**inputs, labels=labels).logits
    model.add_entity_types(["drug"], tokenizer)
    assert torch.equal(labels_for(model.config), labels)
    assert torch.equal(model.type_embeddings.weight[:2], types)
    assert torch.equal(model.type_embeddings.weight[2], model.model.shared.weight[tokenizer.vocab["Ġdrug"]])
    torch.testing.assert_close(model(**inputs, labels=labels).logits[..., :-1], before)
    with pytest.raises(IncrementalNERError, match="new types"):
        model.add_entity_types(["city"])


def test_it_learns_generates_and_reloads_alone(model, inputs, tmp_path):
    labels, optimizer = labels_for(model.config), torch.optim.AdamW(model.parameters(), lr=2e-3)
    for _ in range(60):
        optimizer.zero_grad()
        model(**inputs, labels=labels).loss.backward()
        optimizer.step()
    expected = labels.masked_fill(labels < 0, 1)
    for keywords in ({}, {"use_cache": False}, {"num_beams": 3}):
        generated = model.generate(**inputs, **keywords)[:, 1:]
        assert generated[0].tolist() == expected[0].tolist()
        assert generated[1, :4].tolist() == expected[1, :4].tolist()
    model.save_pretrained(tmp_path)
    assert isinstance(AutoConfig.from_pretrained(tmp_path), PointerBartConfig)
    for loader in (PointerBartForEntityTriplets, AutoModel, AutoModelForSeq2SeqLM):
        loaded = loader.from_pretrained(tmp_path)
        assert loaded.config.entity_types == ["person", "city"]
        assert torch.equal(loaded.generate(**inputs)[:, 1:], expected)


@pytest.mark.parametrize("order", ["SET", "STE", "TSE"])
def test_generate_and_predict_agree_even_untrained(model, tokenizer, inputs, order):
    model.config.triplet_order = order
    method = Method.wrap(model, tokenizer, ["person", "city"])
    predictions = method.predict(method.windows(TEXTS))
    assert any(predictions)
    for spans, row in zip(predictions, model.generate(**inputs).tolist(), strict=True):
        slots = [{"S": span.first + 4, "E": span.last + 4, "T": model.config.type_index(span.label)} for span in spans]
        assert row[1 : row.index(2)] == [triplet[slot] for triplet in slots for slot in order]


@torch.no_grad()
def test_a_lora_step_starts_from_the_last_and_holds_no_backbone(bart, inputs, tmp_path):
    first = start("pointer", bart, tuning="lora", lora_rank=2).extended(["person", "city"])
    for weight in first.model.parameters():
        weight += weight.requires_grad * 0.05 * torch.randn_like(weight)
    second, labels = first.extended(["drug"]), labels_for(first.model.config)
    before, after = (method.model.eval()(**inputs, labels=labels).logits for method in (first, second))
    torch.testing.assert_close(after[..., :-1], before)
    second.save(tmp_path)
    assert (tmp_path / "adapter_model.safetensors").stat().st_size < (bart / "model.safetensors").stat().st_size / 10
