import pytest

from incremental_ner import Document, Entity
from incremental_ner.evaluation.retention import changes, compare_steps, fallen_types, gate_failures, true_scores

PERSON, CITY, DRUG = Entity(0, 3, "person"), Entity(7, 11, "city"), Entity(0, 5, "drug")


def test_agreement_evidence_takers_and_firings():
    before = [[PERSON, CITY]] * 29 + [[PERSON]] * 11
    after = [[PERSON, CITY]] * 29 + [[PERSON]] + [[DRUG]] * 6 + [[]] * 4
    counts = compare_steps(before, after, ["person", "city", "date"], ["drug"])
    assert counts == {
        "texts": 40,
        "old": {
            "person": {"agreement": pytest.approx(60 / 70), "mentions": 40, "taken_by": {"drug": 6}},
            "city": {"agreement": None, "mentions": 29, "taken_by": {}},
            "date": {"agreement": None, "mentions": 0, "taken_by": {}},
        },
        "firings": {"drug": 6},
    }
    assert list(gate_failures(counts["old"], 0.14)) == ["person", "city", "date"]
    assert list(gate_failures(counts["old"], 0.15)) == list(gate_failures(counts["old"], 1)) == ["city", "date"]


@pytest.mark.parametrize(
    ("kept", "lost", "gained", "fallen"),
    [(45, 10, 0, False), (44, 10, 0, True), (45, 0, 11, True), (0, 5, 0, False), (0, 6, 0, True), (0, 0, 0, False)],
)
def test_a_type_has_fallen_below_90_percent_even_if_the_lacking_mentions_agreed(kept, lost, gained, fallen):
    """90 / 100 is not below. With 30 mentions in all, losing 5 gives 50 / 55, and losing 6 gives 48 / 54."""
    before, after = [[PERSON]] * (kept + lost) + [[]] * gained, [[PERSON]] * kept + [[]] * lost + [[PERSON]] * gained
    assert list(fallen_types(before, after, ["person", "city"])) == ["person"] * fallen


def test_an_agreement_at_the_gate_passes():
    assert not gate_failures({"person": {"agreement": 0.93, "mentions": 100}}, 0.07)


def test_true_f1_is_of_the_old_types_that_dev_has():
    documents = [Document("Ida in Oslo", [PERSON])] * 2
    scores = true_scores(documents, [[PERSON, CITY]] * 2, [[PERSON], []], ["person", "city"])
    assert scores == {"person": {"before": 1.0, "after": pytest.approx(2 / 3), "support": 2}}


def test_a_change_in_a_long_text_is_shown_with_whole_neighbours():
    text, neighbour, lost = (
        "".join(chr(97 + n % 26) for n in range(1000)),
        Entity(410, 430, "city"),
        Entity(500, 503, "person"),
    )
    (change,) = changes([text, "Ida"], [[neighbour, lost], [PERSON]], [[neighbour], [PERSON, DRUG]], ["person", "city"])
    assert change.text == text[410:583]
    assert (change.before, change.after) == ([Entity(0, 20, "city"), Entity(90, 93, "person")], [Entity(0, 20, "city")])
