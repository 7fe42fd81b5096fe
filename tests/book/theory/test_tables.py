import itertools
import math
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from ratiolearn.book.theory import JointTable, minimise
from ratiolearn.ratios.objectives import donsker_varadhan, gamma_cross_entropy, logistic, nwj

seeds = st.integers(0, 2**32)
tables = st.builds(JointTable.random, st.integers(2, 5), st.integers(2, 4), seeds)


def random_critic(table, seed):
    return torch.from_numpy(np.random.default_rng(seed).standard_normal(table.joint.shape))


@given(tables)
def test_mutual_information_is_a_difference_of_entropies(table):
    p = table.joint.numpy()
    expected = entropy(p.sum(0)) + entropy(p.sum(1)) - entropy(p.ravel())
    assert table.mutual_information == pytest.approx(expected, abs=1e-14)


def test_a_copy_of_a_fair_coin_carries_one_bit():
    table = JointTable(torch.eye(2, dtype=torch.float64) / 2)
    assert table.mutual_information == pytest.approx(math.log(2))


@given(tables, seeds)
def test_the_bounds_are_ordered_at_any_critic(table, seed):
    critic = random_critic(table, seed)
    assert -table.loss(nwj, critic) <= -table.loss(donsker_varadhan, critic)
    assert -table.loss(donsker_varadhan, critic) <= table.mutual_information
    assert -table.infonce_loss(critic, 3) <= table.mutual_information


@given(tables, st.floats(0, 5))
def test_the_gamma_minimiser_is_the_log_ratio(table, gamma):
    loss = partial(table.loss, gamma_cross_entropy, gamma=gamma)
    assert (minimise(loss, torch.zeros_like(table.joint)) - table.log_ratio).abs().max() < 1e-9


@given(tables, st.floats(0.1, 10))
def test_weighting_the_negatives_shifts_the_minimiser(table, weight):
    loss = partial(table.loss, logistic, negatives=weight * table.product)
    offset = minimise(loss, torch.zeros_like(table.joint)) - table.log_ratio
    assert (offset + math.log(weight)).abs().max() < 1e-12


@pytest.mark.parametrize("batch_size", [2, 3])
def test_infonce_equals_equation_44_summed_over_whole_batches(batch_size):
    table = JointTable.random(2, 3, seed=0)
    critic = random_critic(table, seed=1)
    p, ratio = table.joint.numpy(), critic.exp().numpy()
    bound = 0.0
    for batch in itertools.product(np.ndindex(p.shape), repeat=batch_size):
        x, u = np.transpose(batch)
        bound += p[x, u].prod() * np.log(ratio[x, u] / ratio[np.ix_(x, u)].mean(1)).mean()
    assert -table.infonce_loss(critic, batch_size).item() == pytest.approx(bound, abs=1e-14)


@pytest.mark.parametrize(
    ("joint", "message"),
    [
        ([0.5, 0.5], "matrix"),
        ([[0.5, 0.6]], "sum to 1"),
        ([[1.5, -0.5]], "non-negative"),
        ([[math.nan, 1.0]], "non-negative"),
        ([[1.0, 0.0]], "row or column of zeros"),
    ],
)
def test_refuses_what_is_not_a_joint_distribution(joint, message):
    with pytest.raises(ValueError, match=message):
        JointTable(torch.tensor(joint, dtype=torch.float64))
