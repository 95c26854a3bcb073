import itertools
import json
import runpy
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import datasets
import pytest
import torch
from peft import AutoPeftModelForSeq2SeqLM
from safetensors.torch import load_file
from transformers import AutoModelForTokenClassification, ViTConfig

from incremental_ner import Document, Entity, IncrementalNER, IncrementalNERError, PointerBartForEntityTriplets
from tests.tiny import QUICK, UNTIL_IT_FINDS, labelled, toy_documents

TEXTS = [document.text for document in toy_documents(16, seed=4)]


def test_two_steps(learned):
    ner, folder, result = learned
    assert len({path.stat().st_mode for path in (folder / "step-2").iterdir()}) == 1
    with pytest.raises(IncrementalNERError, match="Give it as MODEL, or to from_pretrained"):
        IncrementalNER.from_backbone(folder)
    assert ner.labels == ("person", "city")
    assert [replace(entity, score=None) for entity in ner.predict("we saw Ida  in Oslo")] == [
        Entity(7, 10, "person", "Ida"),
        Entity(15, 19, "city", "Oslo"),
    ]
    scores = ner.evaluate(toy_documents(50, seed=3))
    assert scores.micro_f1 > 0.95
    assert (list(scores.per_label), scores.unscored_labels) == (["person", "city"], ("drug",))
    result = json.loads(json.dumps(result))
    assert (result["step"], result["labels"], result["training"]["train_documents"]) == (2, ["city"], 540)
    assert result["scores"]["micro_f1"] > 0.95 and result["retention"]["person"] > 0.95


def test_every_way_to_make_a_model_saves_and_reloads_each_step(kind, tmp_path):
    name, backbone, options = kind
    ner, predictions = IncrementalNER.from_backbone(backbone, method=name, **options), []
    for label in ("person", "city"):
        ner.learn(labelled(label, 60), **UNTIL_IT_FINDS)
        ner.save_pretrained(tmp_path)
        predictions.append(list(ner.predict_many(TEXTS)))
    assert any(predictions[1]) and predictions[0] != predictions[1]
    for step, expected in enumerate(predictions, start=1):
        assert list(IncrementalNER.from_pretrained(tmp_path, step=step).predict_many(TEXTS)) == expected
    if name == "prefix":
        assert AutoPeftModelForSeq2SeqLM.from_pretrained(tmp_path / "step-2").active_peft_config.block_lengths == [
            10,
            10,
        ]
    elif name == "tagger" and not options:
        assert AutoModelForTokenClassification.from_pretrained(tmp_path / "step-2").config.id2label[3] == "B-city"
    elif name == "pointer" and not options:
        assert PointerBartForEntityTriplets.from_pretrained(tmp_path / "step-2").config.entity_types == [
            "person",
            "city",
        ]


def test_predicting_in_bfloat16_does_not_round_the_older_blocks(t5, tmp_path):
    ner = IncrementalNER.from_backbone(t5, dtype="bfloat16", prefix_hidden_size=8)
    for label in ("person", "city"):
        ner.learn(labelled(label, 8), epochs=2, **QUICK)
    ner.save_pretrained(tmp_path)
    first, second = (load_file(tmp_path / f"step-{n}" / "adapter_model.safetensors") for n in (1, 2))
    assert all(torch.equal(second[name][:10], block) for name, block in first.items())


def test_a_lora_step_goes_on_from_the_adapter_and_not_from_its_merged_copy(bart, tmp_path):
    ner = IncrementalNER.from_backbone(bart, tuning="lora")
    ner.learn(labelled("person", 8), epochs=2, **QUICK)
    ner.learn(labelled("city", 8), epochs=2, learning_rate=1e-12)
    ner.save_pretrained(tmp_path)
    first, second = (load_file(tmp_path / f"step-{n}" / "adapter_model.safetensors") for n in (1, 2))
    learned = {name: weight for name, weight in first.items() if "lora_B" in name}
    assert max(weight.abs().max() for weight in learned.values()) > 1e-3
    torch.testing.assert_close({name: second[name] for name in learned}, learned)


def test_the_seed_decides_the_step(bart, tmp_path):
    ids = []
    for number, seed in enumerate([1, 1, 2]):
        ner = IncrementalNER.from_backbone(bart)
        ner.learn(labelled("person"), epochs=1, seed=seed, **QUICK)
        ner.save_pretrained(tmp_path / str(number))
        ids.append(json.loads((tmp_path / str(number) / "incremental_ner.json").read_text())["steps"][0]["id"])
    assert ids[0] == ids[1] != ids[2]


def test_blank_texts_keep_their_place_and_texts_are_read_lazily(learned):
    results = learned[0].predict_many(itertools.cycle(["", " \n", "we saw Ida"]))
    assert [len(entities) for entities in itertools.islice(results, 4)] == [0, 0, 1, 0]


def test_a_table_is_refused_and_its_column_is_read(learned):
    ner, rows = learned[0], datasets.Dataset.from_dict({"text": TEXTS[:2]})
    for texts, message in [(rows[:], "one column"), (rows.to_pandas(), "one column"), (None, "not NoneType")]:
        with pytest.raises(IncrementalNERError, match=message):
            ner.predict_many(texts)
    assert list(ner.predict_many(rows["text"])) == list(ner.predict_many(TEXTS[:2]))


def test_a_long_text_is_read_to_its_end(learned):
    text = "we saw and then left " * 200 + "with Ida"
    assert [entity.start for entity in learned[0].predict(text) if entity.text == "Ida"] == [len(text) - 3]


def test_min_score_drops_the_less_sure(learned):
    entities = learned[0].predict("we saw Ida in Oslo")
    surest = max(entities, key=lambda entity: entity.score)
    assert learned[0].predict("we saw Ida in Oslo", min_score=surest.score) == [surest] != entities


def test_threads_share_a_model(learned):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(learned[0].predict, TEXTS)) == [learned[0].predict(text) for text in TEXTS]


def test_stray_spans_of_a_known_type_do_not_erase_it(learned):
    ner = IncrementalNER.from_pretrained(learned[1])
    documents = [
        Document(d.text, [e for e in d.entities if e.label == "drug" or (e.label == "person" and int(d.id) < 4)])
        for d in toy_documents(200, seed=2)
    ]
    assert ner.learn(documents, **QUICK)["labels"] == ["drug"]
    assert ner.evaluate(toy_documents(50, seed=3)).per_label["person"].f1 > 0.9


@pytest.mark.parametrize(
    ("documents", "keywords", "message"),
    [
        ([Document("Ida", [Entity(0, 3, "Person")])], {}, "'Person', and the model knows 'person'"),
        (labelled("drug"), {"labels": ["Drug"]}, r"'Drug', but the data's types are \['drug'\]"),
        (labelled("drug"), {"labels": "drug"}, "list of types"),
        (labelled("drug"), {"labels": []}, "labels is empty"),
        ([], {}, "no entities"),
        ("drugs.jsonl", {}, "read_documents"),
        ([*labelled("drug"), Document("we", [], ["city"], "last")], {}, "last is not annotated for 'drug'"),
        (labelled("drug"), {"epoch": 3}, "no argument 'epoch'"),
        (labelled("drug"), {"dev": [Document("May", [Entity(0, 3, "date")])]}, "dev data has no entity of"),
        (labelled("drug"), {"self_entropy": "false"}, "type bool"),
        (labelled("drug"), {"learning_rate": "1e-4"}, "type float"),
        (labelled("drug"), {"per_device_train_batch_size": 0}, "above 0"),
        (labelled("drug"), {"lr_scheduler_type": "steep"}, "steep"),
        (labelled("drug"), {"confidence_thresholds": {"Person": 0.5}}, "names 'Person'"),
        ([Document("aspirin", [Entity(0, 6, "drug")])], {}, "the first is 'aspiri'"),
        (labelled("drug"), {"epochs": 0}, "above 0"),
        (labelled("drug"), {"learning_rate": 1e30, "warmup_steps": 0}, "loss is nan"),
    ],
)
def test_a_step_that_fails_says_why_and_changes_nothing(learned, documents, keywords, message):
    ner = learned[0]
    before = ner.predict(TEXTS[0])
    with pytest.raises(IncrementalNERError, match=message):
        ner.learn(documents, **keywords)
    assert (ner.labels, ner.predict(TEXTS[0])) == (("person", "city"), before)


def test_a_backbone_or_option_that_does_not_fit_is_named(t5, tmp_path):
    ViTConfig().save_pretrained(tmp_path)
    for backbone, keywords, message in [
        (tmp_path, {}, "No method can use .* 'vit'"),
        (tmp_path / "nothing", {}, "cannot be loaded"),
        (t5, {"method": "pointer"}, "needs BART"),
        (t5, {"method": "dpi"}, "pointer, prefix"),
        (t5, {"tuning": "lora"}, "no option 'tuning'"),
        (t5, {"dynamic_prefix": "false"}, "type bool"),
        (t5, {"instruction": "Find {kinds}"}, "needs {types}"),
        (t5, {"dtype": "float16"}, "overflows"),
    ]:
        with pytest.raises(IncrementalNERError, match=message):
            IncrementalNER.from_backbone(backbone, **keywords)


def test_saving_never_replaces_a_step_or_another_model(learned, bart, tmp_path):
    folder = shutil.copytree(learned[1], tmp_path / "model")
    with pytest.raises(IncrementalNERError, match="would be lost"):
        IncrementalNER.from_pretrained(folder, step=1).save_pretrained(folder)
    with pytest.raises(IncrementalNERError, match="belongs to something else"):
        learned[0].save_pretrained(bart)
    assert IncrementalNER.from_pretrained(folder).labels == ("person", "city")


def test_the_demo_runs_and_says_what_its_corpus_is(bert, capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples/demo.py"))["main"](str(bert))
    printed = capsys.readouterr().out
    assert [line.split()[0] for line in printed.splitlines()[-8:-2]] == [
        "F1",
        "person",
        "city",
        "drug",
        "(micro)",
        "(macro)",
    ]
    assert "synthetic and model-labelled" in printed
