import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn.book.theory import JointTable
from ratiolearn.book.theory.multiclass import multiclass_loss

seeds = st.integers(0, 2**32 - 1)
gammas = st.floats(0.05, 5)


@pytest.mark.parametrize("gamma", [0, 0.5, 3])
def test_chance_is_log_k_over_one_plus_gamma(gamma):
    joint = JointTable.random(4, 3, 0).joint
    loss = multiclass_loss(torch.zeros_like(joint), joint, gamma)
    assert loss.item() == pytest.approx(math.log(3) / (1 + gamma))


@given(seeds, gammas)
def test_at_the_posterior_the_bracket_is_the_sum_of_row_norms(seed, gamma):
    joint = JointTable.random(4, 3, seed).joint
    expected = -joint.norm(1 + gamma, dim=1).sum().log() / gamma
    torch.testing.assert_close(multiclass_loss(joint.log(), joint, gamma), expected)


@given(seeds, gammas)
def test_the_brackets_of_two_parts_add_up(seed, gamma):
    joint = JointTable.random(4, 3, seed).joint
    logits = JointTable.random(4, 3, seed + 1).log_ratio
    whole, upper, lower = (
        (-gamma * multiclass_loss(logits, part, gamma)).exp()
        for part in (joint, joint.triu(1), joint.tril())
    )
    torch.testing.assert_close(whole, upper + lower)


@pytest.mark.parametrize(
    ("logits", "joint", "message"),
    [
        (torch.zeros(2, 3), torch.ones(3, 2), "one shape"),
        (torch.zeros(3), torch.ones(3), "matrices"),
        (torch.zeros(2, 2), torch.tensor([[1.0, -0.1], [0.1, 0]]), "non-negative"),
        (torch.zeros(2, 2), torch.zeros(2, 2), "not all zero"),
    ],
)
def test_refuses_a_bad_table(logits, joint, message):
    with pytest.raises(ValueError, match=message):
        multiclass_loss(logits, joint, 1.0)
