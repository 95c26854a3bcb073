"""Unlabelled text teaches how rare a new type is."""

import json
import random
from collections import Counter
from types import SimpleNamespace

import pytest
import torch

from incremental_ner import Document, Entity, IncrementalNER
from incremental_ner.experiment import parse_settings, run_experiment
from incremental_ner.learning import negatives, trainer, unlabelled
from incremental_ner.learning.batches import LikeLengthSampler
from incremental_ner.learning.examples import Example
from incremental_ner.learning.losses import trust_in
from incremental_ner.learning.plan import Plan, Request
from incremental_ner.learning.unlabelled import Unlabelled, is_english
from incremental_ner.methods.detector import states
from incremental_ner.methods.rarity import spared_among
from incremental_ner.text import Span
from tests.tiny import FILLERS, NAMES, QUICK, arguments, labelled, start, toy_documents, write_jsonl

OTHERS = [*NAMES["person"], *NAMES["city"]]


def taking(words, count, seed):
    draw = random.Random(seed)
    return [
        f"{' '.join(draw.sample(FILLERS[:4], 3))} took {draw.choice(words)} {draw.choice(FILLERS)}"
        for _ in range(count)
    ]


def examples(count=40):
    """Whatever follows "took" is a drug here."""
    spans = [(text, text.index("took ") + 5) for text in taking(NAMES["drug"], count, seed=0)]
    return [Document(text, [Entity(at, text.index(" ", at), "drug")]) for text, at in spans]


def plan(documents, known=(), **settings):
    given = {"dev": None, "labels": None, "epochs": None, "seed": 0, **settings}
    return Plan.of(Request(documents, **given), known=known)


def finds_after(method, backbone, rehearse=None):
    """In 40 texts with another word after "took", and in 40 with a drug there."""
    ner = IncrementalNER.from_backbone(backbone, method=method, dtype="float32")
    plain = {} if method == "detector" else {"negative_copies": 0, "list_copies": 0}
    ner.learn(examples(), rehearse=rehearse, **QUICK, **plain)
    return [sum(map(len, ner.predict_many(taking(words, 40, seed=2)))) for words in (OTHERS, NAMES["drug"])]


@pytest.mark.parametrize("method", ["detector", "tagger"])
def test_a_rare_type_loses_its_false_finds(method, bert):
    before, after = finds_after(method, bert), finds_after(method, bert, taking(OTHERS, 15, seed=1))
    assert before[0] >= 10 and after[0] <= before[0] / 2 and before[1] == after[1] == 40


@pytest.mark.parametrize(("method", "backbone"), [("detector", "bert"), ("tagger", "bert"), ("pointer", "bart")])
def test_a_type_that_is_in_every_unlabelled_text_is_spared(method, backbone, request):
    assert finds_after(method, request.getfixturevalue(backbone), taking(NAMES["drug"], 200, seed=1))[1] == 40


def test_a_fine_tuned_method_learns_the_texts_whose_finds_are_all_unsure(monkeypatch):
    """Of 30 finds 10 are sure, which is a share of 0.2, so the surest 7 are spared."""
    scores = [[0.9999], *([0.9999 - n / 1e5] for n in range(9)), [0.99999, 0.6], *[[0.7]] * 19, []]
    own = [Example(SimpleNamespace(window=each), {}, n > 0, n > 0) for n, each in enumerate(scores)]
    monkeypatch.setattr(
        negatives, "predict_windows", lambda _, windows: [[Span(0, 0, "drug", s) for s in each] for each in windows]
    )
    assert negatives.negatives_among(own, None, ["drug"]) == [7, 8, 9, *range(11, 30)]


def test_an_assumed_label_weighs_as_much_as_the_model_believes_it():
    log_probs = torch.tensor([[[0.9, 0.1], [0.02, 0.98]]], requires_grad=True).log()
    trust = trust_in(log_probs, labels=torch.tensor([[0, 0]]))
    assert trust[0].tolist() == pytest.approx([0.9, 0.02]) and not trust.requires_grad


@pytest.mark.parametrize("chosen", [[], [7, 9, 11]])
def test_only_the_chosen_background_takes_turns_and_epochs_keep_their_length(chosen):
    pools = {"rehearsed": range(4, 6), "background": range(6, 18), "negatives": lambda: chosen}
    epochs = [[*LikeLengthSampler([(1, 1)] * 18, batch_size=2, seed=0, epoch=lambda n=n: n, **pools)] for n in range(3)]
    assert [len(epoch) for epoch in epochs] == [8] * 3 and all({*range(6)} <= {*epoch} for epoch in epochs)
    assert Counter(n for epoch in epochs for n in epoch if n >= 6) == dict.fromkeys(chosen, 2)


@pytest.mark.parametrize(
    ("sure", "unsure", "spared"), [(0, 0, 0), (0, 100, 3), (10, 170, 8), (56, 124, 153), (100, 80, 230)]
)
def test_the_share_of_sure_finds_says_how_many_are_spared(sure, unsure, spared):
    """At a share of 0.28, 76 finds are probably true, and half of the other 154 are spared too."""
    assert spared_among([7] * sure + [5] * unsure + [-1] * 50, [10, 12, 30], sure_from=0.5) == spared


def test_no_unlabelled_text_is_both_taught_and_counted(built_in):
    assert len(set(built_in)) == len(built_in) == 1001
    own, users = ["The nurse gave him aspirin for the pain."], [f"This is the user's line {n}." for n in range(2000)]
    text = Unlabelled.of(users, own, background=True, seed=0)
    assert (len(text.built_in), len(text.background)) == (801, 1600)
    assert sorted([*text.built_in, *text.spare_built_in]) == sorted(built_in)
    assert sorted([*text.background, *text.spare]) == sorted(users)
    none = Unlabelled.of(users, own, background=False, seed=0)
    assert none.background == none.built_in == []


def test_a_type_that_is_common_in_the_users_text_is_still_rare_in_the_built_in_one(bert, monkeypatch):
    drugs = taking(NAMES["drug"], 200, seed=1)
    without = finds_after("detector", bert, drugs)
    monkeypatch.setattr(unlabelled, "ordinary_sentences", lambda: taking(OTHERS, 15, seed=1))
    monkeypatch.setattr(unlabelled, "is_english", lambda texts: True)
    false, true = finds_after("detector", bert, drugs)
    assert without[0] >= 10 and false <= without[0] / 2 and true == 40


@pytest.mark.parametrize(
    ("text", "english"),
    [
        ("any cheap sushi places open late near me", True),
        ("2 cups flour, 1 teaspoon baking soda, a pinch of salt and 3 large eggs", True),
        ("Die Ärztin hat ihm gestern in Berlin Ibuprofen gegen die Schmerzen verschrieben.", False),
        ("Le médecin lui a prescrit du paracétamol pour une semaine à Paris.", False),
        ("De dokter heeft hem gisteren aspirine voor de pijn gegeven.", False),
        ("张三现任北京某公司董事长。", False),
    ],
)
def test_other_languages_get_no_built_in_sentences(built_in, text, english):
    assert is_english([text]) == english
    assert bool(Unlabelled.of([], [text], background=True, seed=0).built_in) == english


def test_negatives_can_be_turned_off_and_a_protocol_has_none(built_in, bert, classifier, run, tmp_path):
    data = write_jsonl(tmp_path / "drugs.jsonl", labelled("drug"))
    for name, flags, expected in (("on", [], 801), ("off", ["--no-negatives"], 0)):
        out = run("learn", tmp_path / name, data, "--backbone", classifier, "--epochs", 1, "--json", *flags)[1]
        assert json.loads(out)["training"]["background_texts"] == expected
    flags = f"--model_name_or_path={bert} --output_dir={tmp_path / 'run'} --dataset=demo --use_cpu"
    results = run_experiment(parse_settings([*flags.split(), "--max_steps=1", "--stop_after_step=1"]))
    assert results["steps"][0]["background_texts"] == 0


def test_small_data_is_learned_whole_and_large_data_keeps_a_scarce_types_examples():
    assert [len(part) for part in (plan(examples(299)).train, plan(examples(300)).held_out)] == [299, 30]
    scarce = [Document("we saw Oslo", [Entity(7, 11, "city")])] * 29
    held = plan([*examples(300), *scarce]).held_out
    assert 20 < len(held) <= 32 and all(document.entities[0].label == "drug" for document in held)


def test_finds_in_unlabelled_text_are_counted_and_shown_but_never_stored(classifier, run, tmp_path):
    texts = [f"{document.text} then" for document in toy_documents(40, seed=7)]
    (tmp_path / "check.txt").write_text("\n".join(texts))
    words = ["learn", tmp_path / "model", write_jsonl(tmp_path / "drugs.jsonl", labelled("drug", 60))]
    code, out, _ = run(*words, "--backbone", classifier, "--check", tmp_path / "check.txt")
    drugs = sum(word in NAMES["drug"] for text in set(texts) for word in text.split())
    assert code == 0 and f"New types, in {len(set(texts))} texts of --check" in out and out.count(" drug]") >= 5
    assert "too few to tell" in out
    manifest = (tmp_path / "model/incremental_ner.json").read_text()
    assert json.loads(manifest)["steps"][1]["finds"]["counts"] == {"drug": drugs}
    assert not any(name in manifest for name in NAMES["drug"])


def test_a_detector_reads_each_text_once(classifier, monkeypatch):
    ner, seen, encoded = IncrementalNER.from_backbone(classifier), Counter(), states._encoded

    def counted(encoder, windows):
        seen.update(window.text for window in windows)
        return encoded(encoder, windows)

    monkeypatch.setattr(states, "_encoded", counted)
    for number, label in enumerate(["drug", "drug", "city"]):
        documents = [Document(f"{d.text} {n}", d.entities) for n, d in enumerate(labelled(label, 90, seed=number))]
        train, dev, others = documents[:20], documents[20:30], [document.text for document in documents[30:]]
        seen.clear()
        ner.learn(train, dev=dev, rehearse=others, **QUICK)
        assert seen == {document.text: 1 for document in documents}
    seen.clear()
    ner.suggest(others, label="drug")
    assert seen == dict.fromkeys(others, 1)


def test_a_resumed_step_goes_on_with_the_negatives_that_it_chose(bert, tmp_path, monkeypatch):
    surveys = []
    monkeypatch.setattr(trainer, "negatives_among", lambda *_, **__: surveys.append(1) or [16 + len(surveys)])

    def weights(folder, **resuming):
        method, values = start("tagger", bert).extended(["drug"]), {"max_steps": -1, "num_train_epochs": 4}
        settings = arguments(folder, save_strategy="epoch", per_device_train_batch_size=8, **values)
        data = {"train_dataset": examples(16), "background": taking(OTHERS, 16, seed=1)}
        trainer.IncrementalSeq2SeqTrainer(method, settings, **data).train(**resuming)
        return torch.cat([weight.detach().flatten() for weight in method.model.parameters()])

    unbroken = weights(tmp_path)
    assert torch.equal(weights(tmp_path / "again", resume_from_checkpoint=str(tmp_path / "checkpoint-9")), unbroken)
    assert surveys == [1]
