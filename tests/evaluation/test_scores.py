import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score

from incremental_ner import Document, Entity, IncrementalNERError, IncrementalNERMetric
from incremental_ner.evaluation.scoring import Counts, forgetting, score_documents, score_entities
from incremental_ner.text.tags import tagged_document

# a-x: 1 of 2 gold found, none wrong. a-y: 1 found, 1 wrong. b: missed.
GOLD = [["B-a-x", "I-a-x", "O", "B-a-y"], ["B-a-x", "B-b"], []]
FOUND = [["B-a-x", "I-a-x", "B-a-y", "B-a-y"], ["O", "O"], []]


def test_the_metric_by_hand():
    history = [{"per_label": {"a-x": {"f1": 0.9}}}, {"per_label": {"a-x": {"f1": 0.8}, "b": {"f1": 0.5}}}]
    result = IncrementalNERMetric().compute(
        predictions=FOUND, references=GOLD, groups={"a-x": "a", "a-y": "a"}, history=history
    )
    assert result["micro_f1"] == pytest.approx(4 / 7)
    assert result["macro_f1"] == pytest.approx((2 / 3 + 2 / 3 + 0) / 3)
    assert result["grouped_macro_f1"] == pytest.approx((2 / 3 + 0) / 2)
    assert result["per_label"]["a-x"] == pytest.approx(
        {"precision": 1, "recall": 0.5, "f1": 2 / 3, "support": 2, "predicted": 1}
    )
    assert result["forgetting"] == pytest.approx((0.9 - 2 / 3 + 0.5) / 2)


def test_the_metric_takes_entities_and_bare_tags_in_several_calls():
    metric = IncrementalNERMetric()
    metric.add(prediction=[], reference=[Entity(0, 3, "PER")])
    metric.add(prediction=[{"start": 0, "end": 3, "label": "PER"}], reference=[Entity(0, 3, "PER")])
    metric.add_batch(predictions=[["PER", "PER", "LOC"]], references=[["B-PER", "E-PER", "O"]])
    assert metric.compute(labels=["PER"])["per_label"] == {
        "PER": {"precision": 1, "recall": 2 / 3, "f1": 0.8, "support": 3, "predicted": 2}
    }


def test_tag_sequences_of_different_lengths_are_refused():
    with pytest.raises(IncrementalNERError, match="Text 0 has 1 predicted tags and 2 gold"):
        IncrementalNERMetric().compute(predictions=[["O"]], references=[["O", "O"]])


TAG = st.sampled_from(["O", "B-a", "I-a", "B-b", "I-b"])


@pytest.mark.filterwarnings("ignore:F-score is ill-defined")
@given(st.lists(st.lists(st.tuples(TAG, TAG), min_size=1, max_size=8), max_size=5))
def test_the_span_scorer_equals_seqeval(rows):
    gold, found = ([[pair[side] for pair in row] for row in [[("B-a", "O")], *rows]] for side in (0, 1))
    entities = ([tagged_document(["w"] * len(tags), tags, id="").entities for tags in side] for side in (gold, found))
    scores = score_entities(*entities, ["a", "b"])
    assert scores.micro_f1 == pytest.approx(f1_score(gold, found))
    assert scores.macro_f1 == pytest.approx(f1_score(gold, found, average="macro"))


def test_a_type_is_scored_only_where_it_is_annotated():
    found = [Entity(0, 1, "a"), Entity(2, 3, "b")]
    documents = [Document("x y", [Entity(0, 1, "a")], ["a", "z"]), Document("x y", [], ["a", "b"])]
    scores = score_documents(documents, [found, found], ["a", "b", "c"])
    assert scores.per_label == {"a": Counts(1, 2, 1), "b": Counts(0, 1, 0)}
    assert scores.unscored_labels == ("c", "z")


def test_forgetting_needs_an_earlier_step_and_can_be_negative():
    assert forgetting([{"a": 0.5}]) is None
    assert forgetting([{"a": 0.5}, {"a": 0.75, "b": 0.0}]) == -0.25
