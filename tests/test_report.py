import json
from html.parser import HTMLParser
from pathlib import Path

import pytest

from incremental_ner import Document, Entity, IncrementalNER, write_report
from tests.tiny import QUICK, labelled, toy_documents, write_jsonl

RESULTS = Path(__file__).parents[1] / "benchmarks/results/conll2003-fg1-pg1/detector/seed-1/results.json"
HOSTILE = '"><script>alert(1)</script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.rows, self.in_cell = set(), set(), [], False
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell = self.in_cell and tag not in ("td", "th")

    def handle_data(self, data):
        if self.in_cell:
            self.rows[-1][-1] += data


def two_steps(path, method, baseline, *, city, person, micro):
    """A recorded run, with other scores: `city` after each step, and `person` after the second."""
    results = json.loads(RESULTS.read_text())
    results["settings"].update(method=method, baseline=baseline, model_name_or_path="facebook/bart-base")
    results["steps"] = [
        {"labels": ["city"], "micro_f1": micro[0], "per_label": {"city": {"f1": city[0]}}},
        {"labels": ["person"], "micro_f1": micro[1], "per_label": {"city": {"f1": city[1]}, "person": {"f1": person}}},
    ]
    for scores in (scores for step in results["steps"] for scores in step["per_label"].values()):
        scores["support"] = 40
    path.write_text(json.dumps(results))
    return path


def test_results_stand_beside_their_baselines(run, tmp_path):
    ours = two_steps(tmp_path / "a.json", "pointer", None, city=(0.8, 0.75), person=0.65, micro=(0.8, 0.7))
    naive = two_steps(tmp_path / "b.json", "pointer", "naive", city=(0.8, 0.0), person=0.6, micro=(0.8, 0.4))
    assert run("report", ours, naive, "--output", tmp_path / "page.html")[0] == 0
    rows = Page(tmp_path / "page.html").rows
    assert rows[1] == ["pointer (a)", "bart-base", "80.0", "70.0", "75.0", "5.0"]
    assert rows[2] == ["pointer, naive baseline (b)", "bart-base", "80.0", "40.0", "60.0", "80.0"]
    assert ["person", "", "65.0of 40"] in rows


def test_a_model_is_scored_and_compared_and_users_text_stays_text(classifier, tmp_path):
    documents = [Document(d.text, [Entity(e.start, e.end, HOSTILE) for e in d.entities]) for d in labelled("drug", 100)]
    IncrementalNER.from_backbone(classifier).learn(documents, save_to=tmp_path / "model", **QUICK)
    texts = ["we saw Ida", "Ida took aspirin <img src=x onerror=alert(1)>"]
    write_report(tmp_path / "model", tmp_path / "page.html", check=texts, test=toy_documents(30, seed=9))
    page = Page(tmp_path / "page.html")
    assert not page.tags & {"script", "img", "link"} and not page.attributes & {"src", "href", "onerror"}
    people = sum(entity.label == "person" for document in toy_documents(30, seed=9) for entity in document.entities)
    assert people < 30 and ["person", *[f"too few to tellof {people}"] * 2] in page.rows
    assert "Not scored, because the model does not know them: drug." in (tmp_path / "page.html").read_text()
    before, after = (row[1] for row in page.rows if row[0] in ("Step 1", "Step 2"))
    assert before.startswith("Idaperson took aspirin <") and after.startswith(f"Idaperson took aspirin{HOSTILE} <")
    assert "<script>" not in (tmp_path / "model" / "README.md").read_text()


def test_a_model_alone_shows_what_it_recorded(learned, run, tmp_path):
    assert run("report", learned[1], "--output", tmp_path / "page.html")[0] == 0
    rows, result = Page(tmp_path / "page.html").rows, learned[2]
    city, person = result["scores"]["per_label"]["city"], result["check"]["old"]["person"]
    assert ["city", "", f"{100 * city['f1']:.1f}of {city['support']}"] in rows
    assert ["person", "", f"{100 * person['agreement']:.1f}of {person['mentions']}"] in rows


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["other.json"], "is not the results.json"),
        (["gone.json"], "gone.json cannot be read"),
        (["model", "--steps", "1,2"], "needs --check FILE"),
        (["model", "--check", "news.jsonl", "--steps", "1,3"], "ends at step 2"),
        (["model", "--check", "news.jsonl", "--steps", "last"], "as in 1,3"),
        ([RESULTS, "--check", "news.jsonl"], "no model beside"),
    ],
)
def test_what_cannot_be_reported_is_named(model, run, words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("other.json").write_text(json.dumps({"steps": 3}))
    write_jsonl(Path("news.jsonl"), toy_documents(3))
    code, _, err = run("report", *words, "--output", "page.html")
    assert code == 2 and message in err and not Path("page.html").exists()
