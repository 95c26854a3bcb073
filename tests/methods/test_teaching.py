"""What a generator teaches its student, against values worked out on paper.

In a pointer's window, word n has the index n + 4. The end is 2, and the types follow from 259.
"""

from dataclasses import replace
from math import log

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from incremental_ner import Document, Entity
from incremental_ner.learning.examples import make_examples
from incremental_ner.methods.generative.decoding.writing import Writing
from incremental_ner.methods.generative.teaching import Starts
from incremental_ner.methods.targets import IGNORE, Sample
from incremental_ner.text import Span
from tests.tiny import arguments, start

TEXT = "Ida saw Omar took aspirin Lena"
IDA, OMAR, ASPIRIN = Span(0, 0, "person"), Span(2, 2, "person"), Span(4, 4, "drug")
# It is sure of Ida, believes in Omar, and nearly takes Lena.
SAYS = [
    *({4: 0.9, 6: 0.08, 2: 0.02}, {4: 0.7, 5: 0.3}, {259: 1.0}),
    *({5: 0.0, 6: 0.55, 9: 0.15, 2: 0.3}, {6: 1.0}, {259: 1.0}),
    {7: 0.0, 8: 0.2, 9: 0.2, 2: 0.6},
]


def teacher_that_says(name, backbone, distributions=SAYS, **options):
    teacher = start(name, backbone, **options).extended(["person"])

    def decode(sources, masks, **settings):
        writing = Writing(masks, **settings)
        for distribution in distributions:
            writing.write(torch.tensor([[distribution.get(symbol, 0.0) for symbol in masks.symbols[0].tolist()]]).log())
        return writing.outputs()

    teacher.decode = decode
    return teacher


def example_from(teacher, tmp_path, gold=(ASPIRIN,), text=TEXT, annotated=("drug",), **values):
    student, settings = teacher.extended(["drug"]), arguments(tmp_path, **values)
    settings.fit_to(student)
    (window,) = student.reader.windows([text])
    entities = [Entity(window.offsets[s.first][0], window.offsets[s.last][1], s.label) for s in gold]
    document = Document(text, entities, annotated_labels=annotated)
    (example,), _ = make_examples([document], student=student, teacher=teacher, arguments=settings)
    return example.target, {position: pytest.approx(soft) for position, soft in example.soft_labels.items()}


def test_the_teachers_doubt_stays_and_its_end_goes_to_the_next_gold_entity(bart, tmp_path):
    target, soft = example_from(teacher_that_says("pointer", bart), tmp_path)
    assert target.labels == [4, 4, 259, 6, 6, 259, 8, 8, 260, 2]
    assert soft == {
        0: {4: 0.9, 6: 0.1 * 0.9, 8: 0.1 * 0.1},
        1: {4: 0.7, 5: 0.3},
        2: {259: 1},
        3: {6: 0.9, 8: 0.1},  # What it writes is taught as sure.
        4: {6: 1},
        5: {259: 1},
        6: {8: 1},
        9: {9: 0.25, 2: 0.75},  # Lena had 0.2 of the 0.8 that was not aspirin's.
    }


def test_an_entity_that_gold_refutes_is_taught_as_absent(bart, tmp_path):
    target, soft = example_from(teacher_that_says("pointer", bart), tmp_path, gold=[Span(2, 3, "drug")])
    assert target.labels == [4, 4, 259, 6, 7, 260, 2]
    assert [soft[0], soft[3], soft[6]] == [{4: 0.9, 6: 0.1}, {6: 1}, {8: 0.2, 9: 0.2, 2: 0.6}]


def test_the_teacher_has_no_say_on_an_annotated_type(bart, tmp_path):
    target, soft = example_from(teacher_that_says("pointer", bart), tmp_path, annotated=["person", "drug"])
    assert (target.labels, soft) == ([8, 8, 260, 2], {})


def test_the_teacher_speaks_only_for_the_types_that_are_not_annotated(bart):
    teacher = teacher_that_says("pointer", bart)
    student = teacher.extended(["drug"])
    (window,) = student.reader.windows([TEXT])
    unwritten = student.encode_partial(Sample(window, [], [], annotated=["drug"], taught=["person"]))
    assert teacher.soft_labels([unwritten])[0][0][4] == pytest.approx(0.9)
    assert 4 not in teacher.soft_labels([replace(unwritten, taught=["city"])])[0][0]


def test_an_entity_that_calibration_drops_keeps_its_lowered_odds(bart, tmp_path):
    teacher = teacher_that_says("pointer", bart)
    teacher.add_offsets({"person": -log(3)})  # Ida's odds go from 9 to 3, and Omar's from 55 : 45 to 55 : 135.
    target, soft = example_from(teacher, tmp_path)
    assert target.labels == [4, 4, 259, 8, 8, 260, 2]
    assert soft[3] == {6: 55 / 190, 8: 135 / 190}
    assert soft[0] == {4: 0.9, 6: 0.1 * 55 / 190, 8: 0.1 * 135 / 190}


def test_a_pruned_entity_is_out_of_the_softmax_and_the_end_is_spared(bart, tmp_path):
    target, soft = example_from(teacher_that_says("pointer", bart), tmp_path, gold=[], confidence_filtering=True)
    assert target.labels == [4, 4, 259, IGNORE]
    assert target.allowed[0] == [2, 4, 5, 7, 8, 9]
    assert soft == {0: {4: 0.9, 8: 0.02, 9: 0.02, 2: 0.06}, 1: {4: 0.7, 5: 0.3}, 2: {259: 1}}


@pytest.mark.parametrize(
    ("gold", "filtering", "labels", "first", "last"),
    [
        ([ASPIRIN], False, [4, 4, 259, 6, 6, 259, 8, 8, 260, 2], {4: 0.9, 6: 0.08, 8: 0.02}, None),
        ([], False, [4, 4, 259, 6, 6, 259, 2], {4: 0.9, 6: 0.08, 2: 0.02}, {8: 0.2, 9: 0.2, 2: 0.6}),
        ([ASPIRIN], True, [4, 4, 259, 8, 8, 260, IGNORE], {4: 0.9, 6: 0.08, 8: 0.02}, None),
        ([], True, [4, 4, 259, IGNORE], {4: 0.9 / 0.98, 6: 0.08 / 0.98}, None),
    ],
)
def test_in_gencners_order_the_gold_is_one_hot_and_the_softmax_whole(
    bart, tmp_path, gold, filtering, labels, first, last
):
    teacher = teacher_that_says("pointer", bart, left_to_right=False)
    target, soft = example_from(teacher, tmp_path, gold=gold, confidence_filtering=filtering, constrained_loss=False)
    assert target.labels == labels and 6 in target.allowed[0]
    assert soft[0] == first and soft.get(len(labels) - 1) == last
    assert not gold or not set(soft) & set(range(len(labels) - 4, len(labels)))


def test_rehearsed_text_leaves_open_what_stands_before_an_entity(bart):
    student = start("pointer", bart).extended(["person", "drug"])
    (window,) = student.reader.windows([TEXT])
    target = student.encode_partial(Sample(window, [], [OMAR], annotated=(), taught=["person"]))
    assert (target.labels, target.allowed[0], target.asked) == ([6, 6, 259, IGNORE], [2, 6, 7, 8, 9], {})


def test_a_prefix_teaches_the_same_chances_by_its_words_tokens(t5, tmp_path):
    plain = start("prefix", t5).extended(["person"])
    (window,) = plain.reader.windows(["Ida took aspirin Ida Lena"])
    (ida, _, aspirin, _, lena), end = window.token_ids, plain.codec.end
    says = [{symbol: 1.0} for symbol in plain.encode(window, [IDA]).labels]
    says[1], says[-1] = {ida: 0.6, lena: 0.1, end: 0.3}, {ida: 0.2, lena: 0.2, end: 0.6}
    teacher = teacher_that_says("prefix", t5, says)
    target, soft = example_from(teacher, tmp_path, gold=[replace(ASPIRIN, first=2, last=2)], text=window.text)
    choices = [position for position, allowed in enumerate(target.allowed) if end in allowed]
    assert [soft[n] for n in choices] == [{ida: 0.9, aspirin: 0.1}, {aspirin: 1}, {ida: 0.2, lena: 0.2, end: 0.6}]


@given(st.lists(st.floats(0.01, 0.99), min_size=1, max_size=6), st.data())
def test_the_chances_are_read_back_whichever_entities_the_teacher_wrote(chances, data):
    words, end = range(len(chances)), -1
    spans = [Span(word, word, "a") for word in sorted(data.draw(st.sets(st.sampled_from(words))))]

    def choice(cursor):
        distribution, left = {}, 1.0
        for word in words[cursor:]:
            distribution[word], left = left * chances[word], left * (1 - chances[word])
        return {**distribution, end: left}

    starts = Starts(words, end, lambda offered, _: [word for word in words if word in offered])
    read = starts.read(spans, [choice(cursor) for cursor in [0, *(span.last + 1 for span in spans)]])
    assert [start.chance for start in read] == pytest.approx(chances)
    assert [start.span for start in read if start.span] == spans
