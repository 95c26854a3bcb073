import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incremental_ner import Document, Entity, IncrementalNERError
from incremental_ner.experiment import parse_settings, run, run_experiment
from incremental_ner.experiment.protocols.corpus import Corpus
from incremental_ner.experiment.sampling import dev_sample, scored_on_dev


def sentences(count, *, every):
    """Each has a city, and every `every`th a person."""
    person, city = Entity(0, 3, "person"), Entity(4, 8, "city")
    return [Document("Ida Oslo", [person, city][bool(n % every) :], id=str(n)) for n in range(count)]


@given(st.integers(0, 1000))
def test_dev_holds_300_mentions_of_the_steps_types_in_natural_proportions(seed):
    drawn = dev_sample(sentences(1500, every=3), ["person"], None, seed=seed)
    assert sum(int(document.id) % 3 == 0 for document in drawn) == 300
    assert 780 < len(drawn) < 1020


def test_a_rare_type_gets_all_of_dev_and_a_given_size_stands():
    documents = sentences(1000, every=100)
    assert dev_sample(documents, ["person"], None, seed=0) == documents
    assert len(dev_sample(documents, ["city"], None, seed=0)) == 300
    assert len(dev_sample(documents, ["person"], 7, seed=0)) == 7


def test_a_dev_file_of_one_sentence_has_no_halves():
    with pytest.raises(IncrementalNERError, match="cuts the dev file in two"):
        scored_on_dev(Corpus([], sentences(1, every=1), []))


@pytest.mark.parametrize("protocol", ["fg-1-pg-1", "split-all", "filter-filter"])
def test_no_sentence_both_chooses_and_scores_on_dev(command, protocol, monkeypatch):
    documents = sentences(41, every=2)
    monkeypatch.setattr(Corpus, "from_folder", lambda _: Corpus(sentences(8, every=2), documents, []))
    chosen, scored = set(), set()
    for seed in (0, 1):
        for step in run._steps(parse_settings(command(protocol=protocol, score_on="dev", data_seed=seed))):
            chosen.update(document.id for document in step.dev)
            scored.update(document.id for document in step.test)
    assert len(scored) == 20 and len(chosen) >= 20 and not chosen & scored


def test_the_papers_recipe_chooses_after_each_epoch(command, tmp_path):
    flags = command(recipe="paper", num_train_epochs=4, train_fraction=0.08, stop_after_step=1, max_predict_samples=1)
    (step,) = run_experiment(parse_settings(flags))["steps"]
    log = json.loads((tmp_path / "out/logs/step-1.json").read_bytes())
    assert [entry["step"] for entry in log if "eval_micro_f1" in entry] == [3, 6, 9, 12]  # 24 sentences, 8 a batch.
    assert step["kept_update"] in (3, 6, 9, 12)
