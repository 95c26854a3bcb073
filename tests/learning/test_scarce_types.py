from collections import Counter

import pytest

from incremental_ner.learning.examples import make_examples
from incremental_ner.methods.generative.prefix.augment import scarce_types
from incremental_ner.methods.targets import Sample
from incremental_ner.text import Span
from tests import tiny


def texts_with(*, gold, pseudo):
    def spans(counts):
        return [Span(0, 0, label) for label, count in counts.items() for _ in range(count)]

    return [Sample(None, spans(gold), spans(pseudo), taught=["person", "city"])]


@pytest.mark.parametrize(
    ("gold", "pseudo", "scarce"),
    [
        ({"drug": 50}, {"city": 30, "person": 29}, {"person"}),
        ({"drug": 400}, {"city": 99, "person": 100}, {"city"}),
        ({"drug": 50, "person": 20}, {"person": 10}, {"city"}),
        ({}, {}, {"city", "person"}),
    ],
)
def test_a_type_is_scarce_under_30_mentions_or_a_quarter_of_the_new_types(gold, pseudo, scarce):
    assert scarce_types(texts_with(gold=gold, pseudo=pseudo)) == scarce


@pytest.mark.generators
def test_prefix_rehearses_made_up_text_only_while_real_text_lacks_an_old_type(teacher, tmp_path):
    student, arguments = teacher.extended(["drug"]), tiny.arguments(tmp_path, made_up_rehearsal=1.0)
    arguments.fit_to(student)
    made_up = {}
    for count in (8, 150):
        examples, _ = make_examples(tiny.labelled("drug", count), student=student, teacher=teacher, arguments=arguments)
        made_up[count] = [example.target for example in examples if example.rehearsed]
    found = Counter(span.label for example in examples[:150] for span, _ in example.target.pseudo)
    assert min(found["person"], found["city"]) >= 30, found  # Some 105 drugs are gold.
    assert made_up[8] and all(target.pseudo for target in made_up[8])
    assert bool(made_up[150]) == (student.name != "prefix")
