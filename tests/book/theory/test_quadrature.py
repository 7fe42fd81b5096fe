import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn.book.theory.quadrature import GaussianPairs, even_nodes, normal_weights

places = st.floats(-5, 5)


def test_nodes_pass_through_a_point_and_stay_within_reach():
    assert even_nodes(0.5, 1, through=0.25).tolist() == [-0.75, -0.25, 0.25, 0.75]
    assert len(even_nodes(0.1, 0.3)) == 7


def test_normal_weights_have_the_moments_asked_for():
    nodes, means = even_nodes(0.25, 12), torch.tensor([[-1.3], [2.0]], dtype=torch.float64)
    weights = normal_weights(nodes, means, sd=0.8)
    assert torch.allclose(weights @ nodes, means[:, 0], rtol=1e-12)
    assert torch.allclose(weights @ nodes**2, means[:, 0] ** 2 + 0.64, rtol=1e-12)


@given(st.floats(-0.9, 0.9), places, places)
def test_gaussian_pairs_match_closed_forms_wherever_the_grid_lies(rho, x, u):
    pairs = GaussianPairs.on_grid(rho, step=0.25, reach=9, through=(x, u))
    assert pairs.table.mutual_information == pytest.approx(-math.log(1 - rho**2) / 2, abs=1e-12)
    gap = pairs.features @ pairs.truth - pairs.table.log_ratio
    assert gap[pairs.x.abs() < 2][:, pairs.u.abs() < 2].abs().max() < 1e-10
    moments = torch.einsum("xu,xuf->f", pairs.point(x, u), pairs.features)
    assert moments.tolist() == pytest.approx([x * u, x**2, u**2, 1])


def test_x_can_be_finer_than_u():
    pairs = GaussianPairs.on_grid(0.7, step=0.5, reach=9, x_step=0.1)
    assert pairs.features.shape == (181, 37, 4)
    assert (pairs.table.joint * pairs.features[..., 0]).sum().item() == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: even_nodes(0, 1), "step"),
        (lambda: even_nodes(0.5, 1, through=2), "cannot pass"),
        (lambda: normal_weights(even_nodes(0.5, 1), sd=0), "positive"),
        (lambda: GaussianPairs.on_grid(1, 0.5, 4), "rho"),
        (lambda: GaussianPairs.on_grid(0.5, 0.5, 4).point(0.3, 0), "not a node"),
    ],
)
def test_refuses_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
