"""Every shape in every container, and the limits on what a file unpacks to."""

import csv
import gzip
import json
import zipfile
from itertools import accumulate, product

import datasets
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook
from pyarrow import feather, parquet

from incremental_ner import Document, Entity, IncrementalNERError, read_documents

WORDS = [
    "Ida",
    "Łódź",
    "北",
    "🚚",
    "NA",
    "007",
    "O",
    "B-52",
    "text",
    "#",
    '"',
    "'",
    ",",
    ";",
    "|",
    "[",
    "]",
    "\\",
    "a=b",
]
PHRASES = st.tuples(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=2), st.sampled_from([None, "PER", "art-work"])
)
SENTENCES = st.lists(st.lists(PHRASES, min_size=1, max_size=4), min_size=1, max_size=4)


def parts(phrases):
    """A sentence's words, its tags, and its entities by first and last word."""
    words, tags, spans = [], [], []
    for own, label in phrases:
        spans += [[len(words), len(words) + len(own) - 1, label]] if label else []
        tags += [f"{'BI'[n > 0]}-{label}" if label else "O" for n in range(len(own))]
        words += own
    return words, tags, spans


def document(phrases):
    words, _, spans = parts(phrases)
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    return Document(" ".join(words), [Entity(starts[a], starts[b + 1] - 1, label) for a, b, label in spans])


def records(shape, sentences):
    for number, phrases in enumerate(sentences):
        (words, tags, spans), whole = parts(phrases), document(phrases)
        marked = [{"start": e.start, "end": e.end, "label": e.label} for e in whole.entities]
        results = [{"start": e.start, "end": e.end, "text": e.text, "labels": [e.label]} for e in whole.entities]
        yield from {
            "spans": [{"text": whole.text, "entities": marked}],
            "triples": [{"text": whole.text, "entities": [list(span.values()) for span in marked]}],
            "label-studio": [{"id": number, "annotation_id": 1, "text": whole.text, "label": results}],
            "tags": [{"tokens": words, "ner_tags": tags}],
            "spaced": [{"sentence": whole.text, "labels": " ".join(tags)}],
            "gliner": [{"tokenized_text": words, "ner": spans}],
            "words": [{"note_id": number, "word": word, "tag": tag} for word, tag in zip(words, tags, strict=True)],
        }[shape]


def cells(rows, write=json.dumps):
    return [list(rows[0]), *([write(v) if isinstance(v, list) else v for v in row.values()] for row in rows)]


def save_csv(path, table, **dialect):
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows(table)


def save_xlsx(path, *tables):
    book = Workbook(write_only=True)
    for table in tables:
        sheet = book.create_sheet()
        for row in table:
            sheet.append(row)
    book.save(path)


def as_numpy(value):
    return str(np.array(value)) if all(isinstance(item, str) for item in value) else repr(value)


def typed(rows):
    """Arrow has no list of numbers and a string, so such a column holds JSON."""
    mixed = {k for row in rows for k, v in row.items() if isinstance(v, list) and v and isinstance(v[0], list)}
    return pa.Table.from_pylist([{k: json.dumps(v) if k in mixed else v for k, v in row.items()} for row in rows])


CONTAINERS = {
    "a.jsonl": lambda path, rows: path.write_text("\n".join(map(json.dumps, rows))),
    "a.json": lambda path, rows: path.write_text(json.dumps(rows, indent=1)),
    "a.jsonl.gz": lambda path, rows: path.write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode())),
    "a.csv": lambda path, rows: save_csv(path, cells(rows)),
    "python.csv.gz": lambda path, rows: save_csv(path, cells(rows, repr), delimiter=";"),
    "numpy.csv": lambda path, rows: save_csv(path, cells(rows, as_numpy)),
    "a.tsv": lambda path, rows: save_csv(path, cells(rows), delimiter="\t"),
    "a.xlsx": lambda path, rows: save_xlsx(path, cells(rows)),
    "a.parquet": lambda path, rows: parquet.write_table(typed(rows), path),
    "a.arrow": lambda path, rows: feather.write_feather(typed(rows), path),
    "dataset": lambda path, rows: datasets.Dataset(typed(rows)).save_to_disk(path),
}
SHAPES = ["spans", "triples", "label-studio", "tags", "spaced", "gliner", "words"]


@pytest.mark.parametrize(("shape", "name"), list(product(SHAPES, CONTAINERS)))
@settings(max_examples=6)
@given(SENTENCES)
def test_random_documents_read_back_the_same(tmp_path_factory, shape, name, sentences):
    sentences = [[(["Ida"], "PER"), (["left"], None)], *sentences]
    CONTAINERS[name](path := tmp_path_factory.mktemp("any") / name, list(records(shape, sentences)))
    expected = [document(phrases) for phrases in sentences]
    assert [(d.text, d.entities, d.annotated_labels) for d in read_documents(path)] == [
        (d.text, d.entities, None) for d in expected
    ]


def as_conll(phrases):
    return "".join(f"{word}\t{tag}\n" for word, tag in zip(*parts(phrases)[:2], strict=True))


def as_pubtator(phrases):
    whole = document(phrases)
    return f"7|t|{whole.text}\n" + "".join(f"7\t{e.start}\t{e.end}\t{e.text}\t{e.label}\n" for e in whole.entities)


def as_webanno(phrases):
    (words, _, spans), text = parts(phrases), document(phrases).text
    starts = [0, *accumulate(len(word.encode("utf-16-le")) // 2 + 1 for word in words)]
    escapes = str.maketrans({character: f"\\{character}" for character in "\\[]|_;*"})
    values = {word: f"{label}[{a}]" for a, b, label in spans for word in range(a, b + 1)}
    rows = [
        f"1-{n}\t{starts[n]}-{starts[n + 1] - 1}\t{w.translate(escapes)}\t{values.get(n, '_')}"
        for n, w in enumerate(words)
    ]
    return "\n".join(
        ["#FORMAT=WebAnno TSV 3.3", "#T_SP=my.Layer|value", "", "", f"#Text={text.translate(escapes)}", *rows]
    )


def as_brat(phrases):
    return "".join(f"T{n}\t{e.label} {e.start} {e.end}\t{e.text}\n" for n, e in enumerate(document(phrases).entities))


@pytest.mark.parametrize(
    ("name", "write"), [("a.conll", as_conll), ("b", as_pubtator), ("a.tsv", as_webanno), ("a.ann", as_brat)]
)
@settings(max_examples=30)
@given(st.lists(PHRASES, min_size=1, max_size=5))
def test_a_random_document_reads_back_from_each_format_of_lines(tmp_path_factory, name, write, phrases):
    phrases = [(["Ida"], "PER"), *phrases]
    folder, expected = tmp_path_factory.mktemp("any"), document(phrases)
    (folder / "a.txt").write_text(expected.text, encoding="utf-8")
    (folder / name).write_text(write(phrases), encoding="utf-8")
    assert [(d.text, d.entities) for d in read_documents(folder / name)] == [(expected.text, expected.entities)]


def test_parquet_names_its_class_labels(tmp_path):
    span = {
        "start": datasets.Value("int8"),
        "end": datasets.Value("int8"),
        "label": datasets.ClassLabel(names=["a", "b"]),
    }
    features = datasets.Features({"text": datasets.Value("string"), "spans": [span]})
    rows = {"text": ["Ida"], "spans": [[{"start": 0, "end": 3, "label": 1}]]}
    datasets.Dataset.from_dict(rows, features).to_parquet(tmp_path / "train")
    assert read_documents(tmp_path / "train")[0].entities == (Entity(0, 3, "b", "Ida"),)


def test_every_sheet_with_a_header_is_read(tmp_path, caplog):
    save_xlsx(
        tmp_path / "a.xlsx", [["Notes"]], [["word", "tag"], [7, "B-x"]], [["Title"], ["text", "ner"], ["a b", "O O"]]
    )
    assert [document.text for document in read_documents(tmp_path / "a.xlsx")] == ["7", "a b"]
    assert "sheets without a header: 1" in caplog.text


def packed_gzip(path):
    path.write_bytes(gzip.compress(b"\n" * 10_000_000) * 51)


def packed_workbook(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", b" " * 100_000_001)


def repeated_string(path):
    texts = pa.DictionaryArray.from_arrays(pa.array([0] * 1000), pa.array(["a" * 1_000_000]))
    parquet.write_table(pa.table({"text": texts}), path, store_schema=False, dictionary_pagesize_limit=10**7)


def packed_arrow(path):
    batch = pa.record_batch({"text": ["a" * 1_000_000] * 10})
    with pa.ipc.new_file(path, batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as file:
        for _ in range(51):
            file.write(batch)


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.txt.gz", packed_gzip), ("a.xlsx", packed_workbook), ("a.parquet", repeated_string), ("a.arrow", packed_arrow)],
)
def test_a_small_file_that_unpacks_past_the_limit_is_refused(tmp_path, name, write):
    write(tmp_path / name)
    assert (tmp_path / name).stat().st_size < 2_000_000
    with pytest.raises(IncrementalNERError, match=r"unpacks to over .* Cut it"):
        read_documents(tmp_path / name)
