"""The commands, from a user's files to a model and back."""

import json
import socket
import subprocess
import sys

import pytest

from incremental_ner import Document, Entity, IncrementalNER, read_documents
from incremental_ner.cli import main
from tests.tiny import labelled, toy_documents, write_conll, write_jsonl

HOSTILE = "\x1b[2J[red]<script>\x9b"


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def quotes(record):
    return [entity["text"] for entity in record["entities"]]


def test_two_steps_and_their_history(run, bart, tmp_path):
    write_conll(tmp_path / "all.conll", toy_documents(20))
    first = [
        "learn",
        tmp_path / "m",
        tmp_path / "all.conll",
        "--backbone",
        bart,
        "--labels",
        "person, city",
        "--epochs",
        1,
    ]
    code, out, err = run(*first, "--tuning", "lora", "--json")
    result = json.loads(out)
    assert (code, result["step"], result["labels"], result["retention"]) == (0, 1, ["person", "city"], {})
    assert result["scores"] is None and result["training"]["train_documents"] == 20
    assert "Documents: 20." in err and "does not name them: drug" in err
    drugs = write_jsonl(tmp_path / "drugs.jsonl", labelled("drug", 8))
    code, out, _ = run("learn", tmp_path / "m", drugs, drugs, "--dev", drugs, "--epochs", 1)
    assert code == 0 and "learned drug" in out and "too few to tell" in out

    code, out, err = run(*first, "--json")
    assert (code, json.loads(out)) == (0, result) and "already, as step 1" in err
    steps = json.loads(run("history", tmp_path / "m", "--json")[1])["steps"]
    assert [(step["step"], step["labels"]) for step in steps] == [(1, ["person", "city"]), (2, ["drug"])]
    assert {**steps[0], "examples": [], "found": [], "failed": []} == result and steps[1]["training"][
        "train_documents"
    ] == 16
    assert steps[1]["id"] in run("history", tmp_path / "m")[1]
    assert "made with the tuning lora" in run("learn", tmp_path / "m", drugs, "--tuning", "full")[2]


def test_predict_keeps_every_line_and_every_field(run, learned, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"we saw Ida\r\n\r\nOslo O\r\n")
    found = rows(run("predict", learned[1], tmp_path / "a.txt")[1])
    assert [(row["id"], row["text"]) for row in found] == [("0", "we saw Ida"), ("1", ""), ("2", "Oslo O")]
    assert [quotes(row) for row in found[:2]] == [["Ida"], []]
    (tmp_path / "a.jsonl").write_text('{"id": 7, "body": "we saw Ida in Oslo", "more": {"a": [1]}, "entities": 3}')
    (tmp_path / "a.csv").write_text('Id;Body\n007;"we saw Ida in\nOslo"')
    code, out, _ = run(
        "predict", learned[1], tmp_path / "a.jsonl", "--text-field", "body", "--output", tmp_path / "b.jsonl"
    )
    (record,) = rows((tmp_path / "b.jsonl").read_text())
    assert (code, out, record["id"], record["more"], quotes(record)) == (0, "", 7, {"a": [1]}, ["Ida", "Oslo"])
    assert list(read_documents(tmp_path / "b.jsonl")[0].entities) == learned[0].predict("we saw Ida in Oslo")
    (record,) = rows(run("predict", learned[1], tmp_path / "a.csv", "--text-field", "body", "--step", 1)[1])
    assert (record["Id"], quotes(record)) == ("007", ["Ida"])
    assert quotes(rows(run("predict", learned[1], "--text", "we saw Ida", "--min-score", 1)[1])[0]) == []


def test_predict_reads_standard_input(run, learned, tmp_path, monkeypatch):
    (tmp_path / "a").write_text("we saw Ida\nwe left\n")
    with (tmp_path / "a").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert "among this command's inputs" in run("predict", learned[1], "-", "--output", tmp_path / "a")[2]
        assert [quotes(row) for row in rows(run("predict", learned[1], "-")[1])] == [["Ida"], []]


def test_a_terminal_shows_entities_and_obeys_nothing_in_the_text(learned, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(
        IncrementalNER, "predict_many", lambda *_, **__: [[Entity(0, 8, "person"), Entity(4, 8, "city")]]
    )
    with pytest.raises(SystemExit):
        main(["predict", str(learned[1]), "--text", f"Ida Oslo {HOSTILE}"])
    shown = capsys.readouterr().out.replace("\x1b[1m", "").replace("\x1b[0m", "")
    assert shown == "[Ida [Oslo city] person] \\x1b[2J[red]<script>\\x9b\n"


def test_a_types_name_stays_text_in_tables_and_the_card(run, bart, tmp_path):
    data = write_jsonl(tmp_path / "a.jsonl", [Document("Ida", [Entity(0, 3, f"a|b\n{HOSTILE}")])])
    printed = [run("inspect", data), run("learn", tmp_path / "m", data, "--backbone", bart, "--epochs", 1)]
    for code, out, err in [*printed, run("history", tmp_path / "m")]:
        assert code == 0 and "a|b\\n\\x1b[2J[red]<script>\\x9b" in out and "\x1b[2J" not in err
    assert r"| a\|b\\n\\x1b\[2J\[red\]&lt;script&gt;\\x9b |" in (tmp_path / "m/README.md").read_text()


def test_evaluate_names_what_it_does_not_score(run, learned, tmp_path):
    documents = [
        Document("we saw Ida", [Entity(7, 10, "person")]),
        Document("we took aspirin", [Entity(0, 2, "person"), Entity(8, 15, "drug")]),
    ]
    data = write_jsonl(tmp_path / "a.jsonl", documents)
    scores = json.loads(run("evaluate", learned[1], data, "--json")[1])
    assert scores["per_label"] == {
        "person": {"precision": 1, "recall": 0.5, "f1": pytest.approx(2 / 3), "support": 2, "predicted": 1}
    }
    out = run("evaluate", learned[1], data)[1]
    assert " ".join(out.splitlines()[3].split()) == "person 1 of 1 1 of 2 too few to tell 2"
    assert "not annotated for them: city" in out and "does not know them: drug" in out


def test_inspect_and_convert(run, tmp_path):
    entities = [Entity(0, 11, "team"), Entity(0, 4, "city"), Entity(12, 14, "verb")]
    data = write_jsonl(tmp_path / "a.jsonl", [Document("Oslo United won", entities)])
    facts = json.loads(run("inspect", data, "--json")[1])
    expected = {"format": "jsonl", "documents": 1, "entities": 3, "labels": {"city": 1, "team": 1, "verb": 1}}
    assert facts.items() >= {**expected, "skipped": {}, "nested": 1, "inside_a_word": 1}.items()
    assert "cannot hold nested or overlapping entities (1 here)" in run("convert", data, tmp_path / "b.conll")[2]
    (tmp_path / "c.conll").write_text("U.S.\tB-place\nOslo-based\tO\n\n")
    assert run("convert", tmp_path / "c.conll", tmp_path / "d.conll")[0] == 0
    assert (tmp_path / "d.conll").read_text() == (tmp_path / "c.conll").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("learn new good.jsonl", "add --backbone"),
        ("learn new good.jsonl bad.jsonl --backbone x", "bad.jsonl, line 2"),
        ("learn model good.jsonl --dev bad.jsonl", "bad.jsonl, line 2"),
        ("learn model good.jsonl --labels Drug", "'Drug', but the data's types are ['drug']"),
        ("learn model good.jsonl --method prefix", "made with the method pointer"),
        ("learn model/step-1 good.jsonl --backbone x", "belongs to something else"),
        ("learn good.jsonl good.jsonl --backbone x", "good.jsonl cannot be written"),
        ("predict model bad.jsonl", "bad.jsonl, line 2"),
        ("predict model good.jsonl --text a", "both a FILE and --text"),
        ("predict model good.jsonl --step 3", "no step 3"),
        ("predict model good.jsonl --min-score 50", "from 0 to 1"),
        ("predict model good.jsonl --output link.jsonl", "among this command's inputs"),
        ("predict model good.jsonl --output model/incremental_ner.json", "among this command's inputs"),
        ("predict model good.jsonl --output a.csv", "writes JSON Lines"),
        ("inspect -", "--format"),
        ("predict nothing good.jsonl", "nothing does not exist"),
        ("evaluate model good.jsonl", "Nothing can be scored"),
        ("convert good.jsonl ./good.jsonl", "among this command's inputs"),
        ("convert . bad.jsonl", "among this command's inputs"),
        ("convert good.jsonl a.xlsx", ".jsonl or .conll"),
        ("inspect good.jsonl --format xml", "no format called 'xml'"),
        ("inspect good.jsonl --encoding klingon", "unknown encoding"),
        ("rollback model 3", "no step '3'"),
    ],
)
def test_bad_input_is_refused_before_a_model_is_loaded(run, model, monkeypatch, command, message):
    monkeypatch.chdir(model.parent)
    monkeypatch.setattr(IncrementalNER, "__init__", lambda *_, **__: pytest.fail("A model was loaded."))
    good = write_jsonl(model.parent / "good.jsonl", labelled("drug", 8))
    (model.parent / "link.jsonl").symlink_to(good)
    (model.parent / "bad.jsonl").write_text('{"text": "Ida", "entities": []}\n{"text"')
    before = good.read_bytes()
    code, out, err = run(*command.split())
    assert (code, out, good.read_bytes()) == (2, "", before)
    assert message in err and not (model.parent / "new").exists()


def test_two_processes_share_a_file_and_write_it_in_order(run, learned, tmp_path):
    texts = [document.text for document in toy_documents(2100, seed=8)]
    (tmp_path / "a.txt").write_text("\n".join(texts))
    (tmp_path / "counted.py").write_text(
        "import os, sys\n"
        "from incremental_ner import IncrementalNER as N, cli\n"
        "predict = N.predict_many\n"
        "N.predict_many = lambda self, texts, **k: os.write(2, b'<%d>' % len(texts)) and predict(self, texts, **k)\n"
        "cli.run()\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"--multi_gpu --num_processes 2 --num_machines 1 --main_process_ip 127.0.0.1 --main_process_port {port}"
    command = [tmp_path / "counted.py", "predict", learned[1], tmp_path / "a.txt", "--output", tmp_path / "b.jsonl"]
    done = subprocess.run(
        [sys.executable, "-m", "accelerate.commands.launch", *launch.split(), *command, "--device", "cpu"],
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    assert (done.stderr.count("<1024>"), done.stderr.count("<26>")) == (2, 2)
    together, alone = rows((tmp_path / "b.jsonl").read_text()), rows(run("predict", learned[1], tmp_path / "a.txt")[1])
    assert [row["text"] for row in together] == texts
    assert list(map(quotes, together)) == list(map(quotes, alone))


@pytest.mark.parametrize(
    ("name", "contents", "flags", "kept"),
    [
        ("a.csv", "id,text,note,note,\n1,we saw Ida,x,y,z", "", {"note": "x", "note_4": "y", "column_5": "z"}),
        ("a.csv", 'text,note\n"  we\r\nsaw Ida", 007', "", {"text": "  we\r\nsaw Ida", "note": " 007"}),
        ("a.csv", "text,entities\nwe saw Ida,mine", "", {"input_entities": "mine"}),
        ("a.csv", "body,kind\nwe saw Ida,text", "--text-field body", {"body": "we saw Ida", "kind": "text"}),
        ("a.jsonl", '{"text": "no", "b": "we saw Ida"}', "--text-field b", {"text": "no", "text_field": "b"}),
        ("a.jsonl", '{"toks": ["we", "saw", "Ida"]}', "--text-field toks", {"text": "we saw Ida"}),
    ],
)
def test_predict_keeps_every_cell_as_it_was_typed(run, learned, tmp_path, name, contents, flags, kept):
    (tmp_path / name).write_bytes(contents.encode())
    (record,) = rows(run("predict", learned[1], tmp_path / name, *flags.split())[1])
    (entity,) = record["entities"]
    assert record.items() >= kept.items()
    assert record[record.get("text_field", "text")][entity["start"] : entity["end"]] == "Ida"


def test_a_cell_that_says_text_is_no_header(run, learned, tmp_path):
    (tmp_path / "a.csv").write_text("id,message,kind\n1,we left,email\n2,we saw,text\n3,we took,email\n")
    code, _, err = run("predict", learned[1], tmp_path / "a.csv")
    assert code == 2 and "--text-field" in err and "'message'" in err
    assert len(rows(run("predict", learned[1], tmp_path / "a.csv", "--text-field", "message")[1])) == 3


@pytest.mark.parametrize("field", ["label", "entities"])
def test_a_persons_labels_outlive_predictions_and_are_what_is_read(run, learned, tmp_path, field):
    marked = [{"text": "we saw Ida", field: []}, {"text": "we saw Ida", field: [[0, 2, "person"]]}]
    (tmp_path / "0.jsonl").write_text("\n".join(map(json.dumps, marked)))
    for number in range(2):
        run("predict", learned[1], tmp_path / f"{number}.jsonl", "--output", output := tmp_path / f"{number + 1}.jsonl")
        assert [quotes(row) for row in rows(output.read_text())] == [["Ida"], ["Ida"]]
        assert [[entity.text for entity in d.entities] for d in read_documents(output)] == [[], ["we"]]


def test_predictions_that_are_predicted_again_do_not_pass_for_a_persons(run, learned, tmp_path):
    (tmp_path / "a.txt").write_text("we left\nwe saw Ida")
    run("predict", learned[1], tmp_path / "a.txt", "--output", tmp_path / "b.jsonl")
    assert run("predict", learned[1], tmp_path / "b.jsonl")[1] == (tmp_path / "b.jsonl").read_text()
