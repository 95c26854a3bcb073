import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incremental_ner.data.windows import Span
from incremental_ner.methods.decoding.distributions import Decoded
from incremental_ner.methods.pointer.codec import PointerCodec
from tests.tiny import start

LABELS = ["person", "city", "city: old (x)", "北", "南"]
PIECES = ["Ida", " Ida", " Oslo", " in", "(", " (", ")", ":", " city", " Łódź", "北", "7", " {"]


@pytest.fixture(
    scope="module",
    params=[
        ("pointer", "bart", {"triplet_order": "SET"}),
        ("pointer", "bart", {"triplet_order": "STE"}),
        ("pointer", "bart", {"triplet_order": "TSE"}),
        ("prefix", "t5", {"type_first": True}),
        ("prefix", "t5", {"type_first": False}),
        ("prefix", "bart", {}),
    ],
    ids=str,
)
def method(request):
    name, backbone, options = request.param
    return start(name, request.getfixturevalue(backbone), **options).extended(LABELS)


def codec_and_grammar(method, window):
    if method.name == "prefix":
        return method.codec, method.codec.grammar(window)
    codec = PointerCodec(method.model.config, window)
    return codec, codec.grammar()


def read_back(method, window, symbols):
    codec, grammar = codec_and_grammar(method, window)
    for symbol in symbols:
        assert symbol in grammar.allowed()
        grammar.advance(symbol)
    assert grammar.allowed() == []
    spans = codec.spans(grammar, Decoded(symbols, [{symbol: 1.0} for symbol in symbols]))
    return [Span(span.first, span.last, span.label) for span in spans]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=10).map("".join), st.data())
def test_any_span_survives_or_is_counted_as_lost(method, text, data):
    (window,) = method.windows([text])
    word = st.integers(0, len(window.offsets) - 1)
    span = st.builds(lambda a, b, label: Span(min(a, b), max(a, b), label), word, word, st.sampled_from(LABELS))
    spans = data.draw(st.lists(span, max_size=5, unique=True))
    target = method.encode(window, spans)
    assert set(spans) - set(read_back(method, window, target.labels)) == set(target.lost)


@given(st.lists(st.tuples(st.integers(1, 3), st.sampled_from([None, *LABELS])), min_size=1, max_size=5))
def test_flat_spans_of_distinct_words_are_never_lost(method, runs):
    spans, count = [], 0
    for length, label in runs:
        spans += [Span(count, count + length - 1, label)] if label else []
        count += length
    (window,) = method.windows([" ".join("abcdefghijklmno"[:count])])
    target = method.encode(window, spans)
    assert (read_back(method, window, target.labels), target.lost) == (spans, [])


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join), st.integers())
def test_any_walk_through_the_grammar_ends_well_formed(method, text, seed):
    (window,) = method.windows([text])
    _, grammar = codec_and_grammar(method, window)
    draw, end, symbols = random.Random(seed), method.encode(window, []).labels[0], []
    while allowed := grammar.allowed():
        symbols.append(draw.choice([symbol for symbol in allowed if symbol != end] or allowed))
        grammar.advance(symbols[-1])
    spans = read_back(method, window, symbols)
    assert symbols[-1] == end
    assert 0 < len(spans) == len(set(spans))
    assert all(0 <= span.first <= span.last < len(window.offsets) and span.label in LABELS for span in spans)


def test_each_of_two_equal_mentions_keeps_its_place_and_type(method):
    (window,) = method.windows(["Ida left Ida"])
    spans = [Span(0, 0, "person"), Span(2, 2, "city")]
    assert read_back(method, window, method.encode(window, spans).labels) == spans


@pytest.mark.parametrize(
    ("type_first", "text"),
    [(True, "(person: Ida) (city: Oslo) (person: Omar)"), (False, "( Ida: person) ( Oslo: city) ( Omar: person)")],
)
def test_the_prefix_input_and_target_as_text(t5, type_first, text):
    method = start("prefix", t5, type_first=type_first, instruction="Find {types} in:").extended(["person", "city"])
    (window,) = method.windows(["Ida in Oslo with Omar"])
    target = method.encode(window, [Span(2, 2, "city")], [Span(4, 4, "person"), Span(0, 0, "person")])
    assert method.tokenizer.decode(target.input_ids) == "Find person, city in: Ida in Oslo with Omar</s>"
    assert method.tokenizer.decode(target.labels).replace(" ", "") == text.replace(" ", "") + "</s>"
    assert [positions for _, positions in target.pseudo] == [range(5), range(10, 15)]


def test_prefix_loses_an_inner_entity_and_a_second_copy(t5):
    method = start("prefix", t5).extended(["person", "city"])
    (window,) = method.windows(["Ida Oslo we saw we"])
    inner, second = Span(1, 1, "city"), Span(4, 4, "city")
    assert method.encode(window, [Span(0, 1, "person"), inner, second]).lost == [inner, second]


@pytest.mark.parametrize(
    ("order", "labels"),
    [("SET", [7, 7, 259, 4, 6, 260, 2]), ("STE", [7, 259, 7, 4, 260, 6, 2]), ("TSE", [259, 7, 7, 260, 4, 6, 2])],
)
def test_the_pointer_target_is_pseudo_then_gold(bart, order, labels):
    # The source is <s>, " ", "q", " in", " Ida". A position's index is 3 more, and types start at 3 + 256.
    method = start("pointer", bart, triplet_order=order).extended(["person", "city"])
    (window,) = method.windows(["q in Ida"])
    assert method.encode(window, [Span(0, 1, "city")], [Span(2, 2, "person")]).labels == labels
