import datasets
import pytest

from incremental_ner import ConllStepsBuilder, DatasetDictStepsBuilder, IncrementalNERError, documents_from_dataset
from incremental_ner.experiment.protocols.corpus import Corpus, demo_corpus
from incremental_ner.experiment.protocols.presets import PRESETS, preset_named
from incremental_ner.experiment.protocols.slices import greedy_slices
from incremental_ner.experiment.protocols.splits import make_steps
from incremental_ner.experiment.protocols.tasks import Protocol
from incremental_ner.text.tags import tagged_document
from tests.tiny import toy_documents, write_conll

CORPUS = Corpus(toy_documents(91, 1), toy_documents(30, 2), toy_documents(40, 3))
PROTOCOLS = ["fg-1-pg-1", "fg-2-pg-1", "split-all", "split-filter", "filter-all", "filter-filter"]


def numbers(documents):
    return [int(document.id) for document in documents]


def having(documents, labels):
    return [int(d.id) for d in documents if any(e.label in labels for e in d.entities)]


def sentences(*tags):
    return [tagged_document(["w"] * len(row.split()), row.split(), id=str(n)) for n, row in enumerate(tags)]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_step_holds_all_of_its_own_gold_labels_and_none_of_another_steps(protocol):
    seen = set()
    for step in make_steps(CORPUS, protocol, train_fraction=0.5):
        seen |= set(step.labels)
        parts = [
            (step.train, CORPUS.train, step.labels),
            (step.dev, CORPUS.dev, step.labels),
            (step.test, CORPUS.test, seen),
        ]
        for documents, originals, labels in parts:
            assert {entity.label for document in documents for entity in document.entities} == set(labels)
            for document in documents:
                assert document.annotated_labels == set(labels)
                assert list(document.entities) == [e for e in originals[int(document.id)].entities if e.label in labels]
    assert seen == {"city", "drug", "person"}


def test_greedy_slices_by_hand():
    # a has 4 entities and b 5, so a is the rarer. Each quota is 7 // 2, and the last sentence is left over.
    documents = sentences("B-a B-b", "B-b", "B-a", "B-b B-a", "B-a B-b", "O", "B-b")
    assert greedy_slices(documents, [("a",), ("b",)], seed=0) == [[0, 2, 3], [1, 4, 5]]


def test_greedy_quotas_follow_the_number_of_types():
    first, second = make_steps(CORPUS, "fg-2-pg-1")
    assert (first.labels, len(first.train), second.labels, len(second.train)) == (("city", "drug"), 60, ("person",), 30)
    assert not set(numbers(first.train)) & set(numbers(second.train))
    assert (len(second.dev), len(second.test)) == (30, 40)


def test_split_parts_are_equal_and_stay_with_their_types():
    forward, backward = (make_steps(CORPUS, "split-all", order=o) for o in ("city,drug,person", "Person, drug, city"))
    assert [numbers(step.train) for step in forward] == [numbers(step.train) for step in reversed(backward)]
    assert [(len(step.train), len(step.dev)) for step in forward] == [(30, 10)] * 3
    assert len({number for step in forward for number in numbers(step.train)}) == 90
    assert numbers(make_steps(CORPUS, "split-all", seed=1)[0].train) != numbers(forward[0].train)


def test_filter_takes_the_sentences_that_have_the_types():
    second = make_steps(CORPUS, "filter-filter")[1]
    assert numbers(second.train) == having(CORPUS.train, {"drug"})
    assert numbers(second.test) == having(CORPUS.test, {"city", "drug"})


def test_a_smaller_fraction_lies_inside_a_larger_one():
    tenth, half, whole = (
        set(numbers(make_steps(CORPUS, "fg-1-pg-1", train_fraction=f)[1].train)) for f in (0.1, 0.5, 1)
    )
    assert (len(tenth), len(half), len(whole)) == (3, 15, 30)
    assert tenth < half < whole


def test_joint_is_each_papers_own_bound():
    for protocol, size in (("fg-1-pg-1", 30), ("split-all", 60)):
        second = make_steps(CORPUS, protocol, joint=True)[1]
        assert len(second.train) == size
        assert {entity.label for document in second.train for entity in document.entities} == {"city", "drug"}


def test_published_slices_stay_with_their_types(tmp_path):
    path = tmp_path / "slices.json"
    path.write_text("[[5, 0], [1], [2, 3]]")
    steps = make_steps(CORPUS, "fg-1-pg-1", slices=path, order="person,city,drug")
    assert [numbers(step.train) for step in steps] == [[2, 3], [0, 5], [1]]
    with pytest.raises(IncrementalNERError, match="3 slices, but the protocol has 2 steps"):
        make_steps(CORPUS, "fg-2-pg-1", slices=path)
    path.write_text("[[91], [1], [2]]")
    with pytest.raises(IncrementalNERError, match="sentence 91"):
        make_steps(CORPUS, "fg-1-pg-1", slices=path)


@pytest.mark.parametrize(
    ("protocol", "keywords", "message"),
    [
        ("fg-0-pg-1", {}, "no protocol"),
        ("fg-4-pg-1", {}, "only 3"),
        ("split-all", {"order": "city,town"}, "'town'"),
        ("split-all", {"order": "city,city"}, "once"),
        ("split-all", {"order": 2}, "no order 2"),
        ("split-all", {"train_fraction": 10}, "fraction"),
        ("split-all", {"preset": PRESETS["i2b2"]}, "right corpus"),
    ],
)
def test_bad_settings_are_named(protocol, keywords, message):
    with pytest.raises(IncrementalNERError, match=message):
        make_steps(CORPUS, protocol, **keywords)


def test_presets_hold_the_papers_tables():
    assert [len(preset.types) for preset in PRESETS.values()] == [4, 18, 66, 16]
    onto, few = preset_named("OntoNotes"), preset_named("Few-NERD")
    assert [len(task) for task in Protocol.parse("fg-8-pg-2").tasks(onto)] == [8, 2, 2, 2, 2, 2]
    assert sum(Protocol.parse("split-all").tasks(onto, 3), ()) == ("GPE", "CARDINAL", "ORG", "NORP", "DATE", "PERSON")
    assert [len(task) for task in Protocol.parse("split-all").tasks(few)] == [7, 8, 10, 12, 9, 8, 6, 6]
    for preset in (onto, few):
        for number in range(1, len(preset.orders) + 1):
            assert set(sum(Protocol.parse("split-all").tasks(preset, number), ())) == set(preset.thresholds)
    assert (onto.thresholds["PERSON"], few.thresholds["building-hotel"]) == (0.84, 0.45)


def test_the_conll_preset_reads_the_usual_short_names():
    documents = sentences("I-PER", "I-ORG", "I-MISC", "I-LOC")
    steps = make_steps(Corpus(documents, documents, documents), "fg-1-pg-1", preset=PRESETS["conll2003"])
    assert [(step.labels, numbers(step.train)) for step in steps] == [
        (("location",), [3]),
        (("misc",), [2]),
        (("organisation",), [1]),
        (("person",), [0]),
    ]


def build(builder):
    builder.download_and_prepare()
    return builder.as_dataset()


def test_the_conll_builder_notices_an_edited_file(tmp_path):
    folder = tmp_path / "corpus"
    folder.mkdir()
    for name, documents in (("eng.train", CORPUS.train), ("eng.testa", CORPUS.dev), ("eng.testb", CORPUS.test)):
        write_conll(folder / name, documents)
    splits = build(ConllStepsBuilder(folder, protocol="fg-2-pg-1", cache_dir=tmp_path))
    assert list(splits) == ["train_1", "dev_1", "test_1", "train_2", "dev_2", "test_2"]
    assert documents_from_dataset(splits["train_2"]) == make_steps(CORPUS, "fg-2-pg-1")[1].train
    write_conll(folder / "eng.testb", CORPUS.test[:7])
    assert len(build(ConllStepsBuilder(folder, protocol="fg-2-pg-1", cache_dir=tmp_path))["test_1"]) == 7


def test_the_dataset_dict_builder_leaves_an_empty_split_out(tmp_path):
    both = datasets.Dataset.from_dict({"tokens": [["to", "Oslo"], ["Ida"]], "ner_tags": [[0, 1], [2]]})
    source = datasets.DatasetDict(train=both, validation=both.select([0]), test=both)
    builder = DatasetDictStepsBuilder(
        source, tag_names=["O", "B-city", "B-person"], protocol="filter-all", cache_dir=tmp_path
    )
    splits = build(builder)
    assert builder.step_labels == [("city",), ("person",)]
    assert list(splits) == ["train_1", "dev_1", "test_1", "train_2", "test_2"]
    assert splits["train_1"][0]["entities"] == [
        {"start": 3, "end": 7, "label": "city", "text": "Oslo", "fragments": []}
    ]


def test_the_demos_test_names_are_not_in_its_training_data():
    corpus = demo_corpus()
    train, test = ({e.text for d in part for e in d.entities} for part in (corpus.train, corpus.test))
    assert len(test) > 30
    assert not train & test
