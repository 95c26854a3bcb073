import json
import pickle

import pytest

from benchmarks.papers import corpora
from incremental_ner.experiment.protocols.corpus import Corpus
from tests.tiny import bert_tokenizer, toy_documents, write_conll

TRAIN = "Ida B-person,left O;in O,Oslo B-city;Ida B-city,left O;in O,Oslo B-city;Zy B-person,Ida I-person"


def convert(folder, bert, content):
    (folder / "train.txt").write_text(TRAIN.replace(",", "\n").replace(";", "\n\n"))
    (folder / "s.pth").write_bytes(pickle.dumps(content))
    corpora.main(
        ["slices", *(str(folder / name) for name in ("s.pth", "train.txt", "out.json")), f"--tokenizer={bert}"]
    )
    return json.loads((folder / "out.json").read_text())


def published(**slices):
    ids = {name: [bert_tokenizer()(text).input_ids for text, _ in own] for name, own in slices.items()}
    return ids, {name: [[-100, *tags, -100] for _, tags in own] for name, own in slices.items()}


def test_sentences_are_found_by_their_tokens_and_labels_in_the_published_order_and_twins_once_each(bert, tmp_path):
    first = [("Ida left", [1, 0]), ("in Oslo", [0, 1])]
    second = [("Ida left", [3, 0]), ("in Oslo", [0, 1]), ("Zy Ida", [3, -100, 4])]
    assert convert(tmp_path, bert, published(first=first, second=second)) == [[2, 1], [0, 3, 4]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (published(first=[("we left", [0, 0])]), "lacks 'we left'"),
        ([print, print], "refers to builtins.print"),
        (({}, {}), "has no slices"),
    ],
)
def test_another_corpus_an_empty_file_and_one_with_code_are_refused(bert, tmp_path, content, message):
    with pytest.raises(SystemExit, match=message):
        convert(tmp_path, bert, content)


def test_a_cut_follows_its_seed_and_has_no_text_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(corpora, "CUT", {"train": 20, "dev": 5, "test": 10})
    write_conll(tmp_path / "all.txt", toy_documents(40) * 2)
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        corpora.main(["cut", str(tmp_path / "all.txt"), str(tmp_path / name), f"--seed={seed}"])
    a, b, c = (Corpus.from_folder(tmp_path / name) for name in "abc")
    assert a == b != c and [len(a.train), len(a.dev), len(a.test)] == [20, 5, 10]
    assert len({document.text for document in (*a.train, *a.dev, *a.test)}) == 35
