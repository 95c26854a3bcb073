"""A file is read right, or refused with a remedy that works."""

import json
import shlex

import pytest

from incremental_ner import IncrementalNERError, read_documents

TEXT, WORDS, TAGS = "Ida Berg saw Oslo", ["Ida", "Berg", "saw", "Oslo"], ["B-PER", "I-PER", "O", "B-LOC"]
TRIPLES = [[0, 8, "PER"], [13, 17, "LOC"]]
SPANS = [{"start": start, "end": end, "label": label} for start, end, label in TRIPLES]
RESULTS = [{"start": a, "end": b, "text": TEXT[a:b], "labels": [label]} for a, b, label in TRIPLES]
PREDICTED = [{"start": 9, "end": 12, "label": "WRONG", "score": 0.9}]
POS, CHUNKS = ["NNP", "NNP", "VBD", "NNP"], ["B-NP", "I-NP", "B-VP", "B-NP"]
RIGHT = [[("Ida Berg", "PER"), ("Oslo", "LOC")]]


def columns(*cells, header=None, separator="\t"):
    return "".join(separator.join(row) + "\n" for row in [*filter(None, [header]), *zip(*cells, strict=True)])


def webanno(*layers, cells):
    tokens = zip(["1-1\t0-3", "1-2\t4-8", "1-3\t9-12", "1-4\t13-17"], WORDS, *cells, strict=True)
    head = "".join(f"#T_SP={layer}\n" for layer in layers)
    return f"#FORMAT=WebAnno TSV 3.3\n{head}\n\n#Text={TEXT}\n" + "".join("\t".join(row) + "\n" for row in tokens)


MARKED = ["PER[1]", "PER[1]", "_", "LOC"]


@pytest.fixture
def convert(run, tmp_path):
    """Gives each document's entities, or the message."""

    def command(name, contents, flags=""):
        text = contents if isinstance(contents, str | bytes) else json.dumps(contents)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        code, _, err = run("convert", tmp_path / name, tmp_path / "out.jsonl", *shlex.split(flags))
        assert code in (0, 2)
        return (
            err if code else [[(e.text, e.label) for e in d.entities] for d in read_documents(tmp_path / "out.jsonl")]
        )

    return command


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("a.json", {"words": WORDS, "ner": TAGS}),
        ("a.json", {"tokens": WORDS, "tags": POS, "ner": TAGS}),
        ("a.json", {"tokens": WORDS, "labels": TAGS, "tags": POS}),
        ("a.json", {"tokens": WORDS, "pos_tags": POS, "chunk_tags": CHUNKS, "ner_tags": TAGS}),
        ("a.json", {"tokens": WORDS, "ner_tags": TAGS, "fine_ner_tags": ["B-x", "I-x", "O", "B-y"]}),
        ("a.json", {"tokens": WORDS, "ner_tags": TAGS, "langs": ["en"] * 4, "spans": ["PER: Ida Berg", "LOC: Oslo"]}),
        ("a.json", {"tokens": WORDS, "NER Tags": ["PER", "PER", "O", "LOC"]}),
        ("a.json", {"text": WORDS, "tags": TAGS}),
        ("a.json", {"sentence": TEXT, "labels": " ".join(TAGS)}),
        ("a.json", [{"tokenized_text": WORDS, "ner": [[0, 1, "PER"], [3, 3, "LOC"]]}]),
        ("a.json", {"classes": ["PER"], "annotations": [None, [TEXT, {"entities": TRIPLES}], ["", {"entities": []}]]}),
        ("a.json", {"text": TEXT, "tokens": WORDS, "entities": SPANS}),
        ("a.json", {"text": TEXT, "entities": {"start": [0, 13], "end": [8, 17], "label": ["PER", "LOC"]}}),
        ("a.json", {"text": TEXT, "entities": SPANS, "label": "positive", "tags": ["news"], "keywords": ["Oslo"]}),
        ("a.json", {"text": TEXT, "label": TRIPLES, "entities": PREDICTED}),
        ("a.json", {"text": TEXT, "label": TRIPLES, "entities": []}),
        ("a.json", {"text": TEXT, "spans": SPANS, "answer": "accept", "entities": PREDICTED}),
        ("a.json", {"text": TEXT, "tokens": WORDS, "ner_tags": TAGS, "entities": PREDICTED}),
        ("a.json", {"text": TEXT, "ner": RESULTS, "annotation_id": 3, "entities": PREDICTED}),
        (
            "a.json",
            {"data": {"text": TEXT}, "annotations": [{"result": [{"value": v} for v in RESULTS]}], "entities": []},
        ),
        ("a.json", [{"Body": TEXT, "id": 5, "label": RESULTS}, {"Body": "Nobody opened this.", "id": 6}]),
        ("a.csv", f',tokens,ner_tags\n0,"{WORDS}","{TAGS}"\n'),
        ("a.csv", f"tokens,ner_tags\n{str(WORDS).replace(',', '')},{str(TAGS).replace(',', '')}\n"),
        ("a.csv", f"text,labels\n{TEXT},{' '.join(TAGS)}\n"),
        ("a.csv", f'sentence,word_labels\n{TEXT},"{",".join(TAGS)}"\n'),
        ("a.csv", f'My export\n\nTEXT;ENTITIES\n{TEXT};"{[tuple(triple) for triple in TRIPLES]}"\n;\n \n'),
        ("a.txt", f"{TEXT}\t{' '.join(TAGS)}\n"),
        ("a.tsv", f"text\tlabel\n{TEXT}\t{TRIPLES}\n"),
        ("a.txt", columns(WORDS, TAGS, CHUNKS)),
        ("a.txt", columns(WORDS, TAGS, TAGS)),
        ("a.txt", columns(WORDS, ["PER", "PER", "O", "LOC"], header=["Word", "Type"])),
        ("a.txt", columns([*WORDS, ""], [*TAGS, "O"])),
        ("a.csv", columns(WORDS, TAGS, POS, header=["word", "ner", "tag"], separator=",")),
        ("a.tsv", columns(WORDS, TAGS, ["B-x.y", "I-x.y", "O", "O"], header=["TOKEN", "NE-COARSE-LIT", "NE-FINE-LIT"])),
        ("a.txt", "7|t|Ida Berg\n7|a|saw Oslo\n7\t0\t8\tIda Berg\tPER\tD1\n7\t13\t17\tOslo\tLOC\n7\tCID\tD1\tD2\n"),
        ("a.tsv", webanno("x.dkpro.POS|PosValue", "x.dkpro.NamedEntity|identifier|value", cells=[POS, "**_*", MARKED])),
        ("a.tsv", webanno("webanno.custom.Span|label", cells=[MARKED])),
        ("a.json", [{"sentence_id": 0, "words": word, "labels": tag} for word, tag in zip(WORDS, TAGS, strict=True)]),
        ("a.tsv", columns("0123", ["s1"] * 4, WORDS, TAGS)),
        ("a.tsv", columns(WORDS, TAGS, "1203", "7799", header=["word", "tag", "tag_id", "word_id"])),
        ("a.csv", columns(WORDS, TAGS, ["O", "O", "O", "B-ORG"], header=["word", "gold", "pred"], separator=",")),
        ("a.csv", columns(WORDS, "BIOB", ["PER", "PER", "", "LOC"], header=["text", "iob", "type"], separator=",")),
        ("a.json", [{"text": TEXT, "annotation": SPANS, "prediction": PREDICTED}, {"status": "Discarded"}]),
    ],
)
def test_a_certain_shape_is_read(convert, name, contents):
    assert convert(name, contents) == RIGHT


OTHER = ["B-ORG", "I-ORG", "B-ORG", "O"]
WORD_SPANS = [{"start": 0, "end": 2, "label": "PER"}, {"start": 3, "end": 4, "label": "LOC"}]
NUMBERED = [{"label": n, "start_offset": a, "end_offset": b} for n, (a, b, _) in enumerate(TRIPLES, start=1)]


@pytest.mark.parametrize(
    ("name", "contents", "named", "remedy"),
    [
        ("a.json", {"text": TEXT, "marks": TRIPLES}, "--tag-column marks", ""),
        ("a.json", {"text": TEXT, "entities": [], "marks": SPANS}, "--tag-column marks", ""),
        ("a.json", {"text": TEXT, "entities": PREDICTED, "gold": SPANS}, "--tag-column gold", ""),
        ("a.json", {"text": TEXT, "label": TRIPLES, "spans": SPANS[:1]}, "--tag-column label", ""),
        ("a.json", {"tokens": WORDS, "y": TAGS}, "--tag-column y", ""),
        ("a.json", {"tokens": WORDS, "tags": TAGS, "labels": OTHER}, "--tag-column tags", ""),
        ("a.json", {"text": TEXT, "label": TRIPLES, "more": {"a": SPANS[:1]}}, "--tag-column label", ""),
        ("a.csv", f'text,gold\n{TEXT},"{TRIPLES}"\n', "--tag-column gold", ""),
        ("a.csv", f"text,gold\n{TEXT},{' '.join(TAGS)}\n", "--tag-column gold", ""),
        ("a.csv", columns(WORDS, TAGS, OTHER, header=["word", "ida", "omar"], separator=","), "--tag-column ida", ""),
        ("a.csv", columns(WORDS, TAGS, OTHER, header=["word", "tag", "guess"], separator=","), "--tag-column tag", ""),
        ("a.txt", columns(WORDS, TAGS, OTHER), "--tag-column 2", ""),
        ("a.txt", columns(WORDS, TAGS, ["B-ORG", "I-ORG", "O", "B-LOC"]), "--tag-column 2", ""),
        ("a.tsv", webanno("my.A|kind", "my.B|kind", cells=[MARKED, "__x_"]), "--tag-column A.kind", ""),
        ("a.json", {"tokens": WORDS, "ner": OTHER, "gold_tags": TAGS}, "--tag-column gold_tags", ""),
        ("a.tsv", columns(WORDS, OTHER, TAGS, header=["word", "ner", "corrected"]), "--tag-column corrected", ""),
        ("a.tsv", columns(WORDS, TAGS, header=["Wort", "Etikett"]), "--text-field Wort", ""),
        ("a.json", {"id": 1, "text": TEXT, "annotations": NUMBERED}, "--map", "1=PER,2=LOC"),
        ("a.json", {"body": TEXT, "label": TRIPLES}, "--text-field", "body"),
        ("a.json", {"toks": WORDS, "ner": TAGS}, "--text-field", "toks"),
        ("a.csv", f"message,ner\n{TEXT},{' '.join(TAGS)}\n", "--text-field", "message"),
        ("a.csv", columns(WORDS, POS, TAGS, header=["Wort", "pos", "ner"], separator=","), "--text-field", "Wort"),
        ("a.json", {"tokens": WORDS, "entities": WORD_SPANS}, "--format token-spans", ""),
        ("a.json", {"text": TEXT, "tokens": WORDS, "entities": WORD_SPANS}, "--format token-spans", ""),
        ("a.csv", f'tokens,spans\n"{WORDS}","{WORD_SPANS}"\n', "--format token-spans", ""),
        ("a.json", {"tokens": WORDS, "ner": [[0, 1, "PER"], [3, 3, "LOC"]]}, "--format gliner", ""),
        ("a.json", {"tokens": WORDS, "entities": SPANS}, "--format jsonl", ""),
        ("a.json", {"tokens": WORDS, "ner_tags": [1, 2, 0, 3]}, "--tag-names", "O,B-PER,I-PER,B-LOC"),
        ("a.csv", f"tokens,ner_tags\n{TEXT},[1 2 0 3]\n", "--tag-names", "O,B-PER,I-PER,B-LOC"),
        ("a.csv", columns(WORDS, "1203", header=["word", "tag"], separator=","), "--tag-names", "O,B-PER,I-PER,B-LOC"),
        ("a.json", {"id": 1, "text": TEXT, "annotations": NUMBERED}, "--tag-names", "O,PER,LOC"),
        ("a.json", {"text": TEXT, "label": [[0, 8, "B-PER"], TRIPLES[1]]}, "--map B-PER=PER", ""),
        ("a.json", {"text": TEXT, "label": [*TRIPLES, [9, 12, "O"]]}, "--map O=", ""),
        ("a.txt", columns(WORDS, TAGS).encode("utf-16"), "--encoding", "utf-16"),
        ("a.txt", columns(WORDS, TAGS).encode("utf-16-le"), "--encoding", "utf-16-le"),
        ("a.jsonl", '{"text": \n' + json.dumps({"text": TEXT, "label": TRIPLES}), "--skip-bad", ""),
    ],
)
def test_an_uncertain_shape_is_refused_and_read_with_the_flag_that_the_message_names(
    convert, name, contents, named, remedy
):
    message = convert(name, contents)
    assert named in message and ("--skip-bad" in message) == (named == "--skip-bad")
    assert convert(name, contents, f"{named} {remedy}") == RIGHT


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("a.json", {"text": TEXT, "output": {"PER": ["Ida Berg"]}}),
        ("a.json", {"text": TEXT, "people": ["Ida Berg"]}),
        ("a.json", {"text": TEXT, "found": [{"type": "PER", "name": "Ida Berg"}]}),
        ("a.json", {"text": TEXT, "x": {"annotations": {"all": [{"startOffset": 0, "endOffset": 8, "label": "PER"}]}}}),
        ("a.json", {"text": TEXT, "x": [["Ida", "B-PER"], ["Berg", "I-PER"]]}),
        ("a.json", {"text": TEXT, "label": "positive"}),
        ("a.json", {"text": "[Ida Berg](PER) saw Oslo"}),
        ("a.json", {"tokens": WORDS, "tags": POS}),
        ("a.csv", f"text,start,end,kind\n{TEXT},0,8,PER\n"),
        ("a.json", {"text": TEXT, "entities": [[0, 8, "Ida Berg", "PER"]]}),
        ("a.csv", f"text,PER\n{TEXT},Ida Berg\n"),
        ("a.csv", f"text,entity\n{TEXT},Ida Berg\n"),
        ("a.csv", f"text,entities\n{TEXT},\"[(0, 8, 'PER'), ...\"\n"),
        ("a.txt", columns(WORDS, CHUNKS)),
        ("a.txt", "<START:person> Ida Berg <END> saw Oslo"),
        ("a.xml", '<s><ENAMEX TYPE="PERSON">Ida Berg</ENAMEX> saw Oslo</s>'),
        ("a.txt", "<PER>Ida Berg</PER> saw Oslo"),
        ("a.txt", "Ida/B-PER Berg/I-PER saw/O Oslo/B-LOC"),
        ("a.txt", "[PER Ida Berg] saw Oslo"),
        ("a.py", f"TRAIN = [({TEXT!r}, {{'entities': [(0, 8, 'PER')]}})]"),
    ],
)
def test_labels_that_are_not_read_stop_the_command_unless_the_file_is_called_unlabelled(
    convert, name, contents, tmp_path
):
    assert "looks like labels" in (message := convert(name, contents, "--skip-bad")) and "--tag-column none" in message
    assert convert(name, contents, "--tag-column none") == [[]]
    assert read_documents(tmp_path / "out.jsonl")[0].annotated_labels == frozenset()


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("a.json", {"text": TEXT, "offsets": [[0, 3], [4, 8]], "meta": {"source": "Oslo", "seen": [1, 2]}}),
        ("a.csv", f"id,text,plane,grade\n1,{TEXT},B-52,O\n"),
        ("a.txt", "Take the I-95 north, O Ida (see [1], and/or <b>this</b>)."),
    ],
)
def test_other_fields_and_ordinary_prose_are_no_labels(convert, name, contents):
    assert convert(name, contents) == [[]]


def test_a_link_or_a_slash_here_and_there_is_prose(convert):
    assert convert("a.txt", "See [this](here).\nDisk I/O is slow.\nIda left.\nOmar too.") == [[]] * 4


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.conll", "Ida\tB-PER\nOslo\tB-ORG,B-LOC\n", "line 2: the type 'ORG,B-LOC' is several tags"),
        ("a.json", {"tokens": ["Oslo"], "ner": ["B-ORG|B-LOC"]}, "is several tags"),
        ("a.json", {"text": TEXT, "label": [[0, 8, "O B-PER O"]]}, "is several tags"),
        ("a.csv", f"text,labels\n{TEXT},B-PER I-PER O\n", "4 words but 3 tags"),
        ("a.json", {"version": 2, "documents": [{"text": TEXT}]}, "none of the fields ['version', 'documents'] holds"),
        ("a.json", {"tokens": {"0": WORDS}, "ner": {"0": TAGS}}, 'orient="records"'),
        ("a.json", {"columns": ["tokens", "ner"], "data": [[WORDS, TAGS]]}, 'orient="records"'),
        ("a.bin", b"\x80\4\x95\0\0\1\2", "not a text file"),
        ("a.arrow", "Ida", "cannot be read"),
        ("a.parquet", b"PAR1\0\0", "cannot be read"),
        ("a.xlsx", b"PK\3\4", "cannot be read"),
        ("a.jsonl.gz", b"\x1f\x8b\x08\0\0", "cannot be read"),
        ("a.tsv", webanno("my.A|kind", cells=[MARKED]).replace("4-8", "5-9"), "line 7: the sentence does not have"),
        ("a.txt", "7|t|Ida\n7\t0\t2\tIda\tPER\n", "line 2: the entity [0, 2] quotes"),
    ],
)
def test_what_no_flag_can_settle_is_refused_without_naming_one(convert, name, contents, message):
    assert message in (said := convert(name, contents))
    assert not any(flag in said for flag in ("--encoding", "--text-field", "--tag-column", "--map"))


@pytest.mark.parametrize("flag", ["--tag-column", "--text-field"])
@pytest.mark.parametrize(
    ("name", "contents"), [("a.json", {"text": TEXT, "ner": TAGS}), ("a.csv", f"text,ner\n{TEXT},O O O O")]
)
def test_a_misspelt_field_is_refused_with_those_that_there_are(convert, name, contents, flag):
    assert "'text'" in (message := convert(name, contents, f"{flag} nre")) and "'nre'" in message


def test_types_are_renamed_kept_or_left_out(convert, tmp_path, caplog):
    record = {
        "text": TEXT,
        "label": [[0, 8, "B-cell"], [9, 12, "verb"], [13, 17, "city"]],
        "annotated_labels": ["city", "verb"],
    }
    assert convert("a.json", record, "--map 'B-cell=PER, city = LOC,verb=,town=LOC'") == RIGHT
    (document,) = read_documents(tmp_path / "a.json", map={"B-cell": "B-cell", "city": "LOC", "verb": "", "town": "x"})
    assert "--map names types that are not here: town" in caplog.text
    assert ([e.label for e in document.entities], document.annotated_labels) == (["B-cell", "LOC"], {"LOC"})
    with pytest.raises(IncrementalNERError, match="Write it as location=LOC"):
        read_documents(tmp_path / "a.json", map="city")


@pytest.mark.parametrize(
    "labels",
    [{"entities": TRIPLES}, {"label": TRIPLES}, {"spans": SPANS}, {"ner": TAGS}, {"tokenized_text": WORDS, "ner": []}],
)
def test_annotated_labels_is_kept_in_every_shape(tmp_path, labels):
    (tmp_path / "a.json").write_text(json.dumps({"text": TEXT, **labels, "annotated_labels": ["PER", "LOC", "x"]}))
    assert read_documents(tmp_path / "a.json")[0].annotated_labels == {"PER", "LOC", "x"}


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("note_id", "1122"),
        ("Satz", "aabb"),
        ("Satz", ["7", "", "8", ""]),
        ("word_no", "1212"),
        ("id", "0101"),
        ("id", "5599"),
    ],
)
def test_a_column_of_any_name_can_group_the_words(convert, name, cells, separator):
    table = columns(cells, WORDS, ["O", "B-x", "I-x", "O"], header=[name, "word", "tag"], separator=separator)
    assert convert("a.txt", table) == [[("Berg", "x")], [("saw", "x")]]


def test_a_column_that_numbers_the_rows_groups_nothing(convert):
    assert convert("a.csv", columns("0123", WORDS, POS, TAGS, header=["", "word", "x", "tag"], separator=",")) == RIGHT


def test_webanno_counts_utf16_and_has_stacked_partial_and_long_spans(convert):
    lines = ["#FORMAT=WebAnno TSV 3.2", "#T_SP=my.Entity|value", "", "", "#Text=🚚 Oslo\\_x", "#Text=United"]
    lines += ["1-1\t0-2\t🚚\t*", "1-2\t3-9\tOslo\\_x\tteam[1]|a\\_b[2]", "1-2.1\t3-7\tOslo\ta\\_b[2]"]
    lines += ["1-3\t10-16\tUnited\tteam[1]", "", "#Sentence.id=2", "#Text=FC won", "2-1\t17-19\tFC\tteam[1]"]
    assert convert("a.tsv", "\n".join(lines)) == [[("Oslo", "a_b"), ("Oslo_x\nUnited FC", "team")]]


def test_a_line_break_inside_a_span(convert, tmp_path):
    text, value = "to Oslo\n  United now", {"start": 3, "end": 16, "text": "Oslo\\n  United", "labels": ["team"]}
    task = [{"data": {"text": text}, "annotations": [{"result": [{"value": value}]}]}]
    (tmp_path / "b.txt").write_text(text)
    for name, contents in (("a.json", task), ("b.ann", "T1\tteam 3 7;10 16\tOslo United")):
        assert convert(name, contents) == [[("Oslo\n  United", "team")]]
        assert not read_documents(tmp_path / name)[0].entities[0].fragments


def test_each_text_of_a_label_studio_task_is_a_document(convert):
    results = [{"to_name": name, "value": value} for name, value in zip(["title", "body"], RESULTS, strict=True)]
    task = [{"id": 1, "data": {"title": "Ida Berg", "body": TEXT}, "annotations": [{"result": results}]}]
    assert convert("a.json", task) == [[("Ida Berg", "PER")], [("Oslo", "LOC")]]
    assert convert("a.json", task, "--text-field body") == [[("Oslo", "LOC")]]
    results[0]["value"] = {"start": "/p[1]", "end": "/p[1]", "hypertextlabels": ["PER"]}
    assert "its spans are hypertextlabels" in convert("a.json", task)


def test_without_a_header_an_id_before_the_word_groups_the_rows(convert):
    assert convert("a.tsv", columns("aabb", WORDS, ["O", "B-x", "I-x", "O"])) == [[("Berg", "x")], [("saw", "x")]]


def test_a_stray_quotation_mark_swallows_no_row(convert):
    assert convert("a.tsv", 'id\ttext\n1\t"Hello, Ida\n2\tOslo\n3\tHe is 6 foot 2"\n') == [[], [], []]
