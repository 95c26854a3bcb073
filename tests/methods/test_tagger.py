import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from incremental_ner import Span, Window
from incremental_ner.methods.tagger.codec import TaggerCodec
from incremental_ner.methods.tagger.tags import TagSet
from incremental_ner.methods.targets import Sample
from incremental_ner.methods.tokens import FieldWordTokenizer, NativeWordTokenizer
from incremental_ner.text.words import split_words
from tests import tiny

TAGS = TagSet(["O", "B-old", "I-old", "B-new", "I-new"])
OLD, NEW, ALL = [0, 1, 2], [0, 3, 4], [0, 1, 2, 3, 4]


def window_of(text):
    offsets = tuple(split_words(text))
    return Window(0, offsets, tuple((7,) for _ in offsets), range(len(offsets)), text)


def certain(rows, tags=TAGS):
    return np.eye(len(tags.names))[list(rows)]


def questions(annotated, separate):
    """Four words: none, a gold one, one that the teacher is sure of, and one that it doubts."""
    pseudo = [Span(2, 2, "old", 0.95), Span(3, 3, "old", 0.6)]
    target = TaggerCodec(TAGS, [], []).encode(
        Sample(window_of("a b c d"), [Span(1, 1, "new")], pseudo, annotated, taught=["old"]), separate=separate
    )
    asked = [position in target.asked for position in range(len(target.labels))]
    every = list(zip(target.outputs, target.labels, target.allowed, asked, strict=True))
    return [q[:3] for q in every if q[3]], [q[:3] for q in every if not q[3]]


def test_separate_heads_distil_the_old_one_everywhere_and_teach_the_new_one():
    teacher, annotation = questions(["new"], separate=True)
    assert teacher == [(0, 0, OLD), (1, 0, OLD), (2, 1, OLD), (3, 1, OLD)]
    assert annotation == [(0, 0, NEW), (1, 3, ALL), (2, 0, NEW), (3, 0, NEW)]


def test_a_shared_head_is_taught_at_gold_words_and_distilled_at_all_others():
    assert questions(["new"], separate=False) == ([(0, 0, ALL), (2, 1, ALL), (3, 1, ALL)], [(1, 3, ALL)])


def test_rehearsal_teaches_a_new_types_absence_only_inside_a_sure_entity():
    assert questions([], separate=True)[1] == [(1, 3, ALL), (2, 0, NEW)]
    assert questions([], separate=False)[0] == [(0, 0, OLD), (2, 1, ALL), (3, 1, OLD)]


@pytest.mark.parametrize(
    ("text", "rows", "expected"),
    [
        ("KX-40 back", [1, 0, 1, 0], ["KX-40"]),
        ("(KX-40),", [0, 1, 1, 0, 0, 0], ["KX-40"]),
        ("the U.S. said", [0, 1, 0, 0, 0, 0], ["U.S."]),
        ("Acme Inc. said", [1, 2, 0, 0], ["Acme Inc."]),
        ("R. Amundsen", [1, 1, 2], ["R. Amundsen"]),
        ("in Bergen.", [0, 1, 0], ["Bergen"]),
        ("Ida's", [1, 0, 0], ["Ida"]),
        ("O'Neil’s", [1, 0, 0, 0, 0], ["O'Neil"]),
        ("anti-Oslo", [0, 0, 1], []),
        ("在北京了", [0, 1, 2, 0], ["北京"]),
        ("<p>Ida Omar</p>", [0, 0, 0, 1, 2, 0, 0, 0, 0], ["Ida Omar"]),
        ("winner—Ida—left", [0, 0, 1, 0, 0], ["Ida"]),
        ("Oslo--Lima", [1, 0, 0, 1], ["Oslo", "Lima"]),
        ("Oslo/Lima", [1, 0, 1], ["Oslo", "Lima"]),
        ("Ida,Omar", [1, 0, 1], ["Ida", "Omar"]),
        ("Oslo.Ida", [1, 0, 1], ["Oslo", "Ida"]),
        ("left(Oslo)", [0, 0, 1, 0], ["Oslo"]),
        ("Ida'll", [1, 0, 0], ["Ida"]),
        ("Dr.Omar", [0, 0, 1], ["Omar"]),
        ("U.S.-based", [1, 0, 0, 0, 0, 0], ["U.S.-based"]),
        ("AT&T", [1, 0, 0], ["AT&T"]),
        ("AT&amp;T", [1, 0, 0, 0, 0], ["AT&amp;T"]),
        ("Ida&nbsp;left", [1, 0, 0, 0, 0], ["Ida"]),
        ("Ida-\nLena", [1, 0, 1], ["Ida-\nLena"]),
        ("Ida\tOmar", [1, 2], ["Ida", "Omar"]),
        ("Ida\n\tOmar", [1, 2], ["Ida\n\tOmar"]),
        ("Ida\n\nOmar", [1, 2], ["Ida", "Omar"]),
        ("1,000", [1, 0, 0], ["1,000"]),
        ("ida@oslo.no.", [1, 0, 0, 0, 0, 0], ["ida@oslo.no"]),
        ("(ftp://a.no/b).", [0, 1, *[0] * 10], ["ftp://a.no/b"]),
        ("Ber\xadgen", [1], ["Ber\xadgen"]),
        ("250ml", [3, 0], ["250"]),
        ("Oslo-250", [1, 0, 3], ["Oslo-", "250"]),
    ],
)
def test_pieces_of_a_word_follow_the_first_for_inherited_types_only(text, rows, expected):
    window = window_of(text)
    spans = TaggerCodec(TAGS, [], [], inherited=["old"]).spans(window, certain(rows))
    assert [window.entity_of(span).text for span in spans] == expected


def test_the_student_is_taught_that_later_pieces_continue_the_word():
    codec, window = TaggerCodec(TAGS, [5], [6], inherited=["old"]), window_of("KX-40")
    target = codec.encode(Sample(window, [], [], annotated=[], taught=["old"]), separate=True)
    soft = codec.soft_labels(target, np.array([[0.2, 0.7, 0.1], [1, 0, 0], [0, 1, 0]]))
    assert [list(soft[n].values()) for n in range(3)] == [
        pytest.approx(p) for p in ([0.2, 0.7, 0.1], *[[0.2, 0, 0.8]] * 2)
    ]


@pytest.mark.parametrize(("number", "stop"), [([1, 0, 0], [1, 0, 0]), ([0, 1, 0], [0.6, 0.4, 0])])
def test_the_teachers_doubt_about_a_stop_is_dropped_only_after_a_word_that_is_no_entity(number, stop):
    codec, window = TaggerCodec(TAGS, [], [], inherited=["old"]), window_of("3. Ida")
    target = codec.encode(Sample(window, [], [], annotated=[], taught=["old"]), separate=True)
    soft = codec.soft_labels(target, np.array([number, [0.6, 0.4, 0], [0, 1, 0]]))
    assert list(soft[1].values()) == pytest.approx(stop)


def test_a_new_type_is_taught_as_absent_around_made_up_names_and_inside_a_sure_one_only():
    codec, window = TaggerCodec(TAGS, [], []), window_of("we saw Xan and Yul")
    pseudo = [Span(2, 2, "old", 0.95), Span(4, 4, "old", 0.6)]
    target = codec.encode(Sample(window, [], pseudo, annotated=["new"], taught=["old"], inserted={2, 4}), separate=True)
    assert [word for word, rows in zip(target.outputs, target.allowed, strict=True) if 3 in rows] == [0, 1, 2, 3]


@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from([None, "a", "b"])), min_size=1, max_size=8))
def test_spans_read_back_in_any_scheme(runs):
    tags, gold, first = TagSet(["O", "S-a", "B-a", "I-a", "E-a", "I-b", "B-b"]), [], 0
    for length, label in runs:
        gold += [Span(first, first + length - 1, label)] * bool(label)
        first += length
    codec, window = TaggerCodec(tags, [], []), window_of("w " * first)
    target = codec.encode(Sample(window, gold, [], annotated=["a", "b"], taught=[]), separate=True)
    assert codec.spans(window, certain(target.labels, tags)) == gold


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
def test_touching_words_keep_the_tokenizers_own_tokens(family):
    tokenizer, text = tiny.ENCODERS[family](), " we saw A380 in Oslo-Lima"
    words = NativeWordTokenizer(tokenizer).words(text)[1]
    assert len(words) == 8
    assert [token for word in words for token in word] == tokenizer(text, add_special_tokens=False).input_ids


@pytest.mark.parametrize(
    ("text", "read_as"),
    [
        ("Ida\tOslo\nwe saw\tLima\nOmar", "Ida, Oslo, we saw, Lima, Omar"),
        ("Text:\r\nIda van Omar\r\nLena", "Text: Ida van Omar, Lena"),
        ("Ida  Omar    Oslo", "Ida Omar, Oslo"),
        ("Omar\n\nIda", "Omar, Ida"),
        ("we saw Ida\nOmar in Oslo", "we saw Ida Omar in Oslo"),
        ("\twe saw Ida\n\tOmar in Oslo", "we saw Ida Omar in Oslo"),
        ("we saw Os\xadlo", "we saw Oslo"),
    ],
)
def test_a_checkpoint_reads_layout_as_a_sentence_would_have_it(text, read_as):
    tokenizer = tiny.bert_tokenizer()
    words = FieldWordTokenizer(tokenizer).words(text)[1]
    assert [token for word in words for token in word] == tokenizer(read_as, add_special_tokens=False).input_ids


@torch.no_grad()
@pytest.mark.parametrize("tuning", ["full", "lora"])
def test_a_student_starts_with_its_teachers_logits_and_finds_no_new_type(classifier, tuning):
    teacher = tiny.start("tagger", classifier, tuning=tuning)
    student = teacher.extended(["drug"])
    student.model.eval()
    windows = teacher.reader.windows(["we saw Ida in Oslo"])
    inputs = teacher.collate([teacher.encode(windows[0], [])])
    torch.testing.assert_close(student.model(**inputs).logits[..., :5], teacher.model(**inputs).logits)
    assert [span.label for span in student.predict(windows)[0]] == ["person", "city"]
