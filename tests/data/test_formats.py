import json
import re

import datasets
import pytest

from incremental_ner import Entity, IncrementalNERError, documents_from_dataset, read_documents

WORDS = ["Ida", "Marie", "Berg", "saw", "Oslo", "#", "#tag"]
CLEAN = "Ida\tB-person\nBerg\tI-person\nleft\tO\n\n#\tO\nOslo\tB-city\n"


def read(tmp_path, text, name="data.txt", encoding="utf-8", **keywords):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return read_documents(tmp_path / name, **keywords)


def quotes(documents):
    return [(d.text, [(e.text, e.label) for e in d.entities]) for d in documents]


@pytest.mark.parametrize(
    "tags",
    [
        "B-creative-work I-creative-work I-creative-work O B-building-other O O",
        "I-creative-work I-creative-work I-creative-work O I-building-other O O",
        "B-creative-work I-creative-work E-creative-work O S-building-other O O",
        "B-creative-work I-creative-work L-creative-work O U-building-other O O",
        "B-creative-work M-creative-work E-creative-work O S-building-other O O",
        "b_creative-work i_creative-work i_creative-work o b_building-other o o",
        "creative-work creative-work creative-work O building-other O O",
    ],
)
def test_every_tag_scheme_gives_the_same_entities(tmp_path, tags):
    (document,) = read(tmp_path, "\n".join(f"{word} {tag}" for word, tag in zip(WORDS, tags.split(), strict=True)))
    assert document.text == "Ida Marie Berg saw Oslo # #tag"
    assert document.entities == (
        Entity(0, 14, "creative-work", "Ida Marie Berg"),
        Entity(19, 23, "building-other", "Oslo"),
    )


@pytest.mark.parametrize("tags", ["B-x B-x", "I-x B-x", "S-x S-x", "E-x I-x"])
def test_neighbouring_entities_stay_apart(tmp_path, tags):
    text = "a {}\nb {}".format(*tags.split())
    assert quotes(read(tmp_path, text)) == [("a b", [("a", "x"), ("b", "x")])]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\t", " "),
        CLEAN.replace("\t", "   "),
        CLEAN.replace("\t", " ", 1),
        CLEAN.replace("\t", " NN I-NP "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n"),
        CLEAN.replace("\n\n", "\n\n\n \n"),
        CLEAN.strip(),
        re.sub(r"(\S+)", r'"\1"', CLEAN),
        "\ufeff" + CLEAN,
        "-DOCSTART- -X- -X- O\n\n" + CLEAN,
        "# text = Ida Berg left\n# note\n" + CLEAN,
        "Word\tTag\n" + CLEAN,
        "Exported notes\n\nTOKEN\tLABEL\n" + CLEAN,
    ],
)
def test_conll_as_people_save_it(tmp_path, text):
    expected = [("Ida Berg left", [("Ida Berg", "person")]), ("# Oslo", [("Oslo", "city")])]
    assert quotes(read(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "Ida B-person\nleft\n", "a.txt, line 2: 'left' has no tag"),
        ("a.txt", "Ida B\nleft O\n", "line 1: the tag 'B' names no type"),
        ("a.txt", "Ida B-person\nleft 0\n", "line 2: '0' is not a tag"),
        ("a.txt", "Ida NN B-person\nleft VB O\nus O\n", "line 3: 2 columns"),
        ("a.txt", "1 Ida B-person\n2 left O\n3 us O\n", "line 1: the first column numbers the words"),
        ("a.txt", "# one\n1 Ida B-person\n\n1-2 left O\n", "line 2: the first column numbers the words"),
        ("a.txt", "Ida person-B\nleft O\n", "line 1: .* Write it as B-person"),
        ("a.txt", "Ida person\nleft O\nus _\n", "line 3: '_' is not a tag"),
        ("a.txt", "Just some prose.\n", "no line ends in a tag"),
        ("a.txt", "\n\n", "holds no documents"),
        ("a.jsonl", '\n{"text": "Ida"', "a.jsonl, line 2: not JSON"),
        ("a.jsonl", '{"text": "Ida", "label": [[0, 3, "x"]]}', "needs text and entities"),
        ("a.jsonl", '{"text": "Ida", "entities": [[0, 3, "x"]]}', "list of objects"),
        ("a.jsonl", '{"text": "Ida", "entities": [{"start": 0, "end": 9, "label": "x"}]}', "line 1: .* ends past"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, name, text, message):
    with pytest.raises(IncrementalNERError, match=message):
        read(tmp_path, text, name)


def test_another_encoding_is_asked_for_and_then_read(tmp_path):
    with pytest.raises(IncrementalNERError, match=r"line 2: .*encoding="):
        read(tmp_path, "in O\nOrléans B-city", encoding="cp1252")
    assert read_documents(tmp_path / "data.txt", encoding="cp1252")[0].text == "in Orléans"


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(IncrementalNERError, match=r"nothing\.txt cannot be read"):
        read_documents(tmp_path / "nothing.txt")


def test_json_lines_keep_everything(tmp_path):
    entity = {"start": 2, "end": 14, "label": "x", "text": "red wine", "score": 0.5, "fragments": [[2, 5], [10, 14]]}
    record = {"id": "7", "text": "🚚\u2028red dry wine", "entities": [entity], "annotated_labels": ["x", "y"]}
    (document,) = read(tmp_path, f"\r\n{json.dumps(record, ensure_ascii=False)}\r\n", "a.JSONL")
    assert document.to_dict() == record


def test_integer_tags_need_names():
    dataset = datasets.Dataset.from_dict({"tokens": [["to", "Oslo"]], "ner_tags": [[0, 1]]})
    with pytest.raises(IncrementalNERError, match=r"Row 0: .*tag_names"):
        documents_from_dataset(dataset)
    named = dataset.cast_column("ner_tags", datasets.List(datasets.ClassLabel(names=["O", "B-city"])))
    expected = [("to Oslo", [("Oslo", "city")])]
    assert quotes(documents_from_dataset(named)) == expected
    assert quotes(documents_from_dataset(dataset, tag_names=["O", "city"])) == expected
