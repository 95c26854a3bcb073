"""A step is all of its files, and an adapter knows its backbone."""

import json
import re
import shutil
from pathlib import Path

import pytest
from peft import PeftConfig
from transformers import AutoModel, pipeline

from incremental_ner import Backbone, IncrementalNER, IncrementalNERError, read_history, rollback
from incremental_ner.storage.history import History
from incremental_ner.storage.weights import add_step
from tests.tiny import QUICK, labelled, save_t5, start, write_jsonl

FIXTURES = Path(__file__).parents[1] / "fixtures"
LORA = {"tuning": "lora"}


def with_two_tokens_swapped(backbone):
    other = shutil.copytree(backbone, backbone.with_name("swapped"))
    text = (other / "tokenizer.json").read_text()
    (other / "tokenizer.json").write_text(re.sub('"[qz]"', lambda m: '"q"' if m[0] == '"z"' else '"z"', text))
    return other


def saved(backbone, folder, offset=0.0, **options):
    """The same weights every time."""
    method = start("pointer", backbone, **options).extended(["person"])
    method.add_offsets({"person": offset})
    add_step(folder, History("pointer", Backbone(str(backbone)), vars(method.options)), method, {})
    return folder


@pytest.mark.parametrize("change", [{"offset": -3.0}, {"window_tokens": 64}])
def test_steps_with_equal_weights_and_other_settings_do_not_pass_for_each_other(bart, change, hub, tmp_path):
    one, same, other = saved(bart, tmp_path / "a"), saved(bart, tmp_path / "b"), saved(bart, tmp_path / "c", **change)
    assert len({(folder / "step-1/model.safetensors").read_bytes() for folder in (one, other)}) == 1
    ids = [read_history(folder)["steps"][0]["id"] for folder in (one, same, other)]
    assert ids[0] == ids[1] != ids[2]
    with pytest.raises(IncrementalNERError, match="holds steps that this model lacks"):
        IncrementalNER.from_pretrained(other).save_pretrained(one)
    IncrementalNER.from_pretrained(one).push_to_hub("me/model")
    with pytest.raises(IncrementalNERError, match="that this model lacks"):
        IncrementalNER.from_pretrained(other).push_to_hub("me/model")


def test_nor_do_steps_of_format_2_whose_ids_are_equal(tmp_path):
    one, other = (shutil.copytree(FIXTURES / "format-2/pointer", tmp_path / name) for name in "ab")
    IncrementalNER.from_pretrained(other).save_pretrained(one)
    config = json.loads((other / "step-2/config.json").read_text())
    (other / "step-2/config.json").write_text(json.dumps({**config, "type_offsets": {"city": -3}}))
    with pytest.raises(IncrementalNERError, match="holds steps that this model lacks"):
        IncrementalNER.from_pretrained(other).save_pretrained(one)


def test_a_checkpoint_that_an_older_release_saved_as_step_1_is_known_again(tmp_path):
    folder = shutil.copytree(FIXTURES / "format-2/tagger", tmp_path / "model")
    first = rollback(folder, 1)["steps"][0]["id"]
    for _ in range(2):
        ner = IncrementalNER.from_backbone(FIXTURES / "format-2/classifier", method="tagger")
        assert ner.learn(labelled("drug", 8), epochs=1, save_to=folder, **QUICK)["step"] == 2
    assert read_history(folder)["steps"][0]["id"] == first


@pytest.mark.parametrize(("name", "options"), [("t5", {}), ("bart", LORA), ("bert", {"method": "tagger", **LORA})])
def test_an_adapter_refuses_a_retrained_backbone_and_takes_a_copy_of_its_own(name, options, request, tmp_path):
    backbone = shutil.copytree(request.getfixturevalue(name), tmp_path / "backbone")
    ner = IncrementalNER.from_backbone(backbone, **options)
    ner.learn(labelled("person", 8), epochs=1, save_to=tmp_path / "model", **QUICK)
    model = AutoModel.from_pretrained(backbone)
    shutil.copytree(backbone, tmp_path / "copy", ignore=lambda *_: ["model.safetensors"])
    model.save_pretrained(tmp_path / "copy", max_shard_size="50KB")
    list(model.parameters())[7].data += 0.01
    model.save_pretrained(backbone)
    with pytest.raises(IncrementalNERError, match=r"trained on other weights.*backbone="):
        IncrementalNER.from_pretrained(tmp_path / "model")
    with pytest.raises(IncrementalNERError, match="trained on other weights"):
        IncrementalNER.from_pretrained(tmp_path / "model", backbone=with_two_tokens_swapped(tmp_path / "copy"))
    if name != "bert":
        with pytest.raises(IncrementalNERError, match="trained on other weights"):
            ner.export(tmp_path / "export")
    copied = IncrementalNER.from_pretrained(tmp_path / "model", backbone=tmp_path / "copy")
    assert copied.predict("we saw Ida") == ner.predict("we saw Ida")


@pytest.mark.parametrize("fate", ["moved", "retrained"])
def test_the_remedy_for_a_lost_backbone_works_for_learn_too(t5, fate, run, tmp_path):
    backbone, data = shutil.copytree(t5, tmp_path / "backbone"), write_jsonl(tmp_path / "a.jsonl", labelled("city", 8))
    IncrementalNER.from_backbone(backbone).learn(labelled("person", 8), epochs=1, save_to=tmp_path / "model", **QUICK)
    shutil.rmtree(backbone)
    if fate == "retrained":
        save_t5(backbone, layers=1)
    code, _, err = run("learn", tmp_path / "model", data, "--epochs", 1)
    assert code == 2 and "--backbone" in err
    assert run("learn", tmp_path / "model", data, "--epochs", 1, "--backbone", t5)[0] == 0
    assert PeftConfig.from_pretrained(tmp_path / "model/step-2").base_model_name_or_path == str(t5)


def test_an_open_model_outlives_a_rollback_of_its_folder(model, tmp_path):
    tag = pipeline("incremental-ner", model=str(model))
    rollback(model, 1)
    tag.save_pretrained(tmp_path / "copy")
    assert read_history(tmp_path / "copy")["labels"] == ["person", "city"]
