import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import silu

from ratiolearn.ratios.view_critics import BilinearCritic, NetworkCritic, SideTerm


def scrambled(module, rng):
    for values in module.double().parameters():
        values.data = torch.tensor(rng.standard_normal(values.shape))
    return module


def one_logit(critic, h, g):
    logit = h @ critic.coupling @ g + critic.a(h[None]) + critic.b(g[None]) + critic.offset
    if isinstance(critic, NetworkCritic):
        hidden = critic.from_features @ h + critic.from_contexts @ g + critic.biases
        logit = logit + silu(hidden) @ critic.weights
    return logit[0]


@pytest.mark.parametrize("kind", [BilinearCritic, NetworkCritic])
@pytest.mark.parametrize("n_negatives", [0, 1, 10])
@given(seed=st.integers(0, 99), d_x=st.integers(1, 3), d_u=st.integers(1, 3))
def test_row_k_pairs_each_feature_with_the_context_k_later(kind, n_negatives, seed, d_x, d_u):
    rng, n = np.random.default_rng(seed), 11
    critic = scrambled(kind(d_x, d_u, rng), rng)
    h, g = (torch.tensor(rng.standard_normal((n, d))) for d in (d_x, d_u))
    logits = critic(h, g, n_negatives)
    assert logits.shape == (1 + n_negatives, n)
    for k, t in zip(rng.integers(1 + n_negatives, size=5), rng.integers(n, size=5), strict=True):
        torch.testing.assert_close(logits[k, t], one_logit(critic, h[t], g[(t + k) % n]))


def test_few_shifts_and_all_pairs_give_the_same_gradient():
    rng = np.random.default_rng(0)
    critic = scrambled(BilinearCritic(2, 2, rng), rng)
    h, g = torch.tensor(rng.standard_normal((2, 30, 2)), requires_grad=True)
    few, everyone = (
        torch.autograd.grad(critic(h, g, k)[:3].square().sum(), [h, g]) for k in (2, 29)
    )
    torch.testing.assert_close(few, everyone)


@pytest.mark.parametrize(("n_units", "is_linear"), [(0, True), (4, False)])
def test_a_side_term_is_linear_only_without_units(n_units, is_linear):
    rng = np.random.default_rng(0)
    term = scrambled(SideTerm(3, n_units, rng), rng)
    h = torch.tensor(rng.standard_normal((5, 3)))
    assert torch.allclose(term(2 * h), 2 * term(h)) == is_linear
