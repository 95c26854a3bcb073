"""Continuing somebody else's token classifier, and handing back a plain one."""

import io
import json
import shutil
import subprocess
import sys

import pytest
import sentencepiece
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForTokenClassification, ByT5Tokenizer, pipeline

from incremental_ner import Document, Entity, IncrementalNER, IncrementalNERError, read_history
from incremental_ner.storage.history import UNFINISHED
from tests.storage.stand_in_hub import TOKEN
from tests.tiny import QUICK, bert_tokenizer, labelled, save_classifier, toy_documents, write_jsonl

TEXT = "we saw Ida Omar in Oslo and took aspirin"
OLD = [("Ida Omar", "person"), ("Oslo", "city")]
SCHEMES = {
    "BIO": (["B-person", "I-person", "O", "B-city", "I-city"], "B-person I-person", "B-city"),
    "BIOES": (["O", *(f"{r}-{t}" for t in ("person", "city") for r in "BIES")], "B-person E-person", "S-city"),
    "bare": (["O", "person", "city"], "person person", "city"),
    "bookkeeping": (
        ["[PAD]", "O", "X", "B-person", "I-person", "B-city", "[CLS]", "[SEP]"],
        "B-person I-person",
        "B-city",
    ),
}


def found(ner, text=TEXT):
    return [(entity.text, entity.label) for entity in ner.predict(text)]


def stock(folder, text=TEXT):
    rows = pipeline("token-classification", model=str(folder), aggregation_strategy="first", device="cpu")(text)
    return [(text[row["start"] : row["end"]].strip(), row["entity_group"]) for row in rows]


@pytest.mark.filterwarnings("ignore:Tokenizer does not support real words")
@pytest.mark.parametrize(
    ("family", "scheme", "tuning"),
    [
        ("bert", "bookkeeping", "lora"),
        ("distilbert", "bare", "full"),
        ("roberta", "BIO", "full"),
        ("xlm-roberta", "BIOES", "lora"),
    ],
)
def test_a_checkpoint_is_continued_and_exported_with_the_same_types(family, scheme, tuning, tmp_path):
    tags, person, city = SCHEMES[scheme]
    checkpoint = save_classifier(tmp_path / "theirs", tags, {"Ida Omar": person, "Oslo": city}, family)
    ner = IncrementalNER.from_backbone(checkpoint, method="tagger", device="cpu", tuning=tuning)
    assert (ner.labels, found(ner)) == (("person", "city"), OLD)
    result = ner.learn(
        labelled("drug", 100), rehearse=[TEXT], save_to=tmp_path / "model", learning_rate=1e-2, epochs=10
    )
    assert result["step"] == 2
    assert [step["labels"] for step in read_history(tmp_path / "model")["steps"]] == [["person", "city"], ["drug"]]
    assert found(IncrementalNER.from_pretrained(tmp_path / "model", step=1)) == OLD
    ner.export(tmp_path / "plain")
    shutil.rmtree(checkpoint)
    assert found(ner) == stock(tmp_path / "plain") == [*OLD, ("aspirin", "drug")]
    assert found(IncrementalNER.from_pretrained(tmp_path / "plain")) == found(ner)


def test_an_export_opens_without_this_package(classifier, run, tmp_path):
    assert run("export", classifier, tmp_path / "plain")[0] == 0
    program = (
        "import sys; sys.modules['incremental_ner'] = None; from transformers import pipeline;"
        "print([r['word'] for r in pipeline('ner', sys.argv[1], aggregation_strategy='first')('we saw Ida in Oslo')])"
    )
    printed = subprocess.run([sys.executable, "-c", program, tmp_path / "plain"], capture_output=True, text=True)
    assert printed.stdout == "['Ida', 'Oslo']\n", printed.stderr


def test_export_names_its_types_and_warns_of_a_step_that_it_leaves_out(classifier, run, tmp_path):
    IncrementalNER.from_backbone(classifier, method="tagger").save_pretrained(model := tmp_path / "model")
    assert run("export", model, tmp_path / "a")[2].strip() == f"Wrote {tmp_path / 'a'}, with the types person, city."
    (model / UNFINISHED / "0a1b" / "checkpoint-4").mkdir(parents=True)
    assert "has an unfinished step" in run("export", model, tmp_path / "b")[2]


@pytest.mark.parametrize(("family", "sku"), [("bert", "KX-40"), ("roberta", "Hugo-40")])
def test_a_word_that_was_learned_whole_stays_whole(family, sku, tmp_path):
    ner = IncrementalNER.from_pretrained(save_classifier(tmp_path, ["O", "B-SKU"], {sku: "B-SKU"}, family))
    assert found(ner, f"we took {sku} then") == [(sku, "SKU")]
    assert found(ner, f"{sku} {sku}") == [(sku, "SKU")] * 2


def test_unnamed_tags_are_asked_for(run, tmp_path):
    checkpoint = save_classifier(tmp_path / "theirs", ["O", "B-x"], {"Oslo": "B-x"}, names=["LABEL_0", "LABEL_1"])
    data = write_jsonl(tmp_path / "drugs.jsonl", labelled("drug"))
    for words in (
        ["predict", checkpoint, "--text", "in Oslo"],
        ["learn", tmp_path / "model", data, "--backbone", checkpoint],
    ):
        code, _, err = run(*words)
        assert code == 2 and "LABEL_0" in err and "--checkpoint-tags" in err
        code, _, err = run(*words, "--checkpoint-tags", "O")
        assert code == 2 and "has 2 tags, but 1 names" in err
        code, out, _ = run(*words, "--checkpoint-tags", "O,B-city", *["--epochs", 1] * (words[0] == "learn"))
        assert code == 0 and ("learned drug" if words[0] == "learn" else "city") in out
    assert IncrementalNER.from_pretrained(tmp_path / "model").labels == ("city", "drug")
    assert run("export", checkpoint, tmp_path / "plain", "--checkpoint-tags", "O,B-town")[0] == 0
    assert stock(tmp_path / "plain", "in Oslo") == [("Oslo", "town")]


def test_a_tokenizer_without_offsets_is_refused(classifier, tmp_path):
    shutil.copytree(classifier, tmp_path / "slow", ignore=shutil.ignore_patterns("tokenizer*"))
    ByT5Tokenizer().save_pretrained(tmp_path / "slow")
    with pytest.raises(IncrementalNERError, match="no fast tokenizer"):
        IncrementalNER.from_backbone(tmp_path / "slow")


def test_a_plain_classifier_is_a_baseline_from_a_folder_or_the_hub(classifier, run, hub, tmp_path, monkeypatch):
    from huggingface_hub import HfApi

    monkeypatch.setenv("HF_TOKEN", TOKEN)
    HfApi().create_repo("them/ner")
    for file in classifier.iterdir():
        HfApi().upload_file(path_or_fileobj=file, path_in_repo=file.name, repo_id="them/ner")
    data = write_jsonl(tmp_path / "test.jsonl", toy_documents(20))
    for name in (classifier, "them/ner"):
        scores = json.loads(run("evaluate", name, data, "--json")[1])
        assert (scores["micro_f1"], scores["unscored_labels"]) == (1.0, ["drug"])


@pytest.mark.parametrize("tuning", ["full", "lora"])
def test_the_same_call_from_the_same_checkpoint_does_nothing(classifier, tuning, tmp_path):
    def learn():
        ner = IncrementalNER.from_backbone(classifier, method="tagger", tuning=tuning)
        return ner.learn(labelled("drug"), epochs=1, save_to=tmp_path, **QUICK)

    first, second = learn(), learn()
    assert (second["id"], second["date"], len(read_history(tmp_path)["steps"])) == (first["id"], first["date"], 2)


@pytest.mark.parametrize("heads", ["separate", "shared"])
def test_more_examples_of_an_inherited_type_leave_the_others(classifier, heads):
    ner = IncrementalNER.from_backbone(classifier, method="tagger", heads=heads)
    documents = [Document("we saw codeine and Ida", [Entity(7, 14, "city")])] * 8
    ner.learn(documents, epochs=60, **QUICK)
    assert found(ner, "we saw codeine and Ida") == [("codeine", "city"), ("Ida", "person")]


@pytest.mark.parametrize("backbone", ["classifier", "bart", "t5"])
def test_a_backbone_without_tokenizer_files_is_refused(backbone, request, tmp_path):
    shutil.copytree(request.getfixturevalue(backbone), tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises(IncrementalNERError, match="no tokenizer files"):
        IncrementalNER.from_backbone(tmp_path / "bare")


def test_a_sentencepiece_model_is_tokenizer_enough(t5, tmp_path):
    folder = shutil.copytree(t5, tmp_path / "old", ignore=shutil.ignore_patterns("tokenizer*"))
    texts, trained = (document.text for document in toy_documents(50)), io.BytesIO()
    special = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=texts, model_writer=trained, vocab_size=40, **special)
    (folder / "spiece.model").write_bytes(trained.getvalue())
    method = IncrementalNER.from_backbone(folder, prefix_hidden_size=8)._method
    expected = sentencepiece.SentencePieceProcessor(model_proto=trained.getvalue()).encode("we saw Ida")
    assert method.reader.windows(["we saw Ida"])[0].token_ids == expected


@pytest.mark.parametrize(("theirs", "ours"), [("ner_head.", "classifier."), ("body.", "bert.")])
def test_weights_under_other_names_are_refused(classifier, theirs, ours, tmp_path):
    file = shutil.copytree(classifier, tmp_path / "renamed") / "model.safetensors"
    weights = load_file(classifier / file.name)
    save_file({name.replace(ours, theirs): weight for name, weight in weights.items()}, file, {"format": "pt"})
    with pytest.raises(IncrementalNERError, match=f"no weight called {ours}"):
        IncrementalNER.from_backbone(file.parent)


@pytest.mark.parametrize("tuning", ["full", "lora"])
def test_a_head_that_had_no_bias_keeps_its_new_one_in_an_export(tuning, tmp_path):
    tokenizer, sizes = bert_tokenizer(), {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "token_classification_bias": False}
    config = AutoConfig.for_model("llama", vocab_size=len(tokenizer), id2label={0: "O", 1: "B-city"}, **sizes, **heads)
    AutoModelForTokenClassification.from_config(config).save_pretrained(tmp_path / "theirs")
    tokenizer.save_pretrained(tmp_path / "theirs")
    ner = IncrementalNER.from_backbone(tmp_path / "theirs", method="tagger", tuning=tuning, device="cpu")
    ner.learn(labelled("drug", 8), epochs=1, **QUICK)
    ner.export(tmp_path / "plain")
    bias = AutoModelForTokenClassification.from_pretrained(tmp_path / "plain").score.bias
    # The I row that it lacked starts at -10, and a new type's rows at -3.
    torch.testing.assert_close(bias.detach(), torch.tensor([0.0, 0, -10, -3, -3]), atol=0.1, rtol=0)
