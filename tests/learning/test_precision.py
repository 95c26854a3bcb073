from contextlib import nullcontext

import pytest
import torch
from transformers import TrainerCallback

from incremental_ner import IncrementalSeq2SeqTrainer
from incremental_ner.learning import trainer
from tests.tiny import arguments, labelled


class Watch(TrainerCallback):
    def __init__(self, fail=False):
        self.fail, self.dtypes = fail, set()

    def on_step_end(self, *_, model, **__):
        self.dtypes |= {weight.dtype for weight in model.parameters()}
        if self.fail:
            raise KeyboardInterrupt


def train(student, teacher, folder, watch):
    checkpoints = {"save_strategy": "steps", "eval_strategy": "steps", "save_steps": 1, "eval_steps": 1}
    settings = arguments(folder, bf16=True, load_best_model_at_end=True, **checkpoints)
    data = {"train_dataset": labelled("drug"), "eval_dataset": labelled("drug", 4, seed=1)}
    IncrementalSeq2SeqTrainer(student, settings, teacher=teacher, callbacks=[watch], **data).train()
    return student.model.state_dict()


@pytest.mark.trainer
def test_rounding_the_backbone_once_learns_what_autocast_alone_learns(teacher, tmp_path, monkeypatch):
    def learn(name, watch):
        torch.manual_seed(0)
        return train(teacher.extended(["drug"]), teacher, tmp_path / name, watch)

    rounded = learn("rounded", watch := Watch())
    assert (torch.bfloat16 in watch.dtypes) == hasattr(teacher.model, "peft_config")
    monkeypatch.setattr(trainer, "backbone_in_bfloat16", lambda model: nullcontext())
    torch.testing.assert_close(rounded, learn("plain", Watch()), rtol=0, atol=0)


@pytest.mark.trainer
def test_an_interrupted_training_leaves_the_backbone_exact(teacher, tmp_path):
    student = teacher.extended(["drug"])
    frozen = {name: weight.clone() for name, weight in student.model.named_parameters() if not weight.requires_grad}
    with pytest.raises(KeyboardInterrupt):
        train(student, teacher, tmp_path, Watch(fail=True))
    torch.testing.assert_close({name: student.model.get_parameter(name) for name in frozen}, frozen, rtol=0, atol=0)
