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
        re.sub(r"(.+)\n", r"\1\tchecked\n", CLEAN),
        re.sub(r"(.+)\t(.+)", r"\2\t\1", CLEAN),
        "# text = Ida\n1\tIda\tB-person\t-\n2\tBerg\tI-person\t-\n3\tleft\tO\t-\n\n1\t#\tO\t-\n2\tOslo\tB-city\t-\n",
        "Ida NNP B-NP B-person\nBerg NNP I-NP I-person\nleft VBD B-VP O\n\n# SYM O O\nOslo NNP B-NP B-city\n",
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
        ("a.txt", "Ida person-B\nleft O\n", "line 1: .* Write it as B-person"),
        ("a.txt", "Ida person\nleft O\nus _\n", "line 3: '_' is not a tag"),
        ("a.conll", "Just some prose.\n", "no line has a tag"),
        ("a.jsonl", '{"body": "Ida", "entities": []}', r"\['body', 'entities'\].*--text-field"),
        ("a.jsonl", '{"text": "Ida", "entities": [{"from": 0}]}', "list of objects"),
        ("a.jsonl", '{"text": "Ida", "label": ["positive"]}', "list of spans"),
        ("a.jsonl", '{"tokens": ["Ida"], "ner_tags": [1]}', "--tag-names"),
        ("a.json", '[\n{"text": "Ida"},\n{"text"', "a.json, line 3: not JSON"),
        ("a.csv", "word,tag\nIda,B-person\nleft,\n", "a.csv, line 3: 'left' has no tag"),
        ("a.csv", "word,tag\nIda,B-person\n,O\n", "line 3: the word is empty"),
        ("a.csv", 'word,tag\nIda,B-person\n",O\n', "line 3: not CSV"),
        ("a.csv", "text,label\nIda left,positive\n", "'label' looks like labels"),
        ("a.csv", "left,right\nIda,left\n", "no header names"),
        ("a.zip", "PK", "Unpack it"),
        ("a.txt", "\n\n", "holds no documents"),
        ("a.jsonl", '\n{"text": "Ida"', "a.jsonl, line 2: not JSON"),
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


def test_tags_without_a_type_take_the_name_that_is_given(tmp_path):
    with pytest.raises(IncrementalNERError, match="--untyped-label NAME"):
        read(tmp_path, "Ida B\nBerg I\nleft O\n")
    assert quotes(read_documents(tmp_path / "data.txt", untyped_label="name")) == [
        ("Ida Berg left", [("Ida Berg", "name")])
    ]


def test_a_second_column_of_tags_holds_inner_entities(tmp_path):
    (document,) = read(tmp_path, "#\tsource\t[2020]\t\n1\tOslo\tB-team\tB-city\n2\tUnited\tI-team\tO\n", "a.tsv")
    assert document.entities == (Entity(0, 4, "city", "Oslo"), Entity(0, 11, "team", "Oslo United"))


@pytest.mark.parametrize(
    "text",
    [
        "# global.columns = ID FORM CONLL:NER LEMMA\n1-2\tzum\t_\t_\n1\tzu\t_\tzu\n2\tOslo\tB-city\tO\n",
        "# global.columns = LEMMA FORM X:NAMES\n# sent_id = 1\nzu\tzu\tO\nOslo\tOslo\tB-city\n",
        "1\tzu" + "\t_" * 8 + "\n2\tOslo" + "\t_" * 7 + "\tNER=B-city|SpaceAfter=No\n",
    ],
)
def test_conll_u(tmp_path, text):
    assert quotes(read(tmp_path, text, "a.conllup")) == [("zu Oslo", [("Oslo", "city")])]


TABLE = 'sentence,word,pos,tag\n1,NA,N,B-code\n,007,N,I-code\n,"a,b",N,O\n2,null,N,O\n2,None,N,B-code\n'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", TABLE),
        ("a.csv", TABLE.replace(",", ";").replace("a;b", "a,b")),
        ("a.tsv", TABLE.replace(",", "\t").replace('"a\tb"', "a,b")),
        ("a.txt", TABLE),
        ("a.CSV", TABLE.replace("sentence,word,pos,tag", "SENTENCE #, WORD, POS, NER_TAG")),
        ("a.csv", TABLE.replace("\n", "\r\n,,,\r\n\r\n")),
        ("a.csv", '\ufeffsep=,\n"Codes, checked",,,\n\n' + TABLE),
        ("a.csv", 'tag,token\nB-code,NA\nI-code,007\nO,"a,b"\n,\nO,null\nB-code,None'),
        ("a.csv", 'NA,B-code\n007,I-code\n"a,b",O\n\nnull,O\nNone,B-code'),
    ],
)
def test_csv_as_people_save_it(tmp_path, name, text):
    assert quotes(read(tmp_path, text, name)) == [
        ("NA 007 a,b", [("NA 007", "code")]),
        ("null None", [("None", "code")]),
    ]


def test_plain_text_is_a_document_a_line_and_annotated_for_nothing(tmp_path):
    documents = read(
        tmp_path, "Take the I-95 north.\n\nPlan B\nO say can you see\nIda left.\nOmar too.\nWe did.\nYes.\n"
    )
    assert [(d.id, d.text) for d in documents[:2]] == [("0", "Take the I-95 north."), ("2", "Plan B")]
    assert all(not d.entities and d.annotated_labels == frozenset() for d in documents)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.conll", "Ida B-x\nleft\n\nOslo B-x\n"),
        ("a.jsonl", '{"text": "Ida", "label": [[2, 1, "x"]]}\n{"text": "Oslo", "label": [[0, 4, "x"]]}'),
        ("a.jsonl", '{"text": \n{"text": "Oslo", "label": [[0, 4, "x"]]}'),
    ],
)
def test_bad_records_can_be_skipped_and_are_counted(tmp_path, name, text, caplog):
    with pytest.raises(IncrementalNERError, match="--skip-bad"):
        read(tmp_path, text, name)
    assert quotes(read(tmp_path, text, name, skip_bad=True)) == [("Oslo", [("Oslo", "x")])]
    assert "bad records: 1. The first fault is in" in caplog.text


def test_a_folder_is_read_by_name_at_any_depth(tmp_path):
    (tmp_path / "more").mkdir()
    for name, text in {"b.conll": "Oslo B-x", "more/c.csv": "word,tag\nRome,B-x", "a.conll": "Lima B-x"}.items():
        (tmp_path / name).write_text(text)
    for name in ("README.txt", ".hidden.conll", "notes.md"):
        (tmp_path / name).write_text("not data")
    assert [document.text for document in read_documents(tmp_path)] == ["Lima", "Oslo", "Rome"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", lambda: '{"text": "a", "x": ' + "[" * 100 + "]" * 100 + "}", "nested over 100 levels"),
        ("a.json", lambda: "[" * 200_000, "nested over 100 levels"),
        ("a.jsonl", lambda: '{"text": "a", "x": ' + "9" * 9000 + "}", "thousands of digits"),
        ("a.txt", lambda: "a" * 10_000_001, "line 1: the text has 10,000,001 characters"),
        ("a.jsonl", lambda: "\n" + "a" * 50_000_001, "line 2: it is over 50,000,000 characters"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, name, text, message):
    with pytest.raises(IncrementalNERError, match=message):
        read(tmp_path, text(), name)


def test_json_at_the_limit_of_depth_is_read(tmp_path):
    assert read(tmp_path, '{"text": "a", "x": ' + "[" * 99 + "]" * 99 + "}", "a.jsonl")[0].text == "a"
