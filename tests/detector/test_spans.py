import math
from itertools import product

import pytest
import torch

from incremental_ner import Entity
from incremental_ner.methods.detector.catalogue import EntityType
from incremental_ner.methods.detector.head import Head, Shape
from incremental_ner.methods.detector.overlaps import Overlaps
from incremental_ner.methods.detector.states import Packed, Read

CPU = torch.device("cpu")


def test_a_spans_logit_is_the_sum_of_its_parts():
    torch.manual_seed(0)
    words, head = torch.randn(5, 8), Head(Shape(3, 4, 1, 1, 2, pairing=2))
    head.by_length.data = torch.tensor([[-1.0], [-2.0]])
    table = head.logits(words, 3)
    for first, last in ((a, b) for a, b in product(range(5), repeat=2) if 0 <= b - a < 3):
        along = words[first : last + 1]
        expected = along[0, 0] + along[-1, 1] + along[:, 2].sigmoid().log().sum() + along[:, 7].mean()
        expected += along[0, 3:5] @ along[-1, 5:7] / math.sqrt(2) - (1 if first == last else 2)
        assert table[first, last - first, 0].item() == pytest.approx(expected.item(), abs=1e-5)


def test_of_competing_types_only_the_best_leads():
    kinds = torch.tensor([0.6, 0.3, 0.1]).log()
    words = torch.cat([torch.tensor([[5.0, 0, 99], [0.0, 0, 99]]), kinds.expand(2, 3)], dim=1)
    sure, unsure = Head(Shape(3, 4, 1, 3, 1)).logits(words, 1)[:, 0].exp().tolist()
    assert sure == pytest.approx([2, 1 / 2, 1 / 6], rel=1e-4) and unsure == pytest.approx([0.6, 0.3, 0.1], rel=1e-4)


def test_windows_that_are_packed_together_do_not_see_each_other():
    torch.manual_seed(0)
    head, (one, two) = Head(Shape(6, 8, 1, 1, 4)).eval(), (Read(torch.randn(n, 6), []) for n in (3, 4))
    together = Packed.of([one, two, one], CPU)
    torch.testing.assert_close(head(together)[4:8], head(Packed.of([two], CPU))[:4])
    assert together.fits(3)[:5].sum(1).tolist() == [3, 2, 1, 0, 3]


def test_the_mean_around_a_word_stops_at_its_windows_edges():
    batch = Packed.of([Read(torch.tensor([own]).T, []) for own in ([1.0, 2, 6, 7], [30.0, 50])], CPU)
    assert batch.around(batch.states, 1)[[0, 1, 2, 3, 5, 6], 0].tolist() == [1.5, 3, 5, 6.5, 40, 40]


def test_finishing_a_training_changes_no_logit(monkeypatch):
    monkeypatch.setattr("incremental_ner.methods.detector.head.INPUT_DROPOUT", 0.0)
    torch.manual_seed(0)
    head, batch = Head(Shape(6, 8, 1, 1, 4)), Packed.of([Read(torch.randn(5, 6), [])], CPU)
    head.start_training(torch.randn(6), torch.rand(6) + 1)
    before = head.eval()(batch)[:5]
    head.finish_training()
    torch.testing.assert_close(Head.from_bytes(head.to_bytes())(batch)[:5], before)


OLD = EntityType((("checkpoint", 0),))


@pytest.mark.parametrize(
    ("new", "place", "old_score", "stands"),
    [
        ({}, (2, 9), 0.8, ["old"]),
        ({}, (2, 9), 0.6, ["new"]),
        ({"takes": {OLD.id: 0.9}}, (2, 9), 0.9, ["new"]),
        ({"takes": {OLD.id: 0.9}}, (2, 6), 0.9, ["new"]),
        ({"takes": {OLD.id: 0.9}}, (2, 9), 0.95, ["old"]),
        ({"takes": {OLD.id: 0.9}}, (4, 9), 0.6, ["old"]),
        ({"takes": {"checkpoint:1": 0.9}}, (2, 9), 0.8, ["old"]),
        ({"nested": True}, (2, 9), 0.6, ["old", "new"]),
        ({"nested": True}, (4, 9), 0.6, ["old"]),
        ({}, (6, 9), 0.6, ["old", "new"]),
    ],
)
def test_an_old_entity_gives_way_only_to_one_in_its_place_if_it_is_doubtful_or_overruled(new, place, old_score, stands):
    overlaps = Overlaps({"old": OLD, "new": EntityType((("part", 0),), **new)})
    entities = [Entity(2, 6, "old", score=old_score), Entity(*place, "new", score=1.0)]
    assert [entity.label for entity in overlaps.flat(entities)] == stands


def test_a_doubtful_entity_stands_against_one_that_is_not_sure():
    overlaps = Overlaps({"old": OLD, "new": EntityType((("part", 0),))})
    assert overlaps.flat([old := Entity(2, 6, "old", score=0.5), Entity(2, 6, "new", score=0.98)]) == [old]


@pytest.mark.parametrize(
    ("old", "new", "stands"), [(0.95, 0.6, "old"), (0.999, 0.98, "old"), (0.6, 0.7, "new"), (0.999, 0.995, "new")]
)
def test_an_overruled_type_keeps_an_entity_against_a_less_sure_one_unless_that_is_understated(old, new, stands):
    for understated, expected in [(False, stands), (True, "new")]:
        kind = EntityType((("part", 0),), takes={OLD.id: 1.0}, understated=understated)
        found = Overlaps({"old": OLD, "new": kind}).flat(
            [Entity(2, 6, "old", score=old), Entity(2, 6, "new", score=new)]
        )
        assert [entity.label for entity in found] == [expected]
