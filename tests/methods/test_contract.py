"""What every method must do."""

import copy
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from incremental_ner.inference import predict_texts
from incremental_ner.methods.backbone import Backbone
from incremental_ner.text import Span
from incremental_ner.text.words import split_words
from tests.tiny import toy_documents

TEXTS = [document.text for document in toy_documents(12, seed=5)]


def unscored(predictions):
    assert any(predictions)
    return [[replace(entity, score=None) for entity in entities] for entities in predictions]


def targets_of(method):
    short, long = method.reader.windows(["Ida left", "we saw Omar in Oslo and then Lena"])
    return method.encode(short, [Span(0, 0, "person")]), method.encode(long, [Span(2, 2, "person"), Span(4, 4, "city")])


@torch.no_grad()
@pytest.mark.trainer
def test_padding_changes_no_logit(teacher):
    short, long = targets_of(teacher)
    alone = teacher.model(**teacher.collate([short])).logits[0]
    padded = teacher.model(**teacher.collate([short, long])).logits[0]
    torch.testing.assert_close(padded[: len(alone)], alone, atol=1e-4, rtol=1e-4)


def test_the_batch_changes_no_entity(teacher):
    assert unscored(predict_texts(teacher, TEXTS)) == unscored(predict_texts(teacher, TEXTS, batch_size=1))


@torch.no_grad()
@pytest.mark.parametrize("with_padding", [False, True])
@pytest.mark.generators
def test_no_position_sees_a_later_one(teacher, with_padding):
    short, long = targets_of(teacher)
    inputs = teacher.collate([long, short] if with_padding else [long])
    before = teacher.model(**inputs).logits[0]
    inputs["decoder_input_ids"][0, 4] = 5
    after = teacher.model(**inputs).logits[0]
    assert torch.equal(after[:4], before[:4])
    assert not torch.allclose(after[4], before[4])


def test_a_reloaded_step_predicts_exactly_as_before(teacher, kind, tmp_path):
    teacher.save(tmp_path)
    loaded = type(teacher).load(tmp_path, Backbone(str(kind[1])), teacher.labels, teacher.options)
    before = predict_texts(teacher, TEXTS)
    assert any(before)
    assert predict_texts(loaded, TEXTS) == before
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}


def test_preparing_for_prediction_keeps_the_entities_and_leaves_no_lora(teacher):
    prepared = copy.deepcopy(teacher)
    prepared.prepare_for_prediction(torch.device("cpu"))
    before, after = predict_texts(teacher, TEXTS), predict_texts(prepared, TEXTS)
    assert unscored(after) == unscored(before)
    assert [e.score for found in after for e in found] == pytest.approx([e.score for f in before for e in f], abs=1e-3)
    assert not any("lora" in name for name in prepared.model.state_dict())


@pytest.mark.trainer
def test_extending_leaves_the_teacher_as_it_was(teacher):
    weights = copy.deepcopy(teacher.model.state_dict())
    student = teacher.extended(["drug"])
    with torch.no_grad():
        for weight in student.model.parameters():
            weight += 1
    assert (teacher.labels, student.labels) == (("person", "city"), ("person", "city", "drug"))
    assert all(torch.equal(weight, teacher.model.state_dict()[name]) for name, weight in weights.items())


AWKWARD = [
    "Ida",
    "Oslo",
    " ",
    "\n",
    "\u00a0",
    "\u200b",
    "</s>",
    "<mask>",
    "<extra_id_0>",
    "Łódź",
    "{",
    "(",
    ":",
    ")",
    "🚚",
]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(AWKWARD) | st.text(max_size=3), max_size=8).map("".join))
def test_entities_lie_on_the_words_of_the_text_as_given(teacher, text):
    starts, ends = {start for start, _ in split_words(text)}, {end for _, end in split_words(text)}
    previous_end = 0
    for entity in predict_texts(teacher, [text])[0]:
        assert entity.text == text[entity.start : entity.end]
        assert entity.start in starts and entity.end in ends and entity.start >= previous_end
        assert entity.label in teacher.labels and 0 < entity.score <= 1
        previous_end = entity.end


def test_special_tokens_in_a_text_are_ordinary_text(teacher):
    (window,) = teacher.reader.windows(["a </s> <mask> <pad> <extra_id_0> b"])
    assert not set(window.token_ids) & set(teacher.tokenizer.all_special_ids)


@pytest.mark.generators
def test_no_token_straddles_a_word_boundary_and_none_invents_a_space(teacher):
    (window,) = teacher.reader.windows(["Ida-Oslo (we.), 25in"])
    assert teacher.tokenizer.decode(window.token_ids).strip() == "Ida-Oslo (we.), 25in"
    assert [teacher.tokenizer.decode(word).strip() for word in window.tokens[4:8]] == ["we", ".", ")", ","]


def test_an_enormous_word_leaves_room_for_the_rest(teacher):
    (window,) = teacher.reader.windows(["x" * 10_000 + " Ida"])
    assert window.offsets == ((0, 10_000), (10_001, 10_004))
    is_wordpiece = teacher.name in ("tagger", "detector")  # To which it is one unknown word.
    assert len(window.token_ids) == (2 if is_wordpiece else 17)
