import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn.book.theory import JointTable
from ratiolearn.book.theory.contamination import (
    contaminate,
    outliers_in_u,
    outliers_in_x,
    point_mass,
)

seeds = st.integers(0, 10_000)
shares = st.floats(0, 0.99)
TABLE = JointTable.random(3, 2, 0)


def conditional(seed, n_rows, n_symbols):
    return torch.from_numpy(np.random.default_rng(seed).dirichlet(np.ones(n_symbols), n_rows))


def test_a_point_outlier_changes_true_and_shuffled_pairs():
    uniform = JointTable(torch.full((2, 2), 0.25, dtype=torch.float64))
    mixed = contaminate(uniform, point_mass((2, 2), 0, 1), 0.2)
    np.testing.assert_allclose(mixed.joint, [[0.2, 0.4], [0.2, 0.2]])
    np.testing.assert_allclose(mixed.product, [[0.24, 0.36], [0.16, 0.24]])


@given(seeds, shares)
def test_outliers_in_u_keep_x_and_mix_the_conditional(seed, share):
    table, rows = JointTable.random(4, 3, seed), conditional(seed, 4, 3)
    mixed = contaminate(table, outliers_in_u(table, rows), share)
    clean = table.joint / table.marginal_x[:, None]
    np.testing.assert_allclose(mixed.marginal_x, table.marginal_x)
    np.testing.assert_allclose(
        mixed.joint / mixed.marginal_x[:, None], (1 - share) * clean + share * rows
    )


@given(seeds, shares)
def test_outliers_in_x_keep_u_and_mix_the_conditional(seed, share):
    table, rows = JointTable.random(4, 3, seed), conditional(seed, 3, 4)
    mixed = contaminate(table, outliers_in_x(table, rows), share)
    clean = table.joint / table.marginal_u
    np.testing.assert_allclose(mixed.marginal_u, table.marginal_u)
    np.testing.assert_allclose(mixed.joint / mixed.marginal_u, (1 - share) * clean + share * rows.T)


def test_one_distribution_serves_every_x():
    outliers = outliers_in_u(TABLE, point_mass(2, 1))
    assert torch.equal(outliers[:, 1], TABLE.marginal_x)
    assert not outliers[:, 0].any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: contaminate(TABLE, TABLE.product, 1.0), "below 1"),
        (lambda: contaminate(TABLE, TABLE.product, -0.1), "at least 0"),
        (lambda: contaminate(TABLE, TABLE.product.T, 0.1), "do not match"),
        (lambda: contaminate(TABLE, 2 * TABLE.product, 0.1), "sum to 1"),
        (lambda: contaminate(TABLE, TABLE.product.float(), 0.1), "float64"),
        (lambda: outliers_in_u(TABLE, TABLE.marginal_x), "must have shape"),
        (lambda: outliers_in_u(TABLE, TABLE.joint), "each row"),
        (lambda: point_mass((3, 2), 1), "one entry"),
    ],
)
def test_refuses_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
