import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd.functional import hessian, jacobian

from ratiolearn.book.theory.cross_derivatives import (
    derivative_vectors,
    local_inverse,
    mixing_matrices,
)
from ratiolearn.ratios.objectives import off_diagonal


def vector(*entries):
    return torch.tensor(entries, dtype=torch.float64)


@given(st.integers(0, 2**32 - 1), st.integers(2, 4))
def test_the_pieces_add_up_to_the_cross_derivatives_of_the_composition(seed, d):
    draws = torch.from_numpy(np.random.default_rng(seed).standard_normal((2 * d + 1, d)))
    inner, outer, y = draws[:d], draws[d:-1], draws[-1]

    def v(y):
        return (inner @ y).sin()

    def phi(s):
        return (outer @ s).logsumexp(0)

    M, M_tilde = mixing_matrices(v, y)
    w, w_tilde = derivative_vectors(phi, v(y))
    expected = off_diagonal(hessian(lambda y: phi(v(y)), y)).flatten()
    torch.testing.assert_close(M @ w - M_tilde @ w_tilde, expected, atol=1e-12, rtol=0)


def test_a_permuted_elementwise_map_has_a_zero_matrix():
    M, _ = mixing_matrices(lambda y: y.roll(1).exp(), vector(0.1, -0.5, 1))
    assert M.shape == (6, 6)
    assert not M.any()


def test_the_local_inverse_has_the_derivatives_of_the_true_one():
    def to_cartesian(polar):
        return polar[0] * torch.stack([polar[1].cos(), polar[1].sin()])

    def to_polar(y):
        return torch.stack([y.norm(), y[1].atan2(y[0])])

    point = vector(2, 0.4)
    y = to_cartesian(point)
    found, expected = (
        (v(y), jacobian(v, y), hessian(lambda y, v=v: v(y) @ vector(1, 3), y))
        for v in (local_inverse(to_cartesian, point), to_polar)
    )
    torch.testing.assert_close(found, expected, atol=1e-13, rtol=0)


@pytest.mark.parametrize(
    ("encoder", "message"), [(torch.square, "singular"), (lambda s: s[:1], "same length")]
)
def test_refuses_an_encoder_with_no_inverse(encoder, message):
    with pytest.raises(ValueError, match=message):
        local_inverse(encoder, vector(0, 1))
