import pytest

from incremental_ner import Document, Entity
from incremental_ner.learning.selection import Validation


def test_dev_scores_by_hand():
    # Gold refutes the teacher's first entity. Of its other two the student keeps one, and it finds the new one.
    documents = [Document("a b c", [Entity(0, 1, "new")], ["new"])]
    teacher = [[Entity(0, 1, "old"), Entity(2, 3, "old"), Entity(4, 5, "old")]]
    metrics = Validation(["old"], teacher).metrics(documents, [[Entity(0, 1, "new"), teacher[0][1]]], ["old", "new"])
    assert metrics == pytest.approx({"micro_f1": 1, "macro_f1": 1, "agreement_f1": 2 / 3, "overall_f1": 5 / 6})
