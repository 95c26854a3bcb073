import copy
import random
from unittest.mock import patch

import numpy as np
import pytest
import torch

from incremental_ner import (
    Document,
    Entity,
    IncrementalNER,
    IncrementalSeq2SeqTrainer,
    IncrementalTrainingArguments,
    Span,
)
from incremental_ner.core import SettingsError
from incremental_ner.inference import predict_texts, predict_windows
from incremental_ner.learning import calibration
from incremental_ner.learning.calibration import peak
from incremental_ner.learning.selection import Validation
from incremental_ner.methods.backbone import Backbone
from incremental_ner.methods.generative.method import margin
from incremental_ner.methods.tagger.codec import TaggerCodec
from tests.tiny import arguments, labelled, start, toy_documents

TRIALS = np.arange(-3.5, 4, 0.5)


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


def read(method, dev):
    windows = method.reader.windows([document.text for document in dev])
    return list(zip(windows, method.candidates(windows), strict=True))


def calibrate(method, dev, validation, most):
    return calibration.calibrate(method, dev, validation.references(dev, method.labels), most)


@pytest.mark.parametrize(("top", "found"), [(-2.5, -2.5), (1.0, 1.0), (9.0, 3.0)])
def test_the_search_finds_the_peak_within_its_range(top, found):
    assert peak(TRIALS, -((TRIALS - top) ** 2)) == found


def test_a_broad_peak_beats_a_lone_spike_and_equal_scores_move_nothing():
    scores = {2.0: 0.9, -1.5: 0.5, -1.0: 0.5, -0.5: 0.5}
    assert peak(TRIALS, np.array([scores.get(trial, 0.0) for trial in TRIALS])) == -1
    assert peak(TRIALS, np.full(len(TRIALS), 0.7)) == 0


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


def by_predicting(method, dev, validation, most):
    """The same search, with a real prediction for every trial."""

    def score(offsets):
        (trial := copy.deepcopy(method)).add_offsets(offsets)
        found = predict_texts(trial, [document.text for document in dev])
        return validation.metrics(dev, found, method.labels)["overall_f1"]

    offsets, trials = {}, np.arange(-most - 0.5, most + 1, 0.5)
    for label in reversed(method.labels):
        offsets[label] = peak(trials, np.array([score({**offsets, label: trial}) for trial in trials]))
    return offsets


@pytest.mark.parametrize("name", ["tagger", "checkpoint", "pointer"])
def test_the_offsets_are_those_that_real_predictions_would_choose(name, bert, classifier, bart):
    if name == "checkpoint":
        method = start("tagger", classifier)
    else:
        method = start("tagger", bert, decoding="words") if name == "tagger" else start(name, bart)
        method = method.extended(["person", "city", "drug"])
    torch.manual_seed(0)
    if name == "pointer":
        method.model.type_embeddings.weight.data.normal_(std=0.05)
    else:
        method.head_parameters()[0].data.normal_(std=0.3)
    method.model.eval()
    texts = [f"{document.text}-Ida" for document in toy_documents(20 if name == "pointer" else 60)]
    draw, found = random.Random(0), predict_texts(method, texts)
    true = [[entity for entity in entities if draw.random() < entity.score] for entities in found]
    dev = [
        Document(text, entities).restricted_to(method.labels[-1:]) for text, entities in zip(texts, true, strict=True)
    ]
    validation = Validation(method.labels[:-1], true)
    with patch("incremental_ner.learning.calibration.MIN_MENTIONS", 0):
        expected = by_predicting(method, dev, validation, most=1.5)
        assert calibrate(method, dev, validation, most=1.5) == expected
    assert any(expected.values())


def test_fifty_types_are_calibrated_without_decoding_dev_again_and_again(bert):
    labels = [f"type{number}" for number in range(50)]
    documents = [Document("Ida", [Entity(0, 3, label)]) for label in labels]
    with patch.object(TaggerCodec, "spans", autospec=True, return_value=[]) as decoding:
        ner = IncrementalNER.from_backbone(bert, method="tagger")
        result = ner.learn(documents, dev=documents * 10, epochs=0.1, disable_tqdm=True)
    assert len(result["training"]["offsets"]) == 50
    assert decoding.call_count <= 5 * 500


@pytest.mark.parametrize("tuning", ["full", "lora"])
def test_a_taggers_offsets_are_saved_with_it(bert, tuning, tmp_path):
    method, dev = start("tagger", bert, tuning=tuning).extended(["person", "city"]), labelled("person", 1)
    method.model.eval()
    before = read(method, dev)[0][1].margins
    method.add_offsets({"person": 1.5, "city": -1.0})
    method.save(tmp_path)
    opened = type(method).load(tmp_path, Backbone(str(bert)), method.labels, method.options)
    assert np.allclose(read(opened, dev)[0][1].margins - before, [1.5, -1.0], atol=1e-4)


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
    assert [margin(span, end=2) for span in (split, alone)] == pytest.approx([3.7, 2.2], abs=0.02)


def test_an_entity_that_never_competed_with_the_end_stands():
    inner = Span(0, 0, "city", 0.1)
    assert margin(inner, end=2) == float("inf")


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
    assert [candidates.spans for candidates in method.candidates(windows)] == found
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
