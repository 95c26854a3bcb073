"""`min_score` and `max_forgetting` with a value for each type."""

import json

import pytest

from incremental_ner import IncrementalNER, IncrementalNERError, StepRefusedError
from tests.tiny import QUICK, labelled


def test_a_least_score_holds_for_its_type_alone(classifier, run):
    ner = IncrementalNER.from_pretrained(classifier)
    assert [entity.text for entity in ner.predict("Ida in Oslo", min_score={"city": 1})] == ["Ida"]
    out = run("predict", classifier, "--text", "Ida in Oslo", "--min-score", "person = 1, city=0.1")[1]
    assert [entity["text"] for entity in json.loads(out)["entities"]] == ["Oslo"]


@pytest.mark.parametrize(("value", "message"), [("town=0.5", "names 'town'"), ("city=2", "0 to 1"), ("city", "PER=")])
@pytest.mark.parametrize("flag", ["--min-score", "--max-forgetting"])
def test_a_value_that_cannot_work_is_refused(classifier, run, flag, value, message, tmp_path):
    (data := tmp_path / "a.jsonl").write_text(
        json.dumps(labelled("drug")[0].to_dict() | {"entities": [[0, 2, "drug"]]})
    )
    words = (
        ["evaluate", classifier, data] if flag == "--min-score" else ["learn", tmp_path, data, "--backbone", classifier]
    )
    code, _, err = run(*words, flag, value)
    assert code == 2 and message in err


def test_a_gate_covers_only_the_types_that_it_names(classifier):
    ner, check = IncrementalNER.from_backbone(classifier), [f"{'we ' * n}saw Ida" for n in range(40)]
    for gate in (0.1, {"city": 0.1}):
        with pytest.raises(StepRefusedError, match="city has no evidence"):
            ner.learn(labelled("drug"), check=check, max_forgetting=gate, **QUICK)
    assert ner.learn(labelled("drug"), check=check, max_forgetting={"person": 0.1}, **QUICK)["check"]["refused"] == []
    with pytest.raises(IncrementalNERError, match="names 'town'"):
        ner.learn(labelled("city"), max_forgetting={"town": 0.1})
