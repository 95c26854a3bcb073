import json

import pytest

from incremental_ner import IncrementalNER, IncrementalNERError

MANIFEST = "incremental_ner.json"


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json", "tokenizer_config.json"])
def test_a_cut_off_or_missing_file_is_named(model, name):
    path = model / "step-2" / name
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(IncrementalNERError, match=f"step-2/{name} is cut off"):
        IncrementalNER.from_pretrained(model)
    path.unlink()
    with pytest.raises(IncrementalNERError, match=f"step-2/{name} is missing"):
        IncrementalNER.from_pretrained(model)
    assert IncrementalNER.from_pretrained(model, step=1).labels == ("person",)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (MANIFEST, lambda m: m.update(format_version=4), "has format version 4.*Upgrade"),
        (MANIFEST, lambda m: m.pop("method"), "is damaged"),
        (MANIFEST, lambda m: m.update(method="other"), "no method called 'other'"),
        (MANIFEST, lambda m: m["steps"][1].update(labels="city"), "is damaged"),
        (MANIFEST, lambda m: m["steps"][1].update(window_limits={"window": 3}), "is damaged"),
        (MANIFEST, lambda m: m["steps"][1].update(step="../x"), "do not follow"),
        (MANIFEST, lambda m: m["steps"][1].update(id="../x"), "outside its folder"),
        (MANIFEST, lambda m: m["steps"][1].update(files={"../step-1/config.json": None}), "outside its folder"),
        (MANIFEST, lambda m: m["steps"][1].update(files={"/a/model.safetensors": ""}), "outside its folder"),
        (MANIFEST, lambda m: m.update(backbone="../bart"), "outside its folder"),
        ("step-2/config.json", lambda m: m.update(type_offsets={"city": -3}), "changed"),
        ("step-2/config.json", lambda m: m.update(transformers_weights="../a.safetensors"), "outside its folder"),
        ("step-2/tokenizer_config.json", lambda m: m.update(tokenizer_file="/a/b.json"), "outside its folder"),
    ],
)
def test_metadata_that_is_wrong_or_leads_outside_is_refused(model, name, change, message):
    metadata = json.loads((model / name).read_text())
    change(metadata)
    (model / name).write_text(json.dumps(metadata))
    with pytest.raises(IncrementalNERError, match=f"{name}.*{message}"):
        IncrementalNER.from_pretrained(model)


def test_a_foreign_or_mixed_folder_is_refused(model, bart):
    with pytest.raises(IncrementalNERError, match=f"{MANIFEST} cannot be read"):
        IncrementalNER.from_pretrained(bart)
    (model / "step-2/adapter_config.json").write_text("{}")
    with pytest.raises(IncrementalNERError, match=r"adapter_config\.json is not of this step"):
        IncrementalNER.from_pretrained(model)
    (model / "step-1/model.safetensors").replace(model / "step-2/model.safetensors")
    with pytest.raises(IncrementalNERError, match="from another run"):
        IncrementalNER.from_pretrained(model)
    (model / MANIFEST).write_text('{"format_')
    with pytest.raises(IncrementalNERError, match=f"{MANIFEST} is damaged"):
        IncrementalNER.from_pretrained(model)


@pytest.mark.parametrize(
    ("name", "contents"),
    [("._config.json", b"\0\5\26\7"), ("predictions.json", b"[]"), ("scores.json", b'{"test_file": "../test.txt"}')],
)
def test_a_stray_file_in_a_step_is_ignored(model, name, contents, tmp_path):
    (model / "step-2" / name).write_bytes(contents)
    IncrementalNER.from_pretrained(model).save_pretrained(tmp_path / "copy")
    assert IncrementalNER.from_pretrained(tmp_path / "copy").labels == ("person", "city")
    assert not (tmp_path / "copy/step-2" / name).exists()
