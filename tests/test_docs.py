"""The docs' snippets and the examples run, with tiny backbones in place of the real ones."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from peft import AutoPeftModelForSeq2SeqLM

from tests.storage.stand_in_hub import TOKEN

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"```(python|sh)\n(.*?)```", re.DOTALL)
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
}


@pytest.mark.parametrize("page", sorted(name for name, text in PAGES.items() if SNIPPET.search(text)))
def test_snippets_run(page, bart, t5, classifier, run, hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    text, names = PAGES[page].replace("facebook/bart-base", bart.as_posix()), {}
    text = text.replace("dslim/bert-base-NER", classifier.as_posix())
    for language, code in SNIPPET.findall(text.replace("google-t5/t5-base", t5.as_posix())):
        if language == "python":
            exec(compile(code.replace("epochs=5", "epochs=0.2"), page, "exec"), names)
            continue
        for program, *words in map(shlex.split, code.replace("\\\n", "").splitlines()):
            status, _, err = run(*words, *["--epochs", "0.2"] * (words[0] == "learn"))
            assert (program, status) == ("incremental-ner", 0), err


def test_links_lead_to_files_and_headings():
    for page, text in PAGES.items():
        for target, _, heading in (link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", text)):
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
