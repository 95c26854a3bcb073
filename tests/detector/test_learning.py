import json

import pytest
import torch

from incremental_ner import IncrementalNER
from incremental_ner.core import DataError, SettingsError, TrainingError
from incremental_ner.methods.detector import training
from tests.detector.marking import BRIEF, found, marked, opened, sentences
from tests.tiny import ENCODERS, NAMES, labelled, save_classifier, toy_documents

CITIES = ["[Oslo|north]", "[Bern|north]", "Lima", "Rome", "Ida"]


def test_it_is_the_default_for_an_encoder_and_keeps_a_checkpoints_own_finds(bert, classifier):
    assert "detector" in repr(IncrementalNER.from_backbone(bert))
    texts = [document.text for document in toy_documents(20)]
    own = list(IncrementalNER.from_backbone(classifier, method="tagger").predict_many(texts))
    assert any(own) and list(IncrementalNER.from_backbone(classifier).predict_many(texts)) == own


@pytest.mark.parametrize("family", sorted(ENCODERS.keys() - {"bert"}))
def test_it_learns_on_each_family_of_encoders(family, tmp_path):
    save_classifier(tmp_path, ["O", "B-person"], dict.fromkeys(NAMES["person"], "B-person"), family)
    (ner := opened(tmp_path)).learn(labelled("drug", 60), **BRIEF)
    assert found(ner, "Ida took codeine") == [("Ida", "person"), ("codeine", "drug")]


def test_several_types_of_one_step_never_share_a_span(bert):
    (ner := IncrementalNER.from_backbone(bert, dtype="float32")).learn(toy_documents(80), **BRIEF)
    expected = [("Hugo", "person"), ("insulin", "drug"), ("Bern", "city")]
    assert found(ner, "Hugo took insulin in Bern", keep_overlaps=True) == expected


def test_a_corrected_type_and_those_of_a_step_with_many_are_saved_as_understated(bert, tmp_path):
    ner = IncrementalNER.from_backbone(bert, dtype="float32")
    for labels in ("abc", "defg", "a"):
        phrases = [f"[{city}|{label}]" for city, label in zip(("Oslo", "Bern", "Lima", "Rome"), labels, strict=False)]
        ner.learn(sentences(phrases, 20), labels=list(labels), save_to=tmp_path / "model", max_steps=1)
    types = json.loads((tmp_path / "model/step-3/detector.json").read_bytes())["types"]
    assert [kind["label"] for kind in types if kind["understated"]] == list("adefg")


def test_an_entity_can_be_as_long_as_the_datas(bert):
    quote = "Find " + "Types " * 25 + "Text"
    ner = IncrementalNER.from_backbone(bert, dtype="float32")
    ner.learn(sentences([f"[{quote}|quote]", "Ida", "Oslo"], 30), **{**BRIEF, "max_steps": 100})
    assert found(ner, f"we saw {quote} in Oslo") == [(quote, "quote")]


def test_entities_nest_once_the_data_does(classifier):
    phrases = [
        "[Find [codeine|drug]|order]",
        "[Find [heparin|drug]|order]",
        "[codeine|drug]",
        "[Find Ida|order]",
        "Ida",
    ]
    (ner := opened(classifier)).learn(sentences(phrases), **{**BRIEF, "max_steps": 100})
    assert found(ner, "we Find codeine then") == [("Find codeine", "order"), ("codeine", "drug")]
    assert found(ner, "we Find Ida then") == [("Find Ida", "order"), ("Ida", "person")]


def test_a_long_text_has_each_entity_once(drugs):
    entities = opened(drugs).predict("then Omar took heparin and left " * 100)
    assert [e.start for e in entities if e.label == "drug"] == [15 + 32 * n for n in range(100)]


def test_an_old_entity_gives_way_where_the_data_has_a_new_one_in_its_place(classifier):
    (ner := opened(classifier)).learn(sentences(["[Oslo Text|paper]", "Oslo", "Ida"]), **BRIEF)
    assert found(ner, "we saw Oslo Text in Oslo") == [("Oslo Text", "paper"), ("Oslo", "city")]
    both = [("Oslo", "city"), ("Oslo Text", "paper"), ("Oslo", "city")]
    assert found(ner, "we saw Oslo Text in Oslo", keep_overlaps=True) == both


def test_more_examples_add_to_a_checkpoints_type_and_leave_its_other_finds(drugs):
    text = "Ida and Types took codeine in Oslo"
    before = (ner := opened(drugs)).predict(text, keep_overlaps=True)
    assert "Types" not in [entity.text for entity in before if entity.label == "person"]
    assert ner.learn(sentences(["[Types|person]", "Omar", "Lima"]), labels=[], **BRIEF)["labels"] == ["person"]
    after = ner.predict(text, keep_overlaps=True)
    assert [entity.text for entity in after if entity.label == "person"] == ["Ida", "Types"]
    assert found(ner, "we saw Omar") == [("Omar", "person")]  # Unmarked in the examples, which are not complete.
    assert [e for e in after if e.label != "person"] == [e for e in before if e.label != "person"]


def test_complete_examples_take_a_false_find_out(drugs):
    data = sentences(["[aspirin|drug]", "[codeine|drug]", "insulin"])
    (ner := opened(drugs)).learn(data, labels=["drug"], **BRIEF)
    assert found(ner, "we took insulin and codeine") == [("codeine", "drug")]


def test_a_finer_type_relabels_some_of_its_parent_and_is_not_forgetting(drugs):
    check = [document.text for document in toy_documents(120, seed=9)]
    result = (ner := opened(drugs)).learn(sentences(CITIES), refines={"north": "city"}, check=check, **BRIEF)
    assert found(ner, "Ida left Oslo and Rome") == [("Ida", "person"), ("Oslo", "north"), ("Rome", "city")]
    assert found(ner, "in Oslo", keep_overlaps=True) == [("Oslo", "city"), ("Oslo", "north")]
    assert result["retention"] == {"person": 1.0, "city": 1.0, "drug": 1.0}
    assert ner.evaluate([marked("we left [Oslo|city] and [Rome|city]")]).micro_f1 == 1


def test_a_finer_type_keeps_its_parents_edges_whatever_its_data_marks(classifier):
    data = sentences(["[Oslo Text|north]", "[Types|north]", "Lima", "Rome"])
    (ner := opened(classifier)).learn(data, refines={"north": "city"}, **BRIEF)
    coarse = opened(classifier).predict(text := "we saw Oslo Text and Types in Lima")
    assert [(e.start, e.end) for e in ner.predict(text)] == [(e.start, e.end) for e in coarse]
    assert "north" in [entity.label for entity in ner.predict(text)]


def test_a_finer_type_outlives_its_parent_and_takes_more_examples(drugs):
    (ner := opened(drugs)).learn(sentences(CITIES), refines={"north": "city"}, **BRIEF)
    ner.drop("city")
    assert found(ner, "we left Oslo and Rome") == [("Oslo", "north")]
    ner.learn(sentences(["[Rome|north]", "[Oslo|north]", "Lima"]), **BRIEF)
    assert found(ner, "we left Oslo and Rome and Lima") == [("Oslo", "north"), ("Rome", "north")]


@pytest.mark.parametrize(
    ("phrases", "settings", "error", "message"),
    [
        (["[Oslo|north]"], {"refines": {"north": "city"}}, DataError, "no city that is not a north"),
        (CITIES, {"refines": {"north": "town"}}, SettingsError, "cannot refine 'town'"),
        (CITIES, {"refines": {"city": "north"}}, SettingsError, "names 'city'"),
        (CITIES, {"distillation": True}, SettingsError, "--method tagger"),
        (CITIES, {"learning_rate": 1e30}, TrainingError, "not finite"),
    ],
)
def test_a_step_that_cannot_be_right_is_refused(classifier, phrases, settings, error, message):
    with pytest.raises(error, match=message):
        (ner := opened(classifier)).learn(sentences(phrases, 12), **{**BRIEF, "max_steps": 5}, **settings)
    assert ner.labels == ("person", "city")


def test_a_taggers_option_names_its_method(classifier):
    with pytest.raises(SettingsError, match="tuning needs --method tagger or pointer"):
        IncrementalNER.from_backbone(classifier, tuning="lora")


def test_states_past_the_budget_are_held_a_part_at_a_time(classifier, monkeypatch):
    sizes, texts, encoded = [], [], training._encoded

    def watched(*arguments):
        held = encoded(*arguments)
        sizes.append(held[0][1].states.untyped_storage().nbytes())
        texts.extend(sample.window.document for sample, _ in held)
        return held

    monkeypatch.setattr(training, "_encoded", watched)
    result = (ner := opened(classifier)).learn(labelled("drug", 200), state_memory=0.1, **BRIEF)
    assert len(sizes) > 2 and max(sizes) <= 100_000
    assert sorted(texts) == list(range(200)) and result["training"]["updates"] == 60
    assert found(ner, "we took codeine") == [("codeine", "drug")]


def test_the_seed_decides_the_step(classifier):
    def step(seed):
        return opened(classifier).learn(labelled("drug"), seed=seed, max_steps=2, disable_tqdm=True)["id"]

    assert step(1) == step(1) != step(2)


def test_predicting_in_bfloat16_does_not_reach_the_saved_weights(drugs, tmp_path):
    rounded = IncrementalNER.from_pretrained(drugs, dtype=torch.bfloat16)
    assert found(rounded, "Ida took codeine") == [("Ida", "person"), ("codeine", "drug")]
    assert rounded.rename("drug", "medicine")["id"] == opened(drugs).rename("drug", "medicine")["id"]
