import pytest
import torch

from incremental_ner import IncrementalSeq2SeqTrainer
from incremental_ner.learning.augment.copies import negative_copies
from incremental_ner.learning.examples import make_examples
from incremental_ner.learning.selection import average_with, trainable_weights
from incremental_ner.methods.targets import Sample
from incremental_ner.text import Span
from tests.tiny import arguments, labelled, start


def test_a_negative_copy_is_its_sentence_without_the_gold_words(bart):
    method = start("pointer", bart)
    windows = method.reader.windows(["we saw Ida in Oslo", "we left", "Ida"])
    gold = [[Span(2, 2, "x"), Span(4, 4, "x")], [], [Span(0, 0, "x")]]
    samples = list(map(Sample, windows, gold))
    (copy,) = negative_copies(samples, share=1, seed=0)
    assert method.tokenizer.decode(copy.window.token_ids) == " we saw in"
    assert len(list(negative_copies(samples[:1] * 10, share=0.3, seed=0))) == 3


def test_the_share_that_scores_best_is_kept():
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.constant_(model.weight, 2.0)
    before = trainable_weights(model)
    torch.nn.init.constant_(model.weight, 10.0)
    assert average_with(model, before, shares=(0, 0.25, 0.5), score=lambda: -abs(model.weight.item() - 7.5)) == 0.25
    assert model.weight.item() == 8.0
    assert average_with(model, before, shares=(0, 0.5), score=lambda: 1.0) == 0
    assert model.weight.item() == 8.0


@pytest.mark.trainer
def test_the_trainer_averages_by_dev(teacher, tmp_path):
    def trained(most):
        torch.manual_seed(0)
        student, documents = teacher.extended(["drug"]), labelled("drug", 8)
        before, scores = trainable_weights(student.model), iter([0.1, 0.3, 0.2])
        trainer = IncrementalSeq2SeqTrainer(
            student,
            arguments(tmp_path, weight_averaging=most),
            teacher=teacher,
            train_dataset=documents,
            eval_dataset=documents,
            compute_metrics=lambda _: {"overall_f1": next(scores)},
        )
        trainer.train()
        return trainer.averaged_share, before, trainable_weights(student.model)

    (none, before, plain), (share, _, averaged) = trained(0), trained(0.8)
    assert (none, share) == (0, pytest.approx(0.4))
    for name, weight in averaged.items():
        torch.testing.assert_close(weight, 0.4 * before[name] + 0.6 * plain[name])


@pytest.mark.generators
def test_in_a_made_up_list_the_teacher_keeps_its_say(teacher, tmp_path):
    student, documents = teacher.extended(["drug"]), labelled("drug", 12)
    settings = arguments(tmp_path, list_copies=1.0, distillation=True)
    examples, _ = make_examples(documents, student, teacher, settings)
    assert len(examples) > 2 * len(documents)
    assert all(example.soft_labels for example in examples[len(documents) :])
