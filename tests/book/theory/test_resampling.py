import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ratiolearn.book.theory import JointTable
from ratiolearn.book.theory.resampling import refit_samples
from ratiolearn.ratios.objectives import logistic

TABLE = JointTable.random(2, 2, 0)


def free_critic_loss(theta, true, shuffled):
    critic = theta.reshape(true.shape)
    return logistic(critic, critic, positive_weights=true, negative_weights=shuffled)


def refit(table=TABLE, n_pairs=100_000, n_repeats=5, seed=0):
    start = table.log_ratio.flatten()
    return refit_samples(
        free_critic_loss, start, table, n_pairs=n_pairs, n_repeats=n_repeats, seed=seed
    )


@settings(max_examples=5)
@given(st.integers(0, 10_000))
def test_a_free_critic_varies_as_the_log_of_a_ratio_of_counts(seed):
    table = JointTable.random(2, 2, seed)
    fits = refit(table, n_repeats=2000, seed=seed)
    variance = (1 / table.joint + 1 / table.product - 2).flatten() / 100_000
    assert torch.allclose(fits.var(0), variance, rtol=0.15, atol=0)
    assert torch.allclose(fits.mean(0), table.log_ratio.flatten(), atol=3e-3)


def test_the_seed_decides_the_samples():
    assert torch.equal(refit(seed=1), refit(seed=1))
    assert not torch.equal(refit(seed=1), refit(seed=2))


def test_raises_when_a_sample_is_too_small_to_have_a_minimiser():
    with pytest.raises(RuntimeError, match="did not converge"):
        refit(n_pairs=2)


def test_refuses_an_empty_sample():
    with pytest.raises(ValueError, match="positive"):
        refit(n_pairs=0)
