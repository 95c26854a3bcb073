"""The docs' snippets run, with tiny backbones in place of the real ones."""

import json
import re
from pathlib import Path

import pytest

from tests.tiny import labelled, write_conll

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_snippets_run(page, bart, t5, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_conll(tmp_path / "people.conll", labelled("person"))
    for name in ("drugs.jsonl", "test.jsonl"):
        Path(name).write_text("\n".join(json.dumps(document.to_dict()) for document in labelled("drug")))
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert snippets
    code = (
        "\n".join(snippets).replace("facebook/bart-base", bart.as_posix()).replace("google-t5/t5-base", t5.as_posix())
    )
    exec(compile(code, page, "exec"), {})
