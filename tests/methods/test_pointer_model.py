"""The pointer class, used as another project would use it."""

import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer, BartModel

from incremental_ner import IncrementalNERError, Method, PointerBartConfig, PointerBartForEntityTriplets, Span
from incremental_ner.methods.generative.pointer.symbols import IndexSymbols
from tests.tiny import start

TEXTS = [" we saw Ida in Oslo", " Omar left"]
EXTRAS = ("primed_decoder", "nearest_end", "disjoint_entities", "left_to_right")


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
def test_a_primed_decoder_reads_the_end_token_first(model, inputs):
    model.config.average_keys, model.config.primed_decoder = False, True
    source, embeddings = inputs["input_ids"][:1], model.model.shared.weight
    state = model.model(source, decoder_input_ids=torch.tensor([[2, 0]])).last_hidden_state[0, 1]
    for mask in (None, torch.ones(1, 1)):
        logits = model(source, decoder_input_ids=torch.tensor([[0]]), decoder_attention_mask=mask).logits
        assert logits.shape[1] == 1
        torch.testing.assert_close(logits[0, 0, 2], state @ embeddings[2])


def test_the_nearest_end_is_the_first_token_that_stops_the_entity():
    # Against the end symbol, the three tokens have odds of 9, 1 and 3. The last slot is a type.
    keys = torch.tensor([1.0, 1, 2, 18, 2, 6, 4]).log()[None, :, None]
    config = PointerBartConfig(max_position_embeddings=3, nearest_end=True)
    symbols = IndexSymbols(config, keys, keys, torch.ones(1, 3, dtype=torch.bool))
    after_start, after_token, after_type = symbols.score_all(torch.ones(1, 3, 1), torch.tensor([[0, 4, 6]]), None)[0]
    assert (after_token[4:6].exp() / 2).tolist() == pytest.approx([1 / 2, 1 / 2 * 3 / 4])
    assert after_token[6].exp().item() == pytest.approx(4)
    for untouched in (after_start, after_type):
        assert untouched[2:].exp().tolist() == pytest.approx([2, 18, 2, 6, 4])


@pytest.mark.parametrize(("order", "choosing"), [("SET", [0, 2]), ("STE", [0, 1])])
def test_the_next_entity_starts_at_the_first_token_that_starts_one(order, choosing):
    # Against the end symbol the tokens have odds of 1, 3 and 9, so chances of 1/2, 3/4 and 9/10. One pad follows.
    keys = torch.tensor([1.0, 1, 2, 2, 6, 18, 50, 4]).log()[None, :, None]
    present = torch.tensor([[True, True, True, False]])
    config = PointerBartConfig(max_position_embeddings=4, left_to_right=True, triplet_order=order)
    symbols = IndexSymbols(config, keys, keys, present)
    for position, logits in enumerate(symbols.score_all(torch.ones(1, 3, 1), torch.tensor([[0, 4, 7]]), present)[0]):
        if position in choosing:
            assert logits[[3, 4, 5, 2]].softmax(0).tolist() == pytest.approx([1 / 2, 3 / 8, 9 / 80, 1 / 80], rel=1e-4)
            assert logits[[4, 5, 2]].softmax(0).tolist() == pytest.approx([3 / 4, 9 / 40, 1 / 40], rel=1e-4)
        else:
            assert logits[2:6].exp().tolist() == pytest.approx([2, 2, 6, 18])


def test_entities_are_disjoint_until_the_data_nests(bart):
    method = start("pointer", bart, left_to_right=False).extended(["person", "city"])
    (window,) = method.reader.windows(["we saw Ida in Oslo"])  # Word n has the index n + 4.
    ida, around = Span(2, 2, "person"), Span(1, 4, "city")
    allowed = method.encode(window, [Span(0, 0, "city")], [ida]).allowed
    assert allowed[3:5] == [[2, 4, 5, 7, 8], [4, 5]]
    assert method.encode(window, [ida, around]).lost == [around]
    student = method.extended(["drug"])
    student.allow_nesting()
    assert student.encode(window, [ida, around]).lost == []
    assert method.model.config.disjoint_entities and not student.model.config.disjoint_entities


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


@pytest.mark.parametrize("extras", [False, True])
def test_it_learns_generates_and_reloads_alone(model, inputs, extras, tmp_path):
    model.config.update(dict.fromkeys(EXTRAS, extras))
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
@pytest.mark.parametrize("extras", [False, True])
def test_generate_and_predict_agree_even_untrained(model, tokenizer, inputs, order, extras):
    model.config.update({"triplet_order": order, **dict.fromkeys(EXTRAS, extras)})
    model.model.shared.weight.data[2] = 0  # Or it may end at once.
    method = Method.wrap(model, tokenizer, ["person", "city"])
    predictions = method.predict(method.reader.windows(TEXTS))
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
