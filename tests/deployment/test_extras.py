import configparser
import re
from pathlib import Path

import pytest

from incremental_ner.core import extras


def test_the_plain_install_asks_for_no_extras_library():
    setup = configparser.ConfigParser()
    setup.read(Path(__file__).parents[2] / "setup.cfg")
    plain, *others = (
        set(re.findall(r"^[\w-]+", text, re.MULTILINE))
        for text in (setup["options"]["install_requires"], *setup["options.extras_require"].values())
    )
    assert {"onnxruntime", "fastapi", "spacy"} < set().union(*others) and not any(plain & own for own in others)


@pytest.mark.parametrize("extra", ["onnx", "serve"])
def test_a_missing_extra_gets_the_command_that_installs_it(extra, drugs, onnx, run, tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    commands = {
        "onnx": [["export", drugs, tmp_path / "out", "--to", "onnx"], ["predict", onnx, "--text", "Ida"]],
        "serve": [["serve", drugs]],
    }
    for words in commands[extra]:
        code, _, err = run(*words)
        assert code == 2 and f"pip install 'incremental-ner[{extra}]'" in " ".join(err.split())
