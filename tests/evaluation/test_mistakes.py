import json

from hypothesis import given
from hypothesis import strategies as st

from incremental_ner import Document, Entity
from incremental_ner.evaluation.mistakes import confusions, mistakes_in
from incremental_ner.evaluation.scoring import score_documents
from tests.tiny import write_jsonl

TEXT = "aa bb cc dd ee ff gg"
ENTITIES = st.lists(
    st.builds(
        lambda a, n, label: Entity(3 * a, 3 * (a + n) + 2, label),
        st.integers(0, 4),
        st.integers(0, 2),
        st.sampled_from("AB"),
    ),
    max_size=5,
    unique=True,
)


def test_each_kind_is_named_and_counted():
    gold = [Entity(0, 2, "A"), Entity(3, 8, "A"), Entity(9, 11, "A"), Entity(12, 14, "B")]
    found = [Entity(0, 2, "A"), Entity(3, 5, "A"), Entity(9, 11, "B"), Entity(18, 20, "A")]
    compared = [Document(TEXT, gold)], [found], ["A", "B"], {}
    mistakes = list(mistakes_in(*compared))
    assert [mistake.kind for mistake in mistakes] == ["wrong edges", "wrong type", "miss", "false find"]
    table = confusions(mistakes, score_documents(*compared))
    assert table.columns == ["A", "B", "(nothing)", "(wrong edges)"]
    assert table.rows == [("A", [1, 1, 0, 1]), ("B", [0, 0, 1, 0]), ("(nothing)", [1, 0, 0, 0])]


@given(ENTITIES, ENTITIES)
def test_every_entity_that_costs_a_score_is_listed(gold, found):
    mistakes = list(mistakes_in([Document(TEXT, gold, annotated_labels=["A", "B"])], [found], ["A", "B"], {}))
    marked, predicted = {entity.key for entity in gold}, {entity.key for entity in found}
    assert sorted(m.gold.key for m in mistakes if m.gold and not m.again) == sorted(marked - predicted)
    assert {mistake.found.key for mistake in mistakes if mistake.found} == predicted - marked


def test_an_entity_that_is_split_or_joined_has_wrong_edges_in_every_part():
    whole, parts = [Entity(0, 8, "A")], [Entity(0, 2, "A"), Entity(3, 5, "A"), Entity(6, 8, "A")]
    for gold, found in ((whole, parts), (parts, whole)):
        compared = [Document(TEXT, gold)], [found], ["A"], {}
        assert [mistake.kind for mistake in mistakes_in(*compared)] == ["wrong edges"] * 3
        table = confusions(list(mistakes_in(*compared)), score_documents(*compared))
        assert table.rows == [("A", [0, 0, len(gold)]), ("(nothing)", [0, 0, 0])]


def test_the_command_lists_them_as_lines_or_as_a_page_in_which_text_stays_text(classifier, run, tmp_path):
    text = "we " * 60 + "saw Oslo and took aspirin"
    documents = [Document(text, [Entity(len(text) - 7, len(text), "city")], id="<script>")]
    words = ["evaluate", classifier, write_jsonl(tmp_path / "test.jsonl", documents), "--errors"]
    code, out, _ = run(*words, tmp_path / "errors.jsonl")
    assert code == 0 and "too few to tell" in out and "0 of 1" in out and "(wrong edges)" in out
    false, miss = map(json.loads, (tmp_path / "errors.jsonl").read_text().splitlines())
    assert (false["kind"], false["found"]["text"], miss["kind"], miss["found"]) == ("false find", "Oslo", "miss", None)
    assert text[miss["context_start"] :] == miss["context"] and miss["context"].startswith("we ")
    assert run(*words, tmp_path / "errors.html")[0] == 0
    page = (tmp_path / "errors.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and ">Oslo<bdi>city</bdi></mark>" in page
    assert [run(*words, tmp_path / name)[0] for name in ("errors.csv", "test.jsonl")] == [2, 2]
