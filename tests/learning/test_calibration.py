import random
from dataclasses import replace

import pytest
import torch

from incremental_ner import Document, Entity, IncrementalSeq2SeqTrainer, IncrementalTrainingArguments, Span
from incremental_ner.core import SettingsError
from incremental_ner.inference import predict_texts, predict_windows
from incremental_ner.learning.calibration import best_offsets, calibrate
from incremental_ner.learning.validation import Validation
from incremental_ner.methods.backbone import Backbone
from incremental_ner.methods.generative.margins import standing
from tests.tiny import arguments, labelled, start


def tagger_that_says(bert, **logits):
    """Every word gets these logits for the types' B rows, 0 for O, and none of the I rows."""
    method = start("tagger", bert).extended(list(logits))
    weight, bias = method.head_parameters()
    with torch.no_grad():
        weight.zero_()
        bias.copy_(torch.tensor([0.0, *(value for logit in logits.values() for value in (logit, -50.0))]))
    return method


def names(count, label):
    return [Document("Ida", [Entity(0, 3, label)])] * count


def test_the_search_finds_each_types_peak_within_its_reach():
    peaks = {"a": -2.5, "b": 1.0, "c": 9.0}
    found = best_offsets(list(peaks), lambda offsets: -sum((x - peaks[t]) ** 2 for t, x in offsets.items()), most=3)
    assert found == {"a": -2.5, "b": 1.0, "c": 3.0}


def test_a_broad_peak_beats_a_lone_spike_and_equal_scores_move_nothing():
    scores = {2.0: 0.9, -1.5: 0.5, -1.0: 0.5, -0.5: 0.5}
    assert best_offsets(["a"], lambda offsets: scores.get(offsets["a"], 0.0), most=3) == {"a": -1.0}
    assert best_offsets(["a"], lambda _: 0.7, most=3) == {"a": 0.0}


@pytest.mark.parametrize(("mentions", "offsets", "found"), [(10, {"person": 2.0}, 1), (9, {}, 0)])
def test_a_type_that_is_missed_is_raised_if_dev_has_enough_of_it(bert, mentions, offsets, found):
    """From 1.5 on it beats O, and 2 is the first offset whose neighbours both do."""
    method = tagger_that_says(bert, person=-1.2)
    assert calibrate(method, names(mentions, "person"), Validation(), most=6) == offsets
    assert len(predict_texts(method, ["Ida"])[0]) == found


def test_an_old_type_that_dev_does_not_mark_is_raised_to_agree_with_the_teacher(bert):
    method = tagger_that_says(bert, person=-0.2, city=-30)
    dev = [Document("Ida", annotated_labels=["city"])] * 10
    validation = Validation(["person"], [document.entities for document in names(10, "person")])
    assert calibrate(method, dev, validation, most=6) == {"person": 1.0}


@pytest.mark.parametrize("tuning", ["full", "lora"])
def test_a_saved_model_predicts_what_the_offsets_promised(bert, tuning, tmp_path):
    method, draw = start("tagger", bert, tuning=tuning).extended(["person", "city"]), random.Random(0)
    method.model.eval()
    windows, seen = method.reader.windows([document.text for document in labelled("person", 6)]), set()
    for _ in range(8):
        offsets, rescorers = {label: draw.uniform(-1, 2) for label in method.labels}, method.rescorers(windows)
        method.add_offsets(offsets)
        method.save(tmp_path)
        opened = type(method).load(tmp_path, Backbone(str(bert)), method.labels, method.options)
        for rescore, spans in zip(rescorers, predict_windows(opened, windows), strict=True):
            assert rescore(offsets) == [replace(span, score=pytest.approx(span.score, abs=1e-4)) for span in spans]
            seen.add(tuple(span.label for span in spans))
    assert len(seen) > 2


@pytest.mark.parametrize(("most", "dev", "offsets"), [(6, 10, {"person": 2.0}), (0, 10, {}), (6, 0, {})])
def test_the_trainer_calibrates_when_asked_and_given_dev(bert, tmp_path, most, dev, offsets):
    trainer = IncrementalSeq2SeqTrainer(
        tagger_that_says(bert, person=-1.2),
        arguments(tmp_path, calibration=most, learning_rate=1e-9),
        train_dataset=names(4, "person"),
        eval_dataset=names(dev, "person") or None,
    )
    trainer.train()
    assert trainer.offsets == offsets


def test_a_pointers_entity_stands_by_its_margin_over_the_end_not_by_its_confidence():
    # One is 40 times as likely as the end, which is 3.7 logits, and the other 9 times, which is 2.2.
    split = Span(0, 0, "city", 0.4, ({2: 0.01, 4: 0.4, 5: 0.3, 6: 0.29},))
    alone = Span(1, 1, "city", 0.9, ({2: 0.1, 5: 0.9},))
    expected = {-2.0: [split, alone], -2.5: [split], -3.5: [split], -4.0: []}
    assert {x: standing([split, alone], {"city": x, "person": -9}, end=2) for x in expected} == expected


def test_an_entity_that_never_competed_with_the_end_stands():
    inner = Span(0, 0, "city", 0.1)
    assert standing([inner], {"city": -20}, end=2) == [inner]


@pytest.mark.parametrize("tuning", ["full", "lora"])
def test_a_pointers_offsets_are_saved_and_are_not_handed_to_its_student(bart, tuning, tmp_path):
    method = start("pointer", bart, tuning=tuning).extended(["person"])
    method.model.get_input_embeddings().weight.data[2] = 0  # Or it may end at once.
    method.model.eval()
    windows = method.reader.windows([document.text for document in labelled("person", 3)])
    assert all(predict_windows(method, windows))
    method.add_offsets({"person": -20.0})
    method.save(tmp_path)
    opened = type(method).load(tmp_path, Backbone(str(bart)), method.labels, method.options)
    assert not any(predict_windows(opened, windows))
    assert opened.extended(["city"]).model.config.type_offsets is None


@pytest.mark.parametrize("type_first", [None, True])
def test_so_it_is_with_prefixes(t5, type_first, tmp_path):
    method = start("prefix", t5, type_first=type_first).extended(["person"])
    method.model.eval()
    windows = method.reader.windows([document.text for document in labelled("person", 6)])
    found = method.predict(windows)
    assert any(found)
    assert [rescore({}) for rescore in method.rescorers(windows)] == found
    method.add_offsets({"person": -20.0})
    method.save(tmp_path)
    opened = type(method).load(tmp_path, Backbone(str(t5)), method.labels, method.options)
    assert not any(predict_windows(opened, windows))
    assert opened.extended(["city"]).model.active_peft_config.type_offsets is None
    assert opened.model.active_peft_config.type_offsets == {"person": -20.0}


@pytest.mark.parametrize("most", [-1, 21, float("inf")])
def test_an_impossible_reach_is_refused(most):
    with pytest.raises(SettingsError, match="calibration is"):
        IncrementalTrainingArguments(calibration=most)
