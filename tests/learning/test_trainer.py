import copy
import itertools
import shutil

import datasets
import pytest
import torch
from peft import get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, TrainerCallback, set_seed

from incremental_ner import (
    Document,
    DynamicPrefixConfig,
    Entity,
    IncrementalNERError,
    IncrementalSeq2SeqTrainer,
    Method,
    PointerBartForEntityTriplets,
)
from tests.tiny import arguments, labelled, start, toy_documents

DRUGS = labelled("drug", seed=7)

pytestmark = pytest.mark.trainer


def trainer_for(teacher, folder, *, documents=DRUGS, dev=None, callbacks=None, **values):
    set_seed(0)
    return IncrementalSeq2SeqTrainer(
        teacher.extended(["drug"]),
        arguments(folder, **values),
        teacher=teacher,
        train_dataset=documents,
        eval_dataset=dev,
        callbacks=callbacks,
    )


def trained_weights(trainer, **keywords):
    trainer.train(**keywords)
    return torch.cat([weight.detach().flatten() for weight in trainer.model.parameters()])


def test_a_lone_update_is_not_lost_to_the_warm_up(teacher, tmp_path):
    warmed, plain = (trained_weights(trainer_for(teacher, tmp_path, max_steps=1, warmup_steps=w)) for w in (0.1, 0))
    assert torch.equal(warmed, plain)
    assert arguments(tmp_path, warmup_steps=0.1).get_warmup_steps(30) == 3


@pytest.mark.parametrize("tuning", ["full", "lora"])
@pytest.mark.parametrize(("asked", "expected"), [(0.1, 0.1), (1e-5, 1e-3)])
def test_a_taggers_head_has_its_own_rate_if_that_is_higher(classifier, tuning, asked, expected, tmp_path):
    """Adam's first update moves a weight by its learning rate."""
    values = {"max_steps": 1, "learning_rate": 1e-3, "head_learning_rate": asked}
    trainer = trainer_for(start("tagger", classifier, tuning=tuning), tmp_path, **values)
    before = copy.deepcopy(trainer.model.state_dict())
    trainer.train()
    moves = {name: (weight - before[name]).abs().max().item() for name, weight in trainer.model.state_dict().items()}
    assert max(move for name, move in moves.items() if "classifier" in name) == pytest.approx(expected, rel=0.01)
    assert max(move for name, move in moves.items() if "classifier" not in name) == pytest.approx(1e-3, rel=0.01)


def test_every_switch_changes_the_training_and_every_term_is_logged(teacher, tmp_path):
    names = ["label_augmentation", "confidence_filtering", "distillation", "self_entropy"]
    base = {**dict.fromkeys(names, True), "max_steps": 2, "logging_steps": 1, "confidence_threshold": 1.0}
    terms = {
        None: {"gold_loss", "distillation_loss", "self_entropy_loss"},
        "distillation": {"gold_loss", "pseudo_loss", "self_entropy_loss"},
        "self_entropy": {"gold_loss", "distillation_loss"},
    }
    results = []
    if teacher.name == "tagger":  # It distils every word, whichever of the teacher's entities are kept.
        names = ["distillation", "self_entropy"]
    for off in [None, *names]:
        trainer = trainer_for(teacher, tmp_path, **{**base, **({off: False} if off else {})})
        results.append(trained_weights(trainer))
        logged = {name: value for name, value in trainer.state.log_history[0].items() if name.endswith("_loss")}
        assert set(logged) == terms.get(off, terms[None])
        total = sum(value * (0.1 if name == "self_entropy_loss" else 1) for name, value in logged.items())
        assert trainer.state.log_history[0]["loss"] == pytest.approx(total, rel=1e-4)
        assert trainer.teacher is None
    assert not any(torch.equal(a, b) for a, b in itertools.combinations(results, 2))


@pytest.mark.generators
def test_targets_hold_the_gold_and_what_the_teacher_adds(teacher, tmp_path):
    trainer = trainer_for(teacher, tmp_path, distillation=True, confidence_filtering=False)
    trainer.prepare_examples()
    end = teacher.encode(trainer.train_dataset[0].target.window, []).labels[-1]
    assert sum(trainer.data_report.pseudo_entities.values()) > 5
    for example, document in zip(trainer.train_dataset, DRUGS, strict=True):
        target = example.target
        assert [target.window.entity_of(s).text for s in target.gold] == [e.text for e in document.entities]
        assert all(span.label in teacher.labels for span, _ in target.pseudo)
        assert not any(span.overlaps(gold) for span, _ in target.pseudo for gold in target.gold)
        choices = {position for position, allowed in enumerate(target.allowed) if end in allowed}
        assert set(example.soft_labels) == choices | {n for _, positions in target.pseudo for n in positions}
        for position, distribution in example.soft_labels.items():
            assert sum(distribution.values()) == pytest.approx(1)
            assert set(distribution) <= set(target.allowed[position])
        assert not target.gold or end not in example.soft_labels[min(choices)]


def test_what_a_method_cannot_write_is_counted(teacher, tmp_path, caplog):
    entities = [Entity(1, 3, "drug"), Entity(8, 20, "drug", fragments=((8, 10), (16, 20))), Entity(0, 7, "drug")]
    trainer = trainer_for(teacher, tmp_path, documents=[Document("aspirin we then left", entities)])
    trainer.prepare_examples()
    lost = {"drug": 1 if teacher.name == "pointer" else 2}  # None holds a part of a word, and only it fragments.
    assert (trainer.data_report.gold_entities, trainer.data_report.lost_entities) == ({"drug": 3}, lost)
    assert str(lost) in caplog.text


@pytest.mark.parametrize("average", ["token", "sentence"])
def test_accumulating_two_batches_equals_joining_them(teacher, tmp_path, average):
    shared = {"optim": "sgd", "max_grad_norm": 0, "max_steps": 2, "learning_rate": 0.05, "loss_average": average}
    shared.update(train_sampling_strategy="sequential", distillation=True, self_entropy=True)
    whole = trained_weights(trainer_for(teacher, tmp_path, per_device_train_batch_size=8, **shared))
    halves = trainer_for(teacher, tmp_path, per_device_train_batch_size=4, gradient_accumulation_steps=2, **shared)
    untrained = torch.cat([weight.detach().flatten() for weight in halves.model.parameters()])
    assert (trained_weights(halves) - whole).norm() < 1e-3 * (untrained - whole).norm()


@pytest.mark.parametrize("sampling", ["random", "group_by_length"])
def test_resuming_gives_the_weights_of_an_unbroken_run(teacher, tmp_path, sampling):
    values = {"max_steps": 7, "save_strategy": "steps", "save_steps": 4, "train_sampling_strategy": sampling}
    unbroken = trained_weights(trainer_for(teacher, tmp_path, **values))
    resumed = trainer_for(teacher, tmp_path / "again", **values)
    assert torch.equal(trained_weights(resumed, resume_from_checkpoint=str(tmp_path / "checkpoint-4")), unbroken)


@pytest.mark.parametrize("use", ["resumed", "best"])
def test_a_checkpoint_restores_weights_that_the_backbone_stores_under_older_names(bert, use, tmp_path):
    old = shutil.copytree(bert, tmp_path / "old")
    renamed = {
        name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta"): weight.clone()
        for name, weight in load_file(old / "model.safetensors").items()
    }
    save_file(renamed, old / "model.safetensors", metadata={"format": "pt"})

    def weights(backbone):
        def trainer(**values):
            schedule = {"max_steps": 4, "save_strategy": "steps", "save_steps": 2, **values}
            method, folder = start("tagger", backbone).extended(["drug"]), tmp_path / "runs" / backbone.name
            return IncrementalSeq2SeqTrainer(
                method, arguments(folder, **schedule), train_dataset=DRUGS, eval_dataset=DRUGS[:4]
            )

        if use == "resumed":
            (first := trainer()).train()
            return trained_weights(trainer(), resume_from_checkpoint=f"{first.args.output_dir}/checkpoint-2")
        best = trainer(eval_strategy="steps", eval_steps=2, load_best_model_at_end=True, metric_for_best_model="plan")
        plan = iter([0.9, 0.1])
        best.compute_metrics = lambda _: {"plan": next(plan)}
        return trained_weights(best)

    assert torch.equal(weights(old), weights(bert))


@pytest.mark.parametrize(("name", "backbone"), [("prefix", "t5"), ("pointer", "bart")])
def test_generators_get_batches_with_and_without_entities(name, backbone, request, tmp_path):
    documents = [Document("Ida", [Entity(0, 3, "person")]), Document("Ida", [])] * 16
    method = start(name, request.getfixturevalue(backbone)).extended(["person"])
    values = {"max_steps": 4, "per_device_train_batch_size": 8, "train_sampling_strategy": "group_by_length"}
    trainer = IncrementalSeq2SeqTrainer(method, arguments(tmp_path, **values), train_dataset=documents)
    kinds, collate = [], trainer.data_collator
    trainer.data_collator = lambda batch: kinds.append({len(e.target.gold) for e in batch}) or collate(batch)
    trainer.train()
    assert kinds[:4].count({0, 1}) > 2  # Sorting by target would leave at most one in each of the two strips.


def test_each_epoch_has_every_example_in_a_new_order(teacher, tmp_path):
    trainer = trainer_for(
        teacher, tmp_path, max_steps=-1, num_train_epochs=2, train_sampling_strategy="group_by_length"
    )
    seen, collate = [], trainer.data_collator
    trainer.data_collator = lambda batch: seen.extend(e.target.window.document for e in batch) or collate(batch)
    trainer.train()
    first, second = seen[: len(DRUGS)], seen[len(DRUGS) :]
    assert first != second
    assert sorted(first) == sorted(second) == list(range(len(DRUGS)))


def test_the_best_checkpoint_is_loaded_at_the_end(teacher, tmp_path):
    outputs = []

    class Record(TrainerCallback):
        def on_evaluate(self, *_, **__):
            outputs.append(logits())

    @torch.no_grad()
    def logits():
        return trainer.model.eval()(**trainer.method.collate([trainer.train_dataset[0].target])).logits

    schedule = {"eval_strategy": "steps", "eval_steps": 1, "save_strategy": "steps", "save_steps": 1}
    best = {"load_best_model_at_end": True, "metric_for_best_model": "planned"}
    trainer = trainer_for(teacher, tmp_path, dev=DRUGS[:6], callbacks=[Record], **schedule, **best)
    planned = iter([0.1, 0.9, 0.5])
    trainer.compute_metrics = lambda _: {"planned": next(planned)}
    trainer.train()
    assert [torch.equal(logits(), output) for output in outputs] == [False, True, False]
    evaluation = next(entry for entry in trainer.state.log_history if "eval_planned" in entry)
    assert {"eval_micro_f1", "eval_macro_f1", "eval_agreement_f1", "eval_overall_f1"} <= set(evaluation)


def test_bfloat16_trains_and_keeps_frozen_weights_bit_for_bit(teacher, tmp_path):
    trainer = trainer_for(teacher, tmp_path, dev=DRUGS[:4], bf16=True, train_sampling_strategy="group_by_length")
    before, dtypes = copy.deepcopy(trainer.model.state_dict()), set()
    stack = trainer.model if teacher.name == "tagger" else trainer.model.get_decoder()
    linear = next(module for module in stack.modules() if isinstance(module, torch.nn.Linear))
    linear.register_forward_hook(lambda _, __, output: dtypes.add(output.dtype))
    trainer.train()
    assert 0 <= trainer.evaluate()["eval_micro_f1"] <= 1
    assert dtypes == {torch.bfloat16}
    changed = {name for name, weight in trainer.model.named_parameters() if not torch.equal(weight, before[name])}
    assert changed and changed <= {name for name, weight in trainer.model.named_parameters() if weight.requires_grad}
    if teacher.name == "prefix":
        assert all("dynamic_prefix_ne" in name for name in changed)  # The newest block and its network.


def test_without_the_dynamic_prefix_one_block_is_retrained(t5):
    first = start("prefix", t5, dynamic_prefix=False).extended(["person"])
    assert first.extended(["city"]).model.active_peft_config.block_lengths == [10]
    assert start("prefix", t5).extended(["person"]).extended(["city"]).model.active_peft_config.block_lengths == [
        10,
        10,
    ]


def test_a_loss_that_is_not_finite_stops_the_step(teacher, tmp_path):
    trainer = trainer_for(teacher, tmp_path)
    with torch.no_grad():
        for weight in trainer.model.parameters():
            weight.fill_(torch.nan)
    with pytest.raises(IncrementalNERError, match="loss is nan at update 1"):
        trainer.train()


def test_another_project_can_use_the_trainer_alone(bart, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(bart)
    model, teacher = PointerBartForEntityTriplets.from_pretrained(bart), None
    for seed, label in enumerate(["person", "city"]):
        model = copy.deepcopy(model)
        model.add_entity_types([label], tokenizer)
        student = Method.wrap(model, tokenizer, model.config.entity_types)
        rows = datasets.Dataset.from_list([document.to_dict() for document in labelled(label, 200, seed)])
        trainer = IncrementalSeq2SeqTrainer(
            student, arguments(tmp_path, max_steps=150), train_dataset=rows, teacher=teacher
        )
        trainer.train()
        teacher = student
    output = trainer.predict(toy_documents(40, seed=9))
    assert output.metrics["test_micro_f1"] > 0.9
    assert len(output.predictions) == 40


def test_tokenized_rows_train_as_in_the_stock_trainer_with_self_entropy(t5, tmp_path):
    config = DynamicPrefixConfig(task_type="SEQ_2_SEQ_LM", hidden_size=8)
    model = get_peft_model(AutoModelForSeq2SeqLM.from_pretrained(t5), config)
    row = {"input_ids": [5, 6, 7], "labels": [8, 9]}
    stock = model(**{name: torch.tensor([ids]) for name, ids in row.items()}).loss.item()
    trainer = IncrementalSeq2SeqTrainer(
        model, arguments(tmp_path, self_entropy=True, logging_steps=1), train_dataset=[row]
    )
    trainer.train()
    first = trainer.state.log_history[0]
    assert first["gold_loss"] == pytest.approx(stock, rel=1e-5)
    assert first["loss"] == pytest.approx(stock + 0.1 * first["self_entropy_loss"], rel=1e-5)


def test_a_teacher_that_does_not_fit_is_refused(bart, tmp_path):
    first = start("pointer", bart).extended(["person"])
    for teacher, message in (
        (first, "very model"),
        (first.model, "Method.wrap"),
        (first.extended(["city"]), "must start"),
    ):
        with pytest.raises(IncrementalNERError, match=message):
            IncrementalSeq2SeqTrainer(first, arguments(tmp_path), teacher=teacher)


def test_the_best_checkpoint_needs_no_named_metric(bart, tmp_path):
    values = {"eval_strategy": "epoch", "save_strategy": "epoch", "load_best_model_at_end": True}
    trainer = trainer_for(start("pointer", bart).extended(["person"]), tmp_path, dev=DRUGS[:4], **values)
    trainer.train()
    assert trainer.state.best_metric == trainer.evaluate()["eval_overall_f1"]
