from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incremental_ner import Entity
from incremental_ner.methods.reader import Reader, WindowLimits
from incremental_ner.methods.tokens import WordTokenizer
from incremental_ner.text.sentences import list_item_starts, sentence_starts
from incremental_ner.text.spans import drop_clashes
from incremental_ner.text.windows import cut_windows
from incremental_ner.text.words import split_words
from tests.tiny import bert_tokenizer


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("250ml Oslo-based Ida's", "250 ml Oslo - based Ida ' s"),
        ("(Acme Inc.),", "( Acme Inc . ) ,"),
        ("我在北京 ok", "我 在 北 京 ok"),
        ("Jose\u0301\u00a0a\u200bb\t👩\u200d🚒ﬁn", "Jose\u0301 a b 👩\u200d🚒 ﬁn"),
        ("🇳🇴🇵🇪a", "🇳🇴 🇵🇪 a"),
        ("</s>", "< / s >"),
    ],
)
def test_word_boundaries(text, words):
    assert [text[start:end] for start, end in split_words(text)] == words.split(" ")


@given(
    st.lists(st.integers(1, 16), max_size=200), st.integers(16, 64), st.sets(st.integers(1, 200)), st.integers(0, 99)
)
def test_windows_fit_the_budget_and_each_word_has_one_owner(lengths, budget, cuts, passage):
    offsets = [(2 * n, 2 * n + 1) for n in range(len(lengths))]
    tokens, sentences = [(7,) * length for length in lengths], sorted(cut for cut in cuts if cut < len(lengths))
    windows = cut_windows(0, offsets, tokens, budget=budget, sentences=sentences, passage=passage)
    assert [window.offsets[word] for window in windows for word in window.owned] == offsets
    assert all(0 < len(window.token_ids) <= budget for window in windows)
    assert sum(len(window.offsets) for window in windows) <= 3 * len(offsets)


def test_an_entity_at_a_windows_edge_is_whole_in_its_owner():
    windows = cut_windows(0, [(n, n + 1) for n in range(300)], [(7,)] * 300, budget=64)
    assert len(windows) == 6
    assert all(window.owned.stop + 8 <= len(window.offsets) for window in windows[:-1])


def test_the_surer_of_two_clashing_entities_stays():
    outer, inner = Entity(0, 9, "a", score=0.9), Entity(0, 4, "b", score=0.8)
    crossing, same = Entity(5, 12, "c", score=0.7), Entity(0, 9, "d", score=0.6)
    assert drop_clashes([same, crossing, inner, outer], nested=False) == [outer]
    assert drop_clashes([same, crossing, inner, outer], nested=True) == [inner, outer]


def test_a_discontinuous_entity_may_share_words_but_not_stand_twice():
    red = Entity(0, 21, "food", score=0.9, fragments=((0, 3), (14, 21)))
    again, green = Entity(0, 21, "colour", score=0.5, fragments=red.fragments), Entity(8, 21, "food", score=0.8)
    assert drop_clashes([again, green, red], nested=False) == [red, green]


@pytest.mark.parametrize(
    "marked",
    [
        "It was Ida. |She saw us. |Omar stayed! |“Who said that?” |Nobody.",
        "We met Dr. Berg and J. K. Lund in St. Louis, e.g. Monday. |It cost 3.50 at most.",
        "She left Oslo .\n|he wrote to Mr.\nBerg and Ida\nLund\r\n\r\n|a list",
        "他走了。|她来了。",
    ],
)
def test_sentences_end_where_no_name_goes_on(marked):
    text = marked.replace("|", "")
    words = split_words(text)
    cuts = [0, *(words[word][0] for word in sentence_starts(text, words)), len(text)]
    assert [text[start:end] for start, end in pairwise(cuts)] == marked.split("|")


def test_sentences_share_a_window_up_to_the_passage_and_only_long_ones_overlap():
    offsets, tokens = [(n, n + 1) for n in range(70)], [(7,)] * 70
    windows = cut_windows(0, offsets, tokens, budget=32, sentences=[4, 9, 12, 30], passage=10)
    assert [(w.offsets[0][0], w.offsets[-1][1]) for w in windows] == [(0, 9), (9, 12), (12, 30), (30, 62), (46, 70)]


def test_the_limits_follow_the_training_texts():
    def sentence(tokens):
        return "Ida " * (tokens - 1) + ". "

    reader = Reader(WordTokenizer(bert_tokenizer()), 192)
    assert reader.limits_after([sentence(n) for n in range(2, 22)]) == WindowLimits(passage=0, window=32)
    assert reader.limits_after([sentence(n) + sentence(2) for n in range(2, 22)]) == WindowLimits(passage=22, window=32)
    books = ["".join(map(sentence, range(2, 102)))]
    assert reader.limits_after(books) == WindowLimits(passage=64, window=101)
    reader.keep_to(WindowLimits(19, 32))
    assert reader.limits_after(books) == WindowLimits(passage=19, window=101)


@pytest.mark.parametrize(
    ("marked", "lines"),
    [
        ("We met Ida,| Omar Berg,| b,| c,| d ,| e;| f,| g and h.", False),
        ("We met Ida, Omar, b, c, d, e and f.", True),
        ("Guests:\n|Ida Berg\n|Omar\n|Lena", True),
        ("Guests:\nIda Berg\nOmar\nLena", False),
        ("This line is long enough to have been wrapped, Ida\nBerg\n" * 4, True),
    ],
)
def test_only_a_long_list_is_cut_into_items(marked, lines):
    text = marked.replace("|", "")
    words = split_words(text)
    cuts = [0, *(words[word][0] for word in list_item_starts(text, words, lines=lines)), len(text)]
    assert [text[a:b].strip() for a, b in pairwise(cuts)] == [item.strip() for item in marked.split("|")]


@pytest.mark.parametrize(("text", "cuts"), [("2. Oslo won", 0), ("a\n 12 . Oslo", 0), ("We got 2. Oslo won", 1)])
def test_the_number_of_a_lists_item_is_no_sentence(text, cuts):
    assert len(sentence_starts(text, split_words(text))) == cuts
