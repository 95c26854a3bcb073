"""The check and the gate, through the command."""

import json

import pytest

from incremental_ner import Document, Entity, IncrementalNER, StepRefusedError, read_history
from tests.tiny import NAMES, QUICK, labelled, toy_documents, write_jsonl

NEWS = toy_documents(120, seed=7)


def people_as(label):
    """A step that takes every mention of an old type."""
    documents = toy_documents(100)
    return [
        Document(d.text, [Entity(e.start, e.end, label) for e in d.entities if e.label == "person"]) for d in documents
    ]


@pytest.fixture
def learn(classifier, run, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "incremental_ner.methods.registry.TaggerMethod.training_defaults",
        lambda *_: {"learning_rate": 1e-2, "distillation": True},
    )
    (tmp_path / "news.txt").write_text("\n".join(f"{document.text} ." for document in NEWS))

    def command(documents, *flags):
        data = write_jsonl(tmp_path / "data.jsonl", documents)
        return run(
            "learn", tmp_path / "model", data, "--backbone", classifier, "--method", "tagger", "--epochs", 6, *flags
        )

    return command


def test_a_harmless_step_passes_and_shows_true_f1(learn, tmp_path):
    dev = write_jsonl(tmp_path / "dev.jsonl", labelled("city", 20, seed=3))
    flags = ["--check", tmp_path / "news.txt", "--max-forgetting", 0.02, "--dev", dev]
    drugs = [Document(f"{d.text} .", d.entities) for d in labelled("drug", 600)]  # An unseen stop could get any tag.
    code, out, err = learn(drugs, *flags, "--json")
    assert "fallen" not in err
    result = json.loads(out)
    assert (code, result["retention"], result["scores"]["micro_f1"]) == (0, {"person": 1.0, "city": 1.0}, 1.0)
    words = " ".join({document.text for document in NEWS}).split()
    assert result["check"]["old"]["city"]["mentions"] == sum(word in NAMES["city"] for word in words)
    assert result["check"]["firings"] == {"drug": sum(word in NAMES["drug"] for word in words)}
    assert [(label, f1["before"], f1["after"]) for label, f1 in result["check"]["true_f1"].items()] == [("city", 1, 1)]
    assert "F1 before" in learn(drugs, *flags)[1]


def test_without_a_gate_a_fallen_type_is_named_and_the_step_kept(learn, tmp_path):
    code, _, err = learn(people_as("star"), "--check", tmp_path / "news.txt", "--json")
    mentions = sum(word in NAMES["person"] for text in {d.text for d in NEWS} for word in text.split())
    assert f"fallen below 90%: person agrees at 0.0% (it lost {mentions} of its {mentions} mentions" in err
    assert "city agrees" not in err and "--rehearse" in err
    assert code == 0 and read_history(tmp_path / "model")["labels"] == ["person", "city", "star"]


def test_a_fall_on_too_few_mentions_is_given_in_counts_alone(learn, tmp_path):
    (tmp_path / "few.txt").write_text("".join(f"{d.text}\n" for d in NEWS[:20]))
    _, _, err = learn(people_as("star"), "--check", tmp_path / "few.txt", "--json")
    mentions = sum(word in NAMES["person"] for text in {d.text for d in NEWS[:20]} for word in text.split())
    assert f"fallen below 90%: person lost {mentions} of its {mentions} mentions" in err and "`rollback`" in err


@pytest.mark.parametrize("way", ["again", "rollback"])
def test_a_refused_step_can_be_examined_and_accepted_without_training(learn, run, way, tmp_path, monkeypatch):
    model, documents = tmp_path / "model", people_as("<b>star\x1b[2J")
    code, out, err = learn(documents, "--check", tmp_path / "news.txt", "--max-forgetting", 0.1)
    assert code == 3 and "person agrees at 0.0%, under 90.0%" in err and "city agrees" not in err
    assert "<b>star\\x1b[2J" in out and "Before:" in out and "\x1b" not in out + err
    history = read_history(model)
    (aside,) = history["set_aside"]
    assert history["labels"] == ["person", "city"] and aside["check"]["refused"] == ["person"]
    assert aside["check"]["old"]["person"]["taken_by"] == {
        "<b>star\x1b[2J": aside["check"]["old"]["person"]["mentions"]
    }
    place = model / "set-aside" / aside["id"]
    assert "Oslo" not in (place / "incremental_ner.json").read_text()
    assert run("report", place, "--check", tmp_path / "news.txt", "--output", tmp_path / "page.html")[0] == 0
    page = (tmp_path / "page.html").read_text()
    assert "The gate refused step 2: person agrees" in page and "star\\x1b[2J" in page and "\x1b" not in page
    assert f"The gate refused {aside['id']}: person agrees" in run("history", model)[1]

    monkeypatch.setattr("incremental_ner.learning.run.train_step", None)
    assert learn(documents, "--check", tmp_path / "news.txt", "--max-forgetting", 0.5)[0] == 3
    assert (learn(documents) if way == "again" else run("rollback", model, aside["id"]))[0] == 0
    history = read_history(model)
    assert (history["steps"][1]["id"], history["set_aside"], place.exists()) == (aside["id"], [], False)
    assert IncrementalNER.from_pretrained(model).predict("we saw Ida")[0].label.startswith("<b>star")


def test_no_evidence_is_refused_and_is_said_before_training(learn):
    code, out, err = learn(labelled("drug", 100), "--max-forgetting", 1)
    assert code == 3 and "were not checked" in out and "person has no evidence" in err
    assert err.index("The gate will refuse") < err.index("Learning")
    assert "higher" not in err and "repeat this and give --check" in err


def test_a_finished_step_meets_a_later_check_and_gate(learn, tmp_path, monkeypatch):
    documents, check = people_as("star"), ["--check", tmp_path / "news.txt"]
    assert json.loads(learn(documents, "--json")[1])["retention"] == {"person": None, "city": None}
    history = read_history(tmp_path / "model")
    monkeypatch.setattr("incremental_ner.learning.run.train_step", None)
    code, out, _ = learn(documents, *check, "--json")
    assert (code, json.loads(out)["retention"]["person"]) == (0, 0.0)
    code, _, err = learn(documents, *check, "--max-forgetting", 0.1)
    assert code == 3 and "person agrees at 0.0%" in err and "roll back to step 1" in err
    assert learn(documents, *check, "--max-forgetting", 1)[0] == 0
    assert read_history(tmp_path / "model") == history


@pytest.mark.parametrize(("count", "warning"), [(100, "no drug even in its own"), (600, "no entity of drug was found")])
def test_a_type_that_was_not_learned_gets_a_warning(learn, caplog, count, warning):
    assert warning in learn(labelled("drug", count), "--epochs", 0.01)[2] + caplog.text


def test_in_python_a_refusal_leaves_the_model_as_it_was(classifier, monkeypatch):
    ner, texts = IncrementalNER.from_backbone(classifier, method="tagger"), [f"{document.text} ." for document in NEWS]
    with pytest.raises(StepRefusedError) as refusal:
        ner.learn(people_as("star"), check=texts, max_forgetting=0.1, **QUICK)
    assert ner.labels == ("person", "city") and refusal.value.result["retention"]["person"] < 0.9
    monkeypatch.setattr("incremental_ner.learning.run.train_step", None)
    assert ner.learn(people_as("star"), **QUICK)["id"] == refusal.value.result["id"]


@pytest.mark.parametrize(
    ("flags", "message"), [(["--max-forgetting", 5], "from 0 to 1"), (["--rehearse", "gone.txt"], "gone.txt")]
)
def test_bad_flags_are_refused_before_anything_is_written(learn, flags, message, tmp_path):
    code, _, err = learn(labelled("drug"), *flags)
    assert code == 2 and message in err and not (tmp_path / "model").exists()
