import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn.book.theory.identifiability import (
    free_deformations,
    global_variability,
    interaction,
    local_variability,
    product_misfit,
    rank,
    slopes_and_curvatures,
)

seeds = st.integers(0, 2**32 - 1)


def draws(seed, *shapes):
    rng = np.random.default_rng(seed)
    return [torch.from_numpy(rng.uniform(-1, 1, shape)) for shape in shapes]


def moving_mean(s, u):
    return -((s - u[: len(s)]) ** 2) / 2


def moving_mean_and_precision(s, u):
    return u[: len(s)] * s - (2 + u[len(s) :]) * s**2 / 2


@given(seeds, st.integers(1, 4))
def test_derivatives_match_those_of_a_gaussian(seed, d):
    s, u = draws(seed, d, 2 * d)
    precision, eye = 2 + u[d:], torch.eye(d, dtype=torch.float64)
    w = slopes_and_curvatures(moving_mean_and_precision, s, u)
    torch.testing.assert_close(w, torch.cat([u[:d] - precision * s, -precision]))
    expected = torch.cat([torch.cat([eye, -s.diag()], 1), torch.cat([0 * eye, -eye], 1)])
    torch.testing.assert_close(local_variability(moving_mean_and_precision, s, u), expected)


def test_a_curved_path_varies_in_more_directions_than_its_tangent():
    def along_a_parabola(s, u):
        return moving_mean(s, torch.cat([u, u**2]))

    s, auxiliary = draws(0, 2, (9, 1))
    assert rank(local_variability(along_a_parabola, s, auxiliary[0])) == 1
    assert rank(global_variability(along_a_parabola, s, auxiliary)) == 2


@pytest.mark.parametrize(("d", "degree"), [(2, 1), (2, 3), (3, 2)])
def test_a_moving_mean_lets_any_power_of_one_source_be_added_to_another(d, degree):
    sources, auxiliary = draws(d, (20, d), (8, 2 * d))
    assert free_deformations(moving_mean, sources, auxiliary, degree) == d * (d - 1) * degree
    assert free_deformations(moving_mean_and_precision, sources, auxiliary, degree) == 0


@given(seeds)
def test_interaction_ignores_functions_of_one_variable(seed):
    table, a, b = draws(seed, (5, 4), (5, 1), 4)
    torch.testing.assert_close(interaction(table + a + b), interaction(table))
    assert interaction(table).abs().max() > 1e-3


@given(seeds)
def test_a_product_critic_fits_with_the_span_of_its_features_and_no_less(seed):
    h, g, a, b, noise = draws(seed, (12, 2), (2, 7), (12, 1), 7, (2, 2))
    table = h @ g + a + b
    assert product_misfit(table, h @ (3 * torch.eye(2) + noise) + 5) < 1e-12
    assert product_misfit(table, h[:, :1]) > 1e-3


def test_bad_input_is_refused():
    sources, auxiliary = draws(0, (20, 2), (8, 2))
    with pytest.raises(ValueError, match="float64"):
        rank(torch.eye(2))
    with pytest.raises(ValueError, match="2 sources"):
        free_deformations(moving_mean, sources[:, :1], auxiliary)
    with pytest.raises(ValueError, match="source points"):
        free_deformations(moving_mean, sources[:2], auxiliary)
    with pytest.raises(ValueError, match="auxiliary points"):
        free_deformations(moving_mean, sources, auxiliary[:1])
    with pytest.raises(ValueError, match="a row for each x"):
        product_misfit(sources, auxiliary)
