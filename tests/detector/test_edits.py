import json
import shutil
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from transformers import AutoModelForTokenClassification, pipeline

from incremental_ner import Entity, IncrementalNER, read_history, rollback, write_report
from incremental_ner.core import ModelError, SettingsError
from incremental_ner.methods.detector.catalogue import CHECKPOINT, EntityType
from incremental_ner.methods.detector.overlaps import Overlaps
from incremental_ner.report.measuring import compare
from incremental_ner.report.runs import read_run
from incremental_ner.storage.folder import discard_earlier_weights
from incremental_ner.storage.history import History
from tests.detector.marking import BRIEF, found, opened, sentences
from tests.storage.stand_in_hub import TOKEN
from tests.tiny import labelled, toy_documents, write_jsonl

TEXT = "Ida took codeine in Oslo with Text"
ALL = [("Ida", "person"), ("codeine", "drug"), ("Oslo", "city"), ("Text", "word")]
TEXTS = [*(document.text for document in toy_documents(10, seed=3)), TEXT, TEXT * 30]


@pytest.fixture(scope="module")
def colleague(classifier, tmp_path_factory):
    """From the same checkpoint, with `word` as step 2."""
    folder = tmp_path_factory.mktemp("colleague")
    opened(classifier).learn(sentences(["[Text|word]", "Ida", "codeine", "Oslo"]), save_to=folder, **BRIEF)
    return folder


def by_type(ner):
    entities = [(n, e) for n, own in enumerate(ner.predict_many(TEXTS, keep_overlaps=True)) for e in own]
    return {label: [(n, e.start, e.end, e.score) for n, e in entities if e.label == label] for label in ner.labels}


MOVES = st.tuples(st.sampled_from(["new", "more", "finer", "rename", "drop", "merge", "rollback"]), st.integers(0, 99))


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(MOVES, min_size=4, max_size=7))
def test_no_step_changes_another_types_entities_or_scores(drugs, colleague, tmp_path_factory, moves):
    folder, names = shutil.copytree(drugs, tmp_path_factory.mktemp("moves") / "model"), (f"T{n}" for n in count())
    ner, theirs = opened(folder), by_type(opened(colleague))["word"]
    after_step = [by_type(opened(folder, step=1)), by_type(ner)]
    for move, number in moves:
        label, name, expected = ner.labels[number % len(ner.labels)], next(names), dict(after_step[-1])
        learning = {"max_steps": 15, "learning_rate": 1e-2, "disable_tqdm": True, "seed": number, "save_to": folder}
        if move == "rollback":
            rollback(folder, step := number % len(after_step) + 1)
            ner, expected, after_step = opened(folder), after_step[step - 1], after_step[: step - 1]
        elif move == "rename":
            ner.rename(label, name, save_to=folder)
            expected[name] = expected.pop(label)
        elif move == "drop" and len(ner.labels) > 1:
            ner.drop(label, save_to=folder)
            del expected[label]
        elif move == "merge" and theirs not in expected.values() and "word" not in expected and len(after_step) < 4:
            ner.merge(colleague, save_to=folder)
            expected["word"] = theirs
        else:
            taught, refines = label if move == "more" else name, {name: label} if move == "finer" else None
            phrases = [f"[Oslo codeine|{taught}]", f"[Ida|{taught}]", f"[Rome|{label if refines else taught}]", name]
            ner.learn(sentences(phrases, 9, seed=len(after_step)), refines=refines, **learning)
            expected[taught] = by_type(ner)[taught]
        assert by_type(ner) == expected
        after_step.append(expected)
    assert by_type(opened(folder)) == after_step[-1] and read_history(folder)["labels"] == list(ner.labels)


def test_each_edit_is_a_step_that_stores_only_what_it_adds(run, drugs, colleague):
    assert run("rename", drugs, "city", "place")[1].endswith("The types are now person, place, drug.\n")
    assert json.loads(run("drop", drugs, "person", "--json")[1])["dropped"] == ["person"]
    assert run("merge", drugs, colleague)[0] == 0  # Neither person nor city comes back.
    assert found(opened(drugs), TEXT) == [("codeine", "drug"), ("Oslo", "place"), ("Text", "word")]
    assert [len([*drugs.glob(f"step-{n}/*.safetensors")]) for n in range(1, 6)] == [0, 1, 0, 0, 1]
    assert all(told in run("history", drugs)[1] for told in ("renamed city to place", "dropped person", "merged word"))
    write_report(drugs, page := drugs.parent / "report.html", check=TEXTS, steps=[2, 5], test=toy_documents(9))
    assert "renamed city to place" in page.read_text()
    last = read_history(drugs)["steps"][-1]["id"]
    run("rollback", drugs, 1)
    assert found(opened(drugs), TEXT) == [ALL[0], ALL[2]]
    assert found(opened(drugs / "set-aside" / last), TEXT)[0] == ("codeine", "drug")


def test_a_renamed_type_is_not_reported_as_forgotten(drugs):
    opened(drugs).rename("drug", "medicine", save_to=drugs)
    comparison = compare(read_run(drugs), [document.text for document in toy_documents(80)], None)
    assert comparison.counts["old"]["medicine"]["agreement"] == 1 and not comparison.changes


def test_every_copy_of_a_model_finds_the_parts_that_it_uses(drugs, colleague, hub, tmp_path):
    (ner := opened(drugs)).merge(colleague, save_to=drugs)
    ner.rename("person", "name", save_to=drugs)
    ner.rename("name", "person", save_to=drugs)
    ner.push_to_hub("me/model", token=TOKEN)
    ner.export(tmp_path / "export")
    discard_earlier_weights(drugs, History.read(drugs))
    assert sorted(path.name for path in drugs.glob("step-*")) == ["step-2", "step-3", "step-5"]
    for model in (opened(drugs), opened(tmp_path / "export"), opened("me/model", revision="step-3", token=TOKEN)):
        assert found(model, TEXT) == ALL
    rows = pipeline("incremental-ner", model=str(drugs))(TEXT, keep_overlaps=True)
    assert [(row["word"], row["entity_group"]) for row in rows] == ALL


def test_types_can_be_merged_from_the_hub(drugs, colleague, hub):
    opened(colleague).push_to_hub("me/words", token=TOKEN)
    assert (ner := opened(drugs)).merge("me/words", token=TOKEN)["labels"] == ["word"]
    assert found(ner, TEXT) == ALL


def test_a_lost_part_is_named(drugs):
    opened(drugs).drop("city", save_to=drugs)
    (part,) = drugs.glob("step-2/*.safetensors")
    part.unlink()
    with pytest.raises(ModelError, match=f"{part.name} is missing"):
        opened(drugs)


@pytest.mark.parametrize("name", ["O", "B-drug", "A,B", "A=B"])
def test_a_type_gets_no_name_that_files_and_flags_could_not_give(drugs, name):
    with pytest.raises(SettingsError, match="cannot be a type's name"):
        opened(drugs).rename("drug", name)


def test_a_checkpoints_type_with_more_examples_takes_no_entity_that_it_only_touches():
    types = {"PER": EntityType(((CHECKPOINT, 0), ("more", 0))), "ORG": EntityType(((CHECKPOINT, 1),))}
    organisation, person = Entity(0, 9, "ORG", score=0.6), Entity(5, 9, "PER", score=0.99)
    assert Overlaps(types).flat([organisation, person]) == [organisation]


def test_a_checkpoint_with_another_head_is_refused(drugs, classifier, tmp_path):
    model = AutoModelForTokenClassification.from_pretrained(other := shutil.copytree(classifier, tmp_path / "other"))
    assert opened(drugs, backbone=other).labels
    model.classifier.bias.data += 1
    model.save_pretrained(other)
    with pytest.raises(ModelError, match="other weights"):
        opened(drugs, backbone=other)


def test_merge_refuses_what_it_cannot_take_as_it_is(drugs, classifier, bert, learned, tmp_path):
    def other(name, start, **options):
        ner = IncrementalNER.from_backbone(start, **options)
        ner.learn(labelled("drug"), max_steps=1, disable_tqdm=True, save_to=tmp_path / name)
        return tmp_path / name

    opened(drugs).save_pretrained(taught := tmp_path / "taught")
    opened(taught).learn(labelled("city"), max_steps=1, disable_tqdm=True, save_to=taught)
    for model, message in [
        (other("encoder", bert), "another encoder"),
        (other("windows", classifier, window_tokens=64), "another --window-tokens"),
        (other("name", classifier), "different types of one name"),
        (taught, "'city' has had examples"),
        (drugs, "nothing to merge"),
        (learned[1], "is a pointer model"),
        (opened(drugs), "Save the other model first"),
    ]:
        with pytest.raises((ModelError, SettingsError), match=message) as refusal:
            opened(drugs).merge(model, save_to=drugs)
        assert "damaged" not in str(refusal.value)
    assert len(read_history(drugs)["steps"]) == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rename town place", "no type 'town'"),
        ("rename drug CITY", "has a type 'city' already"),
        ("drop person city drug", "no type"),
    ],
)
def test_a_wrong_edit_changes_nothing(run, drugs, words, message):
    command, *rest = words.split()
    code, _, err = run(command, drugs, *rest)
    assert code == 2 and message in err and len(read_history(drugs)["steps"]) == 2


def test_other_methods_say_what_needs_a_detector(run, model, colleague, tmp_path):
    data = write_jsonl(tmp_path / "drugs.jsonl", labelled("drug"))
    for command, *rest in [
        ("rename", "city", "town"),
        ("drop", "city"),
        ("merge", colleague),
        ("predict", "--text", "Ida", "--keep-overlaps"),
        ("learn", data, "--refines", "drug=city"),
    ]:
        code, _, err = run(command, model, *rest)
        assert code == 2 and "needs a detector" in err
