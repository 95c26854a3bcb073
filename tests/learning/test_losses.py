"""Each loss and threshold against values worked out by hand."""

from math import log

import pytest
import torch

from incremental_ner.learning.examples import Example
from incremental_ner.learning.losses import distillation, loss_terms, supervision
from incremental_ner.learning.teacher import confidence_thresholds, fill_in, prune
from incremental_ner.methods.generative.decoding.writing import Decoded
from incremental_ner.methods.targets import Target
from incremental_ner.text import Span
from tests.tiny import arguments

# Two rows. The first has a pseudo position and two gold ones; the second has one gold position, and padding.
STUDENT = torch.tensor(
    [
        [[0.5, 0.25, 0.25], [0.1, 0.8, 0.1], [0.25, 0.25, 0.5]],
        [[0.2, 0.2, 0.6], [0.98, 0.01, 0.01], [0.98, 0.01, 0.01]],
    ]
)
KL = 0.75 * log(0.75 / 0.5) + 0.25 * log(0.25 / 0.25)
GOLD = [-log(0.8) - log(0.5), -log(0.6)]
ENTROPY = [3 * log(2) - 0.2 * log(0.1) - 0.8 * log(0.8), -0.4 * log(0.2) - 0.6 * log(0.6)]


def loss_of(tmp_path, *, has_teacher=True, **switches):
    soft = {0: {0: 0.75, 1: 0.25}} if switches.get("distillation") else {}
    first = Target(None, [], [0, 1, 2], allowed=[[0, 1], [1], [0, 2]], pseudo=[(Span(0, 0, "x"), range(1))])
    batch = supervision([Example(first, soft), Example(Target(None, [], [2], allowed=[[0, 1, 2]]), {})])
    settings = arguments(tmp_path, **{"constrained_loss": False, **switches})
    loss, terms = loss_terms(STUDENT.log() + 3, batch, settings, has_teacher=has_teacher, mean_length=2)
    return {"loss": loss.item(), **{name: term.item() for name, term in terms.items()}}


def test_gencners_equations_10_to_12(tmp_path):
    result = loss_of(tmp_path, distillation=True, loss_average="sentence", distillation_weight=2.0, gold_weight=0.5)
    kl, gold = (KL / 1 + 0) / 2, (GOLD[0] / 2 + GOLD[1] / 1) / 2
    assert result == pytest.approx({"distillation_loss": kl, "gold_loss": gold, "loss": 2 * kl + 0.5 * gold}, rel=1e-5)


def test_dpis_equations_9_to_11(tmp_path):
    result = loss_of(tmp_path, self_entropy=True, self_entropy_weight=0.3)
    pseudo, gold, entropy = -log(0.5) / 4, sum(GOLD) / 4, sum(ENTROPY) / 4
    expected = {"pseudo_loss": pseudo, "gold_loss": gold, "self_entropy_loss": entropy}
    assert result == pytest.approx({**expected, "loss": pseudo + gold + 0.3 * entropy}, rel=1e-5)


def test_a_first_step_is_plain_cross_entropy(tmp_path):
    mean = (sum(GOLD) - log(0.5)) / 4
    assert loss_of(tmp_path, has_teacher=False, gold_weight=0.5) == pytest.approx(
        {"loss": mean, "gold_loss": mean}, rel=1e-5
    )


def test_the_constrained_loss_renormalises_over_allowed_symbols(tmp_path):
    result = loss_of(tmp_path, distillation=True, constrained_loss=True)
    assert result["gold_loss"] == pytest.approx((0 - log(2 / 3) - log(0.6)) / 4, rel=1e-5)
    assert result["distillation_loss"] == pytest.approx((0.75 * log(9 / 8) + 0.25 * log(3 / 4)) / 4, rel=1e-4)


def test_confidence_is_the_least_of_a_triplets_probabilities():
    decoded = Decoded([4, 5, 9, 2], [0.9, 0.6, 0.7, 0.5], [0.1, -1, -1, 0.5])
    assert decoded.confidence(range(3)) == 0.6


def test_equations_8_and_9():
    scores = {"sure": [0.5, 0.8, 0.9], "doubtful": [0.2, 0.3, 0.5, 0.9], "other": [0.6, 0.99]}
    spans = [Span(0, 0, label, score) for label, values in scores.items() for score in values]
    thresholds = confidence_thresholds(spans, deltas={"sure": 0.7, "doubtful": 0.7, "unseen": 0.1}, default=0.6)
    assert thresholds == pytest.approx({"sure": 0.7, "doubtful": 0.4, "other": 0.6})
    assert [span.score for span in prune(spans, thresholds)] == [0.8, 0.9, 0.5, 0.9, 0.6, 0.99]


def test_the_teacher_fills_in_only_what_is_unknown():
    gold = [Span(2, 4, "new")]
    free, inside, crossing = Span(7, 7, "old", 0.9), Span(3, 3, "old"), Span(1, 2, "old")
    same, annotated, rival, early = Span(2, 4, "old"), Span(9, 9, "known"), Span(7, 7, "older", 0.6), Span(0, 0, "old")
    predicted = [rival, free, inside, crossing, same, annotated, early]
    assert fill_in(predicted, gold, annotated={"new", "known"}, nested=False) == [free, early]
    assert fill_in(predicted, gold, annotated={"new", "known"}, nested=True) == [free, inside, early]


def test_a_temperature_softens_both_sides():
    # At 2, (0.9, 0.1) becomes (0.75, 0.25), and (0.2, 0.8) becomes (1/3, 2/3).
    loss = distillation(
        torch.tensor([[[0.2, 0.8]]]).log(),
        classes=torch.tensor([[[0, 1]]]),
        probabilities=torch.tensor([[[0.9, 0.1]]]),
        weights=torch.ones(1, 1),
        temperature=2,
    )
    assert loss.item() == pytest.approx(4 * (0.75 * log(2.25) + 0.25 * log(0.375)), rel=1e-5)
