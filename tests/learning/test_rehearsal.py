import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incremental_ner import Document, Entity, IncrementalNER, IncrementalNERError
from incremental_ner.learning.augment.made_up import made_up_documents, vocabulary_names
from incremental_ner.learning.examples import make_examples
from incremental_ner.learning.plan import Plan, Request
from incremental_ner.methods.generative.prefix.augment import excerpts
from incremental_ner.methods.targets import IGNORE, Sample
from incremental_ner.text import Span
from tests import tiny


def plan_of(**given):
    settings = {"labels": None, "dev": None, "epochs": None, "seed": 0}
    return Plan.of(Request(tiny.labelled("drug", 20), **{**settings, **given}), known=["person"])


@pytest.mark.generators
def test_a_generator_is_not_taught_that_rehearsed_text_lacks_the_new_type(teacher, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "incremental_ner.methods.generative.prefix.augment.CONFIDENT", 0.0
    )  # A tiny teacher is never sure.
    student, arguments = teacher.extended(["drug"]), tiny.arguments(tmp_path, confidence_filtering=False)
    arguments.fit_to(student)
    texts = [document.text for document in tiny.toy_documents(12, seed=3)]
    examples, report = make_examples(
        tiny.labelled("drug", 4), student=student, teacher=teacher, arguments=arguments, rehearsal=texts
    )
    targets = [example.target for example in examples[4:]]
    assert report.rehearsed_texts == 12 and any(target.pseudo for target in targets)
    if student.name == "prefix":
        sources = [student.tokenizer.decode(target.input_ids) for target in targets]
        assert all("Types: person, city." in source for source in sources[:12])
        sure = sum(len(target.pseudo) for target in targets[:12])
        assert sum("Types: person, city, drug." in source for source in sources) == len(sources) - 12 == sure > 0
        assert all(example.rehearsed for example in examples[4:])
        assert sum(report.pseudo_entities.values()) == sum(len(example.target.pseudo) for example in examples[:16])
    else:
        for target in targets:
            assert [label == IGNORE for label in target.labels] == [False] * 3 * len(target.pseudo) + [True]


def test_an_excerpt_starts_at_its_entity_and_teaches_nothing_else(t5):
    student = tiny.start("prefix", t5).extended(["person", "city", "drug"])
    student.allow_nesting()
    (person, *_), (city, *_), (drug, *_) = (tiny.NAMES[label] for label in ("person", "city", "drug"))
    (window,) = student.reader.windows([" ".join([drug, person, city, *[drug] * 9, city])])
    spans = [Span(1, 2, "person", score=0.95), Span(2, 2, "city", score=0.99), Span(12, 12, "city", score=0.89)]
    (copy,) = map(student.encode_partial, excerpts([Sample(window, pseudo=spans, origin="rehearsal")]))
    assert student.tokenizer.decode(copy.window.token_ids).split() == [person, city, *[drug] * 8]
    taught = student.tokenizer.decode(copy.labels[:-2]).replace(" ", "")
    assert (taught, copy.labels[-2:]) == (f"({person}{city}:person)", [IGNORE, IGNORE])


def test_prefix_keeps_the_made_up_names_that_its_teacher_labels_and_lists_all_types(t5):
    student = tiny.start("prefix", t5, instruction="{types}:").extended(["city", "person"])
    (window,) = student.reader.windows(["Omar Ida left Rome Oslo"])
    known = {"annotated": ["person"], "taught": ["city"]}
    target = student.encode_partial(
        Sample(window, [Span(1, 1, "person")], [Span(4, 4, "city")], **known, inserted={0, 3, 4})
    )
    assert student.tokenizer.decode(target.input_ids) == "city, person: Ida left Oslo</s>"
    assert student.tokenizer.decode(target.labels).replace(" ", "") == "(Ida:person)(Oslo:city)(</s>"
    nothing_left = student.encode_partial(Sample(window, **known, inserted=range(5)))
    assert set(nothing_left.labels) == {IGNORE}


def test_rehearsal_keeps_a_type_that_the_steps_text_never_mentions(classifier):
    drugs = [
        Document(f"{word} {drug}", [Entity(len(word) + 1, len(word) + 1 + len(drug), "drug")])
        for word in tiny.FILLERS
        for drug in tiny.NAMES["drug"]
    ]
    scores = {}
    for name, rehearse in (("without", None), ("with", [d.text for d in tiny.toy_documents(100, seed=4)])):
        ner = IncrementalNER.from_backbone(classifier, method="tagger", heads="shared")
        ner.learn(drugs, rehearse=rehearse, made_up_rehearsal=0, learning_rate=5e-3, epochs=40, disable_tqdm=True)
        scores[name] = ner.evaluate(tiny.toy_documents(40, seed=9)).per_label
    old = {name: (found["person"] + found["city"]).f1 for name, found in scores.items()}
    assert old["with"] > 0.9 and old["without"] < 0.7 and scores["with"]["drug"].f1 > 0.9


def test_nothing_that_is_trained_on_is_checked_on():
    texts = [f"text {number}" for number in range(100)]
    plain = plan_of(rehearse=[*texts, *texts, " "])
    assert (len(plain.unlabelled.rehearsed), plain.checked_on) == (80, "rehearsal")
    assert sorted([*plain.unlabelled.rehearsed, *(document.text for document in plain.checked)]) == sorted(texts)
    checked = plan_of(rehearse=texts, check=[*texts, plain.train[0].text, "another"])
    assert (checked.unlabelled.rehearsed, checked.request.id) == (plain.unlabelled.rehearsed, plain.request.id)
    assert {d.text for d in checked.checked} == {"another", *(d.text for d in plain.checked)}
    with pytest.raises(IncrementalNERError, match="proves nothing"):
        plan_of(check=[plain.train[0].text])


def test_a_large_file_or_one_long_text_is_rehearsed_in_part():
    for texts in (
        [f"This is text {n:06}." for n in range(30_000)],
        [" ".join(f"This is text {n:06}." for n in range(30_000))],
    ):
        large = plan_of(rehearse=texts)
        assert 40_000 <= sum(map(len, large.unlabelled.rehearsed)) < 41_000
        assert 250_000 <= sum(len(document.text) for document in large.checked) < 251_000


@pytest.mark.parametrize(("given", "message"), [("news.txt", "list of texts"), ([], "no text"), ([3], "not int")])
def test_what_is_no_text_is_refused(given, message):
    with pytest.raises(IncrementalNERError, match=message):
        plan_of(rehearse=given)


@given(st.integers(0, 1000))
def test_made_up_text_keeps_the_entities_and_the_words_in_order(seed):
    entities = [Entity(0, 11, "food", fragments=((0, 3), (8, 11))), Entity(17, 25, "city")]
    (made,) = made_up_documents([Document("red hot pie from New York", entities)], ["Xan"], share=1, seed=seed)
    copy, (start, end) = made.document, made.edges
    assert copy.text[:start] + copy.text[end:] == "red hot pie from New York"
    assert [entity.text for entity in copy.entities] == ["red pie", "New York"]
    assert len(copy.text) > 25 and " from " in copy.text and "red hot pie" in copy.text


@given(st.integers(0, 1000))
def test_list_lines_follow_the_copies_and_are_made_up_from_end_to_end(seed):
    made = made_up_documents([Document("we ate")] * 10, ["Xan"], share=1, seed=seed)
    assert ["ate" in each.document.text for each in made] == [True] * 10 + [False] * 3
    for line in made[10:]:
        assert re.match(r"\d+\. Xan Xan", line.document.text)
        assert line.edges == [0, len(line.document.text)]


@pytest.mark.parametrize("tokenizer", [tiny.bert_tokenizer, tiny.t5_tokenizer])
def test_names_are_the_vocabularys_capitalised_words(tokenizer):
    assert vocabulary_names(tokenizer()) == sorted(
        [*tiny.NAMES["person"], *tiny.NAMES["city"], "Find", "Text", "Types"]
    )
