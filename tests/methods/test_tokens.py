"""A tagger reads the tokens that its backbone's own tokenizer gives."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, TokenizersBackend, XLMRobertaTokenizer

from incremental_ner import IncrementalNER
from incremental_ner.methods import tokens
from tests import tiny


def save(folder, family, tokenizer):
    AutoModel.from_config(tiny.encoder_config(family, tokenizer)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return tiny.start("tagger", folder)


@pytest.fixture(scope="module")
def japanese(tmp_path_factory):
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", "▁Ida", *"東京に行く3月。Ida", "東京", "行く", "3月", "<mask>"]
    return save(tmp_path_factory.mktemp("xlmr"), "xlm-roberta", XLMRobertaTokenizer(vocab=[(p, -1.0) for p in pieces]))


def own_tokens(method, text):
    return method.tokenizer(text, add_special_tokens=False).input_ids


@pytest.mark.parametrize("text", ["Ida saw Ida", " Ida saw Ida", "Ida-Oslo in Oslo"])
def test_a_tokenizer_that_puts_no_space_before_a_text_gets_none_from_us(text, tmp_path):
    backend = tiny.bart_tokenizer().backend_tokenizer
    special = {"pad_token": "<pad>", "cls_token": "<s>", "sep_token": "</s>"}
    method = save(tmp_path, "modernbert", TokenizersBackend(tokenizer_object=backend, **special))
    assert own_tokens(method, "Ida") != own_tokens(method, " Ida")
    assert method.reader.windows([text])[0].token_ids == own_tokens(method, text)


def test_characters_that_share_a_token_are_one_word(japanese):
    (window,) = japanese.reader.windows([text := "3月に東京に行く。"])
    assert [text[start:end] for start, end in window.offsets] == ["3月", "に", "東京", "に", "行く", "。"]


@given(st.lists(st.sampled_from([*"東京に行く月。", " Ida", "3月", " 東"]), min_size=1, max_size=12).map("".join))
def test_japanese_gets_the_tokenizers_own_tokens(japanese, text):
    (window,) = japanese.reader.windows([text])
    assert window.token_ids == own_tokens(japanese, text)
    assert "".join(text[start:end] for start, end in window.offsets) == text.replace(" ", "")


def test_learn_tokenizes_each_text_once_and_keeps_none(kind, monkeypatch):
    name, backbone, options = kind
    ner = IncrementalNER.from_backbone(backbone, method=name, **options)
    ner.learn(tiny.labelled("person", 8), epochs=1, **tiny.QUICK)
    counts, split = Counter(), tokens.split_words
    monkeypatch.setattr(tokens, "split_words", lambda text: counts.update([text]) or split(text))
    train, dev, others = (tiny.labelled("city", 12, seed) for seed in range(3))
    ner.learn(train, dev=dev, rehearse=others, epochs=1, **tiny.QUICK)
    assert {counts[document.text] for document in [*train, *dev]} == {1}
    assert max(counts[document.text] for document in others) == 1
    ner.predict(dev[0].text)
    assert counts[dev[0].text] == 2
