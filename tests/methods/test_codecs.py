import random
from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from peft import get_peft_model
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from incremental_ner import DynamicPrefixConfig, Method, Window
from incremental_ner.learning.teacher import fill_in
from incremental_ner.methods.capabilities import Joining
from incremental_ner.methods.targets import Sample
from incremental_ner.text import Span
from tests.methods.outputs import answer_to, decoded_from, grammar_of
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
        ("pointer", "bart", {"triplet_order": "SET", "overlapping": True}),
        ("pointer", "bart", {"triplet_order": "TSE", "overlapping": True}),
        ("prefix", "t5", {"type_first": True, "overlapping": True}),
        ("prefix", "bart", {"type_first": False, "overlapping": True}),
    ],
    ids=str,
)
def method(request):
    name, backbone, options = request.param
    return make(name, request.getfixturevalue(backbone), LABELS, **options)


def make(name, backbone, labels, overlapping=False, **options):
    method = start(name, backbone, **options).extended(labels)
    if overlapping:
        method.allow_nesting()
    if overlapping and isinstance(method, Joining):
        method.allow_fragments()
    return method


def joined(label, *pieces):
    return Span(pieces[0][0], pieces[-1][1], label, fragments=pieces)


def read_back(method, window, symbols):
    grammar = grammar_of(method, window)
    for symbol in symbols:
        assert symbol in grammar.allowed()
        grammar.advance(symbol)
    assert grammar.allowed() == []
    answer = answer_to(method, window, decoded_from([{symbol: 1.0} for symbol in symbols], symbols))
    return [Span(span.first, span.last, span.label, fragments=span.fragments) for span, _ in answer.spans]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=10).map("".join), st.data())
def test_any_span_survives_or_is_counted_as_lost(method, text, data):
    (window,) = method.reader.windows([text])
    word = st.integers(0, len(window.offsets) - 1)
    span = st.builds(lambda a, b, label: Span(min(a, b), max(a, b), label), word, word, st.sampled_from(LABELS))
    if method.nested and isinstance(method, Joining) and len(window.offsets) > 1:
        words = st.lists(word, min_size=2, max_size=3, unique=True).map(sorted)
        span |= st.builds(lambda words: joined("city", *((n, n) for n in words)), words)
    spans = data.draw(st.lists(span, max_size=5, unique=True))
    target = method.encode(window, spans)
    assert set(spans) - set(read_back(method, window, target.labels)) == set(target.lost)


@given(st.lists(st.tuples(st.integers(1, 3), st.sampled_from([None, *LABELS])), min_size=1, max_size=5))
def test_flat_spans_of_distinct_words_are_never_lost(method, runs):
    spans, count = [], 0
    for length, label in runs:
        spans += [Span(count, count + length - 1, label)] if label else []
        count += length
    (window,) = method.reader.windows([" ".join("abcdefghijklmno"[:count])])
    target = method.encode(window, spans)
    assert (read_back(method, window, target.labels), target.lost) == (spans, [])


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join), st.integers())
def test_any_walk_through_the_grammar_ends_well_formed(method, text, seed):
    (window,) = method.reader.windows([text])
    grammar = grammar_of(method, window)
    draw, end, symbols = random.Random(seed), method.encode(window, []).labels[-1], []
    while allowed := grammar.allowed():
        symbols.append(draw.choice([symbol for symbol in allowed if symbol != end] or allowed))
        grammar.advance(symbols[-1])
    spans = read_back(method, window, symbols)
    assert symbols[-1] == end
    assert 0 < len(spans) == len(set(spans))
    assert all(0 <= span.first <= span.last < len(window.offsets) and span.label in LABELS for span in spans)


def test_each_of_two_equal_mentions_keeps_its_place_and_type(method):
    (window,) = method.reader.windows(["Ida left Ida"])
    spans = [Span(0, 0, "person"), Span(2, 2, "city")]
    assert read_back(method, window, method.encode(window, spans).labels) == spans


@pytest.mark.parametrize(
    ("type_first", "text"),
    [
        (True, "(person: Ida) (city: Oslo) (person: Omar)"),
        (False, "(Ida: person) (Oslo: city) (Omar: person) ("),
        (None, "(Ida: person) (Oslo: city) (Omar: person) ("),
    ],
)
def test_the_prefix_input_and_target_as_text(t5, type_first, text):
    method = start("prefix", t5, type_first=type_first, instruction="Find {types} in:").extended(["person", "city"])
    (window,) = method.reader.windows(["Ida in Oslo with Omar"])
    target = method.encode(window, [Span(2, 2, "city")], [Span(4, 4, "person"), Span(0, 0, "person")])
    assert method.tokenizer.decode(target.input_ids) == "Find person, city in: Ida in Oslo with Omar</s>"
    assert method.tokenizer.decode(target.labels).replace(" ", "") == text.replace(" ", "") + "</s>"
    assert [positions for _, positions in target.pseudo] == [range(5), range(10, 15)]


@pytest.mark.parametrize(("options", "text"), [({}, "(city:Oslo)</s>"), ({"type_first": False}, "(Oslo:city)</s>")])
def test_an_adapter_without_a_late_end_keeps_the_output_that_it_learned(t5, options, text):
    config = DynamicPrefixConfig(task_type="SEQ_2_SEQ_LM", hidden_size=0)
    model = get_peft_model(AutoModelForSeq2SeqLM.from_pretrained(t5), config)
    method = Method.wrap(model, AutoTokenizer.from_pretrained(t5), ["city"], **options).extended(["person"])
    (window,) = method.reader.windows(["in Oslo"])
    assert method.tokenizer.decode(method.encode(window, [Span(1, 1, "city")]).labels).replace(" ", "") == text


def test_a_late_end_competes_with_the_words_that_are_left_and_with_nothing_else(t5):
    method = start("prefix", t5).extended(["city"])
    (window,) = method.reader.windows(["Ida in Oslo"])
    target = method.encode(window, [Span(1, 1, "city")])
    choices = [sorted(method.tokenizer.decode([token]).strip() for token in allowed) for allowed in target.allowed]
    assert [choice for choice in choices if "</s>" in choice] == [["</s>", "Ida", "Oslo", "in"], ["</s>", "Oslo"]]


@pytest.mark.parametrize(
    ("type_first", "distribution", "chosen"),
    [
        (None, {1: 0.05, 7: 0.1, 8: 0.25, 9: 0.6}, 8),  # The end is 1. A quarter of the best is 0.15.
        (None, {1: 0.3, 8: 0.2, 9: 0.5}, 9),
        (None, {1: 0.4, 8: 0.3, 9: 0.3}, 1),
        (None, {8: 0.4, 9: 0.6}, 9),
        (True, {1: 0.05, 7: 0.1, 8: 0.25, 9: 0.6}, 9),
    ],
)
def test_an_earlier_mention_goes_first_if_it_is_likely_and_beats_a_late_end(t5, type_first, distribution, chosen):
    method = start("prefix", t5, type_first=type_first).extended(["city"])
    masks = method.masks([Window(0, ((0, 1), (2, 3), (4, 5)), ((7,), (8,), (9,)), range(3))])
    while masks.offered()[0, masks.end] != (1 in distribution):
        masks.advance(masks.offered().byte().argmax(1, keepdim=True))
    probabilities = torch.zeros(masks.symbols.shape)
    probabilities[0, [0, -4, -3, -2]] = torch.tensor([distribution.get(symbol, 0.0) for symbol in (1, 7, 8, 9)])
    assert masks.symbols.gather(1, masks.choose(probabilities)[0]) == chosen


def test_prefix_loses_an_inner_entity_and_a_second_copy(t5):
    method = start("prefix", t5).extended(["person", "city"])
    (window,) = method.reader.windows(["Ida Oslo we saw we"])
    inner, second = Span(1, 1, "city"), Span(4, 4, "city")
    assert method.encode(window, [Span(0, 1, "person"), inner, second]).lost == [inner, second]


@pytest.mark.parametrize(
    ("order", "labels"),
    [("SET", [7, 7, 259, 4, 6, 260, 2]), ("STE", [7, 259, 7, 4, 260, 6, 2]), ("TSE", [259, 7, 7, 260, 4, 6, 2])],
)
def test_gencners_target_is_pseudo_then_gold(bart, order, labels):
    # The source is <s>, " ", "q", " in", " Ida". A position's index is 3 more, and types start at 3 + 256.
    method = start("pointer", bart, triplet_order=order, left_to_right=False).extended(["person", "city"])
    (window,) = method.reader.windows(["q in Ida"])
    assert method.encode(window, [Span(0, 1, "city")], [Span(2, 2, "person")]).labels == labels


def test_prefix_writes_inner_entities_in_square_brackets(t5):
    method = make("prefix", t5, ["person", "city"], overlapping=True)
    (window,) = method.reader.windows(["Ida in Oslo left Oslo"])
    spans = [Span(0, 2, "person"), Span(0, 0, "person"), Span(2, 2, "city"), Span(4, 4, "city")]
    target = method.encode(window, spans)
    written = "(Ida in Oslo: person) [Ida: person] [Oslo: city] (Oslo: city) (</s>"
    assert method.tokenizer.decode(target.labels).replace(" ", "") == written.replace(" ", "")
    assert (read_back(method, window, target.labels), target.lost) == (spans, [])
    later_copy = [spans[0], spans[3]]
    assert read_back(method, window, method.encode(window, later_copy).labels) == later_copy


def test_a_flat_prefix_teacher_stands_up_for_an_entity_inside_a_new_one(t5):
    teacher = make("prefix", t5, ["city"])
    student = teacher.extended(["person"])
    student.allow_nesting()
    (window,) = student.reader.windows(["Ida in Oslo"])
    target = student.encode(window, [Span(0, 2, "person")], [Span(2, 2, "city")])
    ((_, positions),) = target.pseudo
    assert teacher.soft_labels([target]) == [{position: {target.labels[position]: 1.0} for position in positions}]


def test_one_more_symbol_joins_fragments_and_flat_targets_do_not_change(bart):
    # Word n is the token at position n + 1, whose index is n + 4. Joining is 0, and the type is 259.
    method = make("pointer", bart, ["city"], overlapping=True)
    (window,) = method.reader.windows(["we saw Oslo and Rome"])
    spans = [joined("city", (0, 0), (2, 2), (4, 4)), joined("city", (0, 0), (2, 2)), Span(0, 0, "city")]
    target = method.encode(window, spans[::-1])
    assert target.labels == [4, 4, 259, 0, 6, 6, 0, 8, 8, 4, 4, 259, 0, 6, 6, 4, 4, 259, 2]
    assert read_back(method, window, target.labels) == spans
    assert method.encode(window, [Span(2, 2, "city")]).labels == [6, 6, 259, 2]
    flat = make("pointer", bart, ["city"]).encode(window, [Span(2, 2, "city")])
    assert not any(0 in allowed for allowed in flat.allowed)


@given(st.lists(st.sampled_from([*PIECES, ": city) ("]), min_size=1, max_size=8).map("".join), st.data())
def test_whatever_a_teacher_writes_its_soft_labels_are_well_formed_distributions(method, text, data):
    (window,) = method.reader.windows([text])
    grammar, draw, symbols, distributions = grammar_of(method, window), random.Random(data.draw(st.integers())), [], []
    while allowed := grammar.allowed():
        distributions.append(dict.fromkeys(allowed, 1 / len(allowed)))
        symbols.append(draw.choice(allowed))
        grammar.advance(symbols[-1])
    answer = answer_to(method, window, decoded_from(distributions, symbols, end=method._end))
    found = [span for span, _ in answer.spans]
    gold = [Span(*sorted(draw.choices(range(len(window.offsets)), k=2)), "person")][: draw.randint(0, 1)]
    pseudo = fill_in(found, gold, annotated=["person"], nested=method.nested)
    target = method.encode_partial(Sample(window, gold, pseudo, annotated=["person"], taught=LABELS[1:]))
    with patch.object(method, "_answers", return_value=[answer]):
        (soft,) = method.soft_labels([target])
    assert set(soft) == {*target.asked, *(position for _, positions in target.pseudo for position in positions)}
    for position, distribution in soft.items():
        assert sum(distribution.values()) == pytest.approx(1) and set(distribution) <= set(target.allowed[position])


def test_a_mention_that_reads_like_the_output_may_hold_an_inner_entity(t5):
    method = make("prefix", t5, ["city"], overlapping=True)
    (window,) = method.reader.windows(["in Ida: city) (Ida"])
    spans = [Span(0, 6, "city"), Span(0, 1, "city")]
    target = method.encode(window, spans)
    assert set(read_back(method, window, target.labels)) == set(spans) - set(target.lost) != set()
