from hypothesis import given
from hypothesis import strategies as st

from incremental_ner.methods.padding import runs_within


def test_a_run_ends_before_it_grows_too_large_or_needs_much_padding():
    assert list(runs_within([10] * 12, 100)) == [slice(0, 10), slice(10, 12)]
    assert list(runs_within([5, 6, 7, 20, 21, 500], 100)) == [slice(0, 3), slice(3, 5), slice(5, 6)]


@given(st.lists(st.integers(1, 60)))
def test_runs_hold_every_row_once_in_order(lengths):
    runs = [lengths[run] for run in runs_within(lengths, 100)]
    assert [n for run in runs for n in run] == lengths and all(0 < max(run) * len(run) <= 100 for run in runs)
