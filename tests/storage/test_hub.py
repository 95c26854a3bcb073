"""Pushing and loading, through the real `huggingface_hub` client."""

import re

import pytest
import torch
from huggingface_hub import HfApi
from peft import AutoPeftModelForSeq2SeqLM, PeftModel, get_peft_model
from transformers import AutoModelForSeq2SeqLM, pipeline

from incremental_ner import (
    DynamicPrefixConfig,
    IncrementalNER,
    IncrementalNERError,
    PointerBartForEntityTriplets,
    read_history,
)
from tests.storage.stand_in_hub import TOKEN
from tests.tiny import QUICK, labelled

TEXT = "we saw Ida in Oslo"


def found(ner):
    return [(entity.text, entity.label) for entity in ner.predict(TEXT)]


def test_each_step_is_uploaded_once_and_has_a_revision(hub, learned, tmp_path):
    IncrementalNER.from_pretrained(learned[1], step=1).push_to_hub("me/model")
    hub.offered.clear()
    assert learned[0].push_to_hub("model") == f"{hub.url}/me/model"
    assert [path for path in hub.offered if "safetensors" in path or "step-1" in path] == ["step-2/model.safetensors"]
    commits = len(hub.repositories["me/model"].commits)
    learned[0].push_to_hub("me/model")
    assert len(hub.repositories["me/model"].commits) == commits

    ner = IncrementalNER.from_pretrained("me/model")
    assert ner.predict(TEXT) == learned[0].predict(TEXT)
    assert [path for path in hub.downloads if "safetensors" in path] == ["step-2/model.safetensors"]
    for keywords in ({"step": 1}, {"revision": "step-1"}):
        assert found(IncrementalNER.from_pretrained("me/model", **keywords)) == [("Ida", "person")]
    for step, types in (("step-1", ["person"]), ("step-2", ["person", "city"])):
        assert PointerBartForEntityTriplets.from_pretrained("me/model", revision=step).config.entity_types == types
    assert [row["word"] for row in pipeline("incremental-ner", model="me/model")(TEXT)] == ["Ida", "Oslo"]
    ner.save_pretrained(tmp_path)
    assert read_history(tmp_path) == read_history("me/model") == read_history(learned[1])
    assert found(IncrementalNER.from_pretrained(tmp_path, step=1)) == [("Ida", "person")]


def test_the_card_has_the_scores_and_a_snippet_that_runs_and_keeps_its_owners_words(hub, learned, capsys):
    HfApi().create_repo("me/model")
    HfApi().upload_file(path_or_fileobj=b"---\nlicense: mit\n---\nOurs.", path_in_repo="README.md", repo_id="me/model")
    learned[0].push_to_hub("me/model")
    card = hub.repositories["me/model"].files("main")["README.md"].decode()
    assert card.startswith("---\nlicense: mit\n---\nOurs.\n")
    assert f"| 2 | city | 540 | {100 * learned[2]['scores']['micro_f1']:.1f} |" in card
    exec(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1].replace("Your text goes here.", TEXT))
    assert "person Ida 7 10" in capsys.readouterr().out


def test_a_published_step_is_replaced_only_by_force(hub, learned):
    learned[0].push_to_hub("me/model")
    other = IncrementalNER.from_pretrained(learned[1], step=1)
    with pytest.raises(IncrementalNERError, match=r"has a step 2 .*force=True"):
        other.push_to_hub("me/model")
    other.learn(labelled("drug", 8), epochs=1, **QUICK)
    with pytest.raises(IncrementalNERError, match="has a step 2"):
        other.push_to_hub("me/model")
    assert read_history("me/model")["labels"] == ["person", "city"]
    other.push_to_hub("me/model", force=True)
    for revision in ("main", "step-2"):
        assert IncrementalNER.from_pretrained("me/model", revision=revision).labels == ("person", "drug")
    assert PointerBartForEntityTriplets.from_pretrained("me/model", revision="step-2").config.entity_types[1] == "drug"


@pytest.mark.parametrize("route", ["/commit/main", "/branch/step-2", "/commit/step-2"])
def test_a_push_that_was_cut_off_is_finished_by_the_next(hub, learned, route):
    hub.refuse = route
    with pytest.raises(IncrementalNERError, match="cannot be pushed"):
        learned[0].push_to_hub("me/model")
    hub.refuse = None
    learned[0].push_to_hub("me/model")
    weights = hub.repositories["me/model"].files("step-2")["model.safetensors"]
    assert weights == (learned[1] / "step-2/model.safetensors").read_bytes()


def test_a_private_model_needs_its_token(hub, learned):
    learned[0].push_to_hub("me/model", private=True, token=TOKEN)
    with pytest.raises(IncrementalNERError, match=r"no me/model/incremental_ner\.json here, and the Hub"):
        IncrementalNER.from_pretrained("me/model", token="hf_other", cache_dir=learned[1].parent / "empty")
    assert IncrementalNER.from_pretrained("me/model", token=TOKEN).labels == ("person", "city")


def test_adapters_keep_to_their_backbones_revision(hub, t5, learned):
    HfApi().create_repo("me/t5")
    first = HfApi().upload_folder(repo_id="me/t5", folder_path=t5).oid
    with pytest.raises(IncrementalNERError, match="holds another model"):
        learned[0].push_to_hub("me/t5")
    ner = IncrementalNER.from_backbone("me/t5", prefix_hidden_size=8)
    for label in ("person", "city"):
        ner.learn(labelled(label, 8), epochs=2, **QUICK)
    ner.push_to_hub("me/model")
    HfApi().upload_file(path_or_fileobj=b"broken", path_in_repo="model.safetensors", repo_id="me/t5")
    assert read_history("me/model")["backbone_revision"] == first
    assert IncrementalNER.from_pretrained("me/model").predict(TEXT) == ner.predict(TEXT)
    assert AutoPeftModelForSeq2SeqLM.from_pretrained(
        "me/model", revision="step-2"
    ).active_peft_config.block_lengths == [10, 10]
    base = AutoModelForSeq2SeqLM.from_pretrained(t5)
    assert PeftModel.from_pretrained(base, "me/model", revision="step-1").active_peft_config.block_lengths == [10]


def test_a_lone_adapter_pushes_itself(hub, t5):
    config = DynamicPrefixConfig(task_type="SEQ_2_SEQ_LM", hidden_size=8)
    adapter = get_peft_model(AutoModelForSeq2SeqLM.from_pretrained(t5), config).eval()
    adapter.push_to_hub("me/adapter")
    loaded = PeftModel.from_pretrained(AutoModelForSeq2SeqLM.from_pretrained(t5), "me/adapter")
    inputs = {"input_ids": torch.tensor([[5, 6, 1]]), "decoder_input_ids": torch.tensor([[0, 7]])}
    torch.testing.assert_close(loaded(**inputs).logits, adapter(**inputs).logits)


def test_a_private_push_into_a_public_repository_uploads_nothing(hub, learned):
    HfApi().create_repo("me/model")
    with pytest.raises(IncrementalNERError, match="exists and is public"):
        learned[0].push_to_hub("me/model", private=True, token=TOKEN)
    assert hub.offered == []
    hub.repositories["me/model"].private = True
    learned[0].push_to_hub("me/model", private=True, token=TOKEN)
    assert "step-2/model.safetensors" in hub.offered


def test_force_removes_another_models_files_and_keeps_the_rest(hub, t5, learned):
    HfApi().create_repo("me/model")
    HfApi().upload_folder(repo_id="me/model", folder_path=t5)
    for name in ("adapter_config.json", "adapter_model.safetensors", "LICENSE", "notes.bin"):
        HfApi().upload_file(path_or_fileobj=b"{}", path_in_repo=name, repo_id="me/model")
    learned[0].push_to_hub("me/model", force=True)
    root = {path for path in hub.repositories["me/model"].files("main") if "/" not in path}
    assert root == {"LICENSE", "notes.bin", "README.md", "config.json", "incremental_ner.json"}
    assert PointerBartForEntityTriplets.from_pretrained("me/model", revision="step-1").config.entity_types == ["person"]


@pytest.mark.parametrize("adapter", [False, True])
def test_the_token_and_the_cache_reach_a_plain_classifier_and_a_backbone(hub, classifier, t5, adapter, tmp_path):
    HfApi().create_repo(name := "me/theirs", private=True)
    HfApi(token=TOKEN).upload_folder(repo_id=name, folder_path=t5 if adapter else classifier)
    if adapter:
        ner = IncrementalNER.from_backbone(name, token=TOKEN, cache_dir=tmp_path / "first", prefix_hidden_size=8)
        ner.learn(labelled("person", 8), epochs=1, save_to=(name := tmp_path / "model"), **QUICK)
        ner.export(tmp_path / "export")
        assert not any(TOKEN in path.read_text() for path in name.rglob("*.json"))
    cache = tmp_path / "cache"
    with pytest.raises(IncrementalNERError):
        IncrementalNER.from_pretrained(name, token=TOKEN, cache_dir=cache, local_files_only=True)
    online = IncrementalNER.from_pretrained(name, token=TOKEN, cache_dir=cache)
    assert [*cache.glob("*theirs/snapshots/*/model.safetensors")]
    hub.refuse = "."
    assert IncrementalNER.from_pretrained(name, cache_dir=cache, local_files_only=True).labels == online.labels
