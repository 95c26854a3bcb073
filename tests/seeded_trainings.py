"""Prints a digest of the weights of seeded tiny trainings. A refactoring must leave the output as it is.

python -m tests.seeded_trainings > before.txt
"""

import hashlib
import json
import runpy
import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from incremental_ner import Entity, IncrementalNER
from incremental_ner.experiment import parse_settings, run_experiment
from tests import tiny


def show(name, model):
    for step in json.loads((model / "incremental_ner.json").read_text())["steps"]:
        files = sorted((model / f"step-{step['step']}").glob("*.safetensors"))
        digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
        facts = [step["training"].get(key) for key in ("updates", "offsets", "pseudo_entities", "lost_entities")]
        print(name, step["step"], digest, step["nested"], step["window_limits"], *facts, flush=True)


def tangled(document):
    """With an entity around its first two words, and one of its first and last."""
    ends = [at for at, character in enumerate(f"{document.text} ") if character == " "]
    pieces = ((0, ends[0]), (ends[-2] + 1, ends[-1]))
    extra = [Entity(0, ends[1], "drug"), Entity(0, ends[-1], "drug", fragments=pieces)]
    return replace(document, entities=[*document.entities, *extra])


def learn(name, folder, backbone, **options):
    ner = IncrementalNER.from_backbone(backbone, device="cpu", dtype="float32", **options)
    shared = {"save_to": folder / name, "learning_rate": 5e-3, "disable_tqdm": True}
    if not ner.labels:
        ner.learn([d.restricted_to(["person", "city"]) for d in tiny.toy_documents(60)], epochs=4, **shared)
    texts = [document.text for document in tiny.toy_documents(20, seed=3)]
    ner.learn(tiny.labelled("drug", 40, 1), dev=tiny.labelled("drug", 30, 2), rehearse=texts, epochs=2, **shared)
    ner.learn(map(tangled, tiny.labelled("drug", 12, 4)), epochs=1, confidence_filtering=True, **shared)
    show(name, folder / name)


def experiment(name, folder, backbone, *flags):
    words = [f"--model_name_or_path={backbone}", f"--data_dir={folder / 'data'}", f"--output_dir={folder / name}"]
    words += ["--protocol=split-all", "--use_cpu", "--bf16=false", "--num_train_epochs=2", "--learning_rate=5e-3"]
    run_experiment(parse_settings([*words, *flags, "--stop_after_step=2", "--disable_tqdm", "--logging_strategy=no"]))
    show(name, folder / name / "model")


def main(folder):
    torch.set_num_threads(1)
    bart, t5, bert = (getattr(tiny, f"save_{name}")(folder / name) for name in ("bart", "t5", "bert"))
    tag_of = {name: f"B-{label}" for label in ("person", "city") for name in tiny.NAMES[label]}
    classifier = tiny.save_classifier(folder / "classifier", ["O", "B-person", "I-person", "B-city", "I-city"], tag_of)
    runpy.run_path(str(Path(__file__).parents[1] / "examples/own_method.py"))
    learn("pointer", folder, bart)
    learn("pointer-lora", folder, bart, tuning="lora")
    learn("prefix", folder, t5, prefix_hidden_size=32)
    learn("prefix-bart", folder, bart, method="prefix", prefix_hidden_size=32)
    learn("detector", folder, classifier)
    learn("tagger", folder, bert, method="tagger")
    learn("checkpoint", folder, classifier, method="tagger")
    learn("checkpoint-lora", folder, classifier, method="tagger", tuning="lora")
    learn("own", folder, bert, method="word-tagger")
    (folder / "data").mkdir()
    for seed, (part, count) in enumerate({"train": 120, "dev": 60, "test": 6}.items()):
        tiny.write_conll(folder / "data" / f"{part}.conll", tiny.toy_documents(count, seed))
    for backbone, flags in ((bart, []), (t5, ["--prefix_hidden_size=32"]), (bert, ["--method=tagger"])):
        for recipe in ("--recipe=default", "--recipe=paper", "--baseline=naive"):
            experiment(f"{backbone.name}-{recipe.partition('=')[2]}", folder, backbone, recipe, *flags)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
