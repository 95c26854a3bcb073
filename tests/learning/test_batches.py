import itertools

import torch
from hypothesis import given
from hypothesis import strategies as st

from incremental_ner.learning.batches import LikeLengthSampler


def order(lengths, batch_size, seed=0, epoch=0):
    return list(LikeLengthSampler(lengths, batch_size=batch_size, seed=seed, epoch=lambda: epoch))


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), max_size=120), st.integers(1, 9))
def test_every_example_comes_once(lengths, batch_size):
    assert sorted(order(lengths, batch_size)) == list(range(len(lengths)))


def test_a_grid_of_lengths_needs_no_padding():
    lengths = list(itertools.product([5, 20, 60], [1, 4, 30])) * 4
    found = [lengths[index] for index in order(lengths, 4)]
    assert [len(set(found[first : first + 4])) for first in range(0, 36, 4)] == [1] * 9
    assert found != sorted(found)


def test_the_seed_and_the_epoch_alone_decide_the_order():
    lengths = [(n % 7, n % 5) for n in range(50)]
    first = order(lengths, 4)
    torch.rand(3)  # Dropout draws another amount in each process.
    assert order(lengths, 4) == first
    assert first not in (order(lengths, 4, seed=1), order(lengths, 4, epoch=1))


def test_rehearsed_examples_take_turns():
    def epoch(number):
        sampler = LikeLengthSampler([(1, 1)] * 20, batch_size=4, seed=0, epoch=lambda: number, rehearsed=range(5, 20))
        assert len(sampler) == 10
        return list(sampler)

    assert sorted(epoch(0) + epoch(1) + epoch(2)) == sorted([*range(5)] * 3 + [*range(5, 20)])
