"""The docs' snippets and the examples run, with tiny backbones in place of the real ones."""

import io
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from peft import AutoPeftModelForSeq2SeqLM, get_peft_model
from transformers import AutoModelForSeq2SeqLM

import incremental_ner
from incremental_ner import IncrementalNER, Method
from tests.storage.stand_in_hub import TOKEN
from tests.tiny import bart_tokenizer, labelled, toy_documents, write_conll

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"```(python|sh)\n(.*?)```", re.DOTALL)
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
}


@pytest.mark.parametrize("page", sorted(name for name, text in PAGES.items() if SNIPPET.search(text)))
def test_snippets_run(page, bart, t5, bert, classifier, run, hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    text, names = PAGES[page].replace("facebook/bart-base", bart.as_posix()), {}
    text = text.replace("PER=0.1,LOC=0.1", "person=1,city=1").replace("--map person=PER,city=LOC", "")
    monkeypatch.setattr(sys, "stdin", io.StringIO("yn" * 100))
    text = text.replace("dslim/bert-base-NER", classifier.as_posix()).replace("google-bert/bert-base-cased", str(bert))
    for language, code in SNIPPET.findall(text.replace("google-t5/t5-base", t5.as_posix())):
        if language == "python":
            exec(compile(code.replace("epochs=5", "epochs=0.2"), page, "exec"), names)
            continue
        for program, *words in map(shlex.split, code.replace("\\\n", "").splitlines()):
            status, _, err = run(*words, *["--epochs", "0.2"] * (words[0] == "learn"))
            assert (program, status) == ("incremental-ner", 0), err


def test_links_lead_to_files_and_headings():
    for page, text in PAGES.items():
        links = re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`\n]+`", "", text))
        for target, _, heading in (link.partition("#") for link in links):
            path = (ROOT / page).parent / target if target else ROOT / page
            assert path.exists(), (page, target)
            if heading:
                titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], page


def test_the_trainer_and_the_config_serve_another_project(t5, tmp_path, monkeypatch):
    data = [ROOT / "examples/data" / name for name in ("people_and_cities.json", "drugs.jsonl")]
    monkeypatch.setattr(sys, "argv", ["", *map(str, [t5, *data, tmp_path, "--epochs", 0.2])])
    assert runpy.run_path(str(ROOT / "examples/own_trainer.py"))["labels"] == ["city", "person", "drug"]
    assert AutoPeftModelForSeq2SeqLM.from_pretrained(tmp_path).active_peft_config.block_lengths == [10, 10]


def test_the_docstrings_examples_run(bart, t5, classifier, model, hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "corpus").mkdir()
    for part in ("train", "dev", "test"):
        write_conll(tmp_path / "corpus" / part, toy_documents(12))
    names = {name: getattr(incremental_ner, name) for name in incremental_ner.__all__}
    calls = [*names.values(), *(getattr(IncrementalNER, name) for name in vars(IncrementalNER) if name[0] != "_")]
    lines = [line for call in [*calls, Method.wrap] for line in re.findall(">>> (.*)", call.__doc__ or "")]
    rows = [{"tokens": ["Ida"], "ner_tags": ["B-person"]}]
    names.update(get_peft_model=get_peft_model, t5=AutoModelForSeq2SeqLM.from_pretrained(t5))
    names.update(dataset=dict.fromkeys(["train", "dev", "test"], rows), tokenizer=bart_tokenizer())
    edits = [line for line in lines if re.match(r"ner\.(rename|drop|merge)", line)]
    others = [line for line in lines if line not in edits]
    for line in sorted(others, key=lambda line: (not re.match(r"\w+ = ", line), "rollback" in line)):
        exec(line.replace("facebook/bart-base", bart.as_posix()).replace("epochs=5", "epochs=0.2"), names)
        names["documents"] = labelled("person", 8)
    assert len(lines) > 20 and names["ner"].labels == ("person", "drug")
    colleague, ner = (IncrementalNER.from_backbone(classifier) for _ in range(2))
    colleague.learn(labelled("drug", 8), epochs=1)
    colleague.rename("drug", "date", save_to="colleague/dates")
    ner.learn(labelled("drug", 8), epochs=1, seed=1)
    ner.rename("city", "MISC")
    exec("\n".join(edits), {"ner": ner})
    assert ner.labels == ("person", "DRUG", "date")
