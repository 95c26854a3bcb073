import pytest
from hypothesis import given
from hypothesis import strategies as st

from incremental_ner import Entity
from incremental_ner.data.windows import cut_windows, drop_clashes
from incremental_ner.data.words import split_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("250ml Oslo-based Ida's", "250 ml Oslo - based Ida ' s"),
        ("(Acme Inc.),", "( Acme Inc . ) ,"),
        ("我在北京 ok", "我 在 北 京 ok"),
        ("Jose\u0301\u00a0a\u200bb\t👩\u200d🚒ﬁn", "Jose\u0301 a b 👩\u200d🚒 ﬁn"),
        ("</s>", "< / s >"),
    ],
)
def test_word_boundaries(text, words):
    assert [text[start:end] for start, end in split_words(text)] == words.split(" ")


@given(st.lists(st.integers(1, 16), max_size=200), st.integers(16, 64))
def test_windows_fit_the_budget_and_each_word_has_one_owner(lengths, budget):
    offsets = [(2 * n, 2 * n + 1) for n in range(len(lengths))]
    windows = cut_windows(0, offsets, [(7,) * length for length in lengths], budget=budget)
    assert [window.offsets[word] for window in windows for word in window.owned] == offsets
    assert all(0 < len(window.token_ids) <= budget for window in windows)
    assert sum(len(window.offsets) for window in windows) <= 2 * len(offsets)


def test_an_entity_at_a_windows_edge_is_whole_in_its_owner():
    windows = cut_windows(0, [(n, n + 1) for n in range(300)], [(7,)] * 300, budget=64)
    assert len(windows) == 6
    assert all(window.owned.stop + 8 <= len(window.offsets) for window in windows[:-1])


def test_the_surer_of_two_clashing_entities_stays():
    outer, inner = Entity(0, 9, "a", score=0.9), Entity(0, 4, "b", score=0.8)
    crossing, same = Entity(5, 12, "c", score=0.7), Entity(0, 9, "d", score=0.6)
    assert drop_clashes([same, crossing, inner, outer], nested=False) == [outer]
    assert drop_clashes([same, crossing, inner, outer], nested=True) == [inner, outer]
