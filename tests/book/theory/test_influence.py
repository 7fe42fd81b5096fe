import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn.book.theory import JointTable, minimise
from ratiolearn.book.theory.contamination import point_mass
from ratiolearn.book.theory.influence import measure_influence
from ratiolearn.ratios.objectives import logistic

TABLE = JointTable.random(3, 2, 0)
OUTLIER = point_mass((3, 2), 2, 0)


def test_an_outlier_above_the_mean_has_negative_influence_on_it():
    values = torch.arange(3, dtype=torch.float64)
    measured = measure_influence(lambda table: table.marginal_x @ values, TABLE, OUTLIER)
    assert measured.item() == pytest.approx((TABLE.marginal_x @ values).item() - 2, abs=1e-8)


@given(st.integers(0, 10_000), st.integers(0, 2), st.integers(0, 1))
def test_matches_the_derivative_of_the_log_ratio(seed, i, j):
    table, outlier = JointTable.random(3, 2, seed), point_mass((3, 2), i, j)
    rows, columns = outlier.sum(1) / table.marginal_x, outlier.sum(0) / table.marginal_u
    derivative = outlier / table.joint - rows[:, None] - columns + 1

    def fit(mixed):
        return minimise(lambda critic: mixed.loss(logistic, critic), table.log_ratio)

    assert torch.allclose(measure_influence(fit, table, outlier), -derivative, atol=1e-7)


def test_error_is_of_second_order_in_the_step():
    def error(step):
        measured = measure_influence(
            lambda table: table.joint[0, 0].log(), TABLE, OUTLIER, step=step
        )
        return abs(measured.item() - 1)

    assert error(1e-2) / error(1e-3) == pytest.approx(100, rel=0.05)


@pytest.mark.parametrize("step", [0, -1e-6, 0.5, float("nan")])
def test_refuses_a_bad_step(step):
    with pytest.raises(ValueError, match="step must"):
        measure_influence(lambda table: table.joint, TABLE, OUTLIER, step=step)
