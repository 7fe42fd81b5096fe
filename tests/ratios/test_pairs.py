import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn.ratios.pairs import aligned_pairs, lagged_pairs


@given(
    lengths=st.lists(st.integers(1, 12), min_size=1, max_size=5),
    lags=st.lists(st.integers(1, 6), min_size=1, max_size=3, unique=True),
)
def test_every_pair_within_a_recording_and_none_across(lengths, lags):
    table = torch.tensor([[k, t] for k, length in enumerate(lengths) for t in range(length)])
    pairs = lagged_pairs(table, lags, lengths)
    x, u = pairs.take(torch.as_tensor(pairs.anchors))
    assert len(pairs) == sum(max(0, length - max(lags)) for length in lengths)
    assert (x[:, None, 0] == u[:, :, 0]).all()
    assert (x[:, None, 1] - u[:, :, 1] == torch.tensor(lags)).all()


@given(n=st.integers(100, 20_000), fraction=st.floats(0, 0.5))
def test_split_is_a_partition_of_about_the_asked_size(n, fraction):
    training, held_out = aligned_pairs(torch.zeros(n, 1), torch.zeros(n, 1)).split(fraction)
    assert sorted([*training.anchors, *held_out.anchors]) == list(range(n))
    assert len(held_out) / n == pytest.approx(fraction, abs=0.03)


def test_held_out_pairs_come_in_blocks():
    held_out = lagged_pairs(torch.zeros(20_001, 1), [1]).split(0.1)[1]
    assert (np.diff(held_out.anchors) == 1).mean() > 0.98


@pytest.mark.parametrize(
    ("lags", "lengths", "message"), [([0], None, "lags"), ([], None, "lags"), ([1], [3], "add up")]
)
def test_bad_lags_and_lengths_are_refused(lags, lengths, message):
    with pytest.raises(ValueError, match=message):
        lagged_pairs(torch.zeros(5, 1), lags, lengths)
