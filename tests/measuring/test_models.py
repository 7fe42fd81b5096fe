import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from ratiolearn.measuring.blend import weigh
from ratiolearn.measuring.coding import encode, fit_coding
from ratiolearn.measuring.evidence import column_p_values, combined, product_p_values
from ratiolearn.measuring.folds import Folds, shared_span, standard_error
from ratiolearn.measuring.mixtures import fit_bell, fit_mixture
from ratiolearn.measuring.regression import fit_regression
from ratiolearn.measuring.table import Table
from ratiolearn.measuring.trees import as_arrays


def numeric(x):
    d = x.shape[1]
    return Table(x, np.zeros(x.shape, int), np.ones(d, int), np.ones(d, bool))


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize("degrees", [3.0, np.inf])
def test_a_bell_and_its_margins_have_scipys_density(degrees):
    x = normal(200, 3) @ normal(3, 3)
    bell, kept = fit_bell(numeric(x), degrees), np.array([True, False, True])
    law = stats.multivariate_t(bell.means[0, kept], bell.covariances[0][kept][:, kept], degrees)
    np.testing.assert_allclose(bell.log_density(numeric(x), kept), law.logpdf(x[:, kept]))


def test_a_mixture_finds_clusters_with_their_labels():
    side = np.arange(2000) % 4 == 0
    x = np.c_[normal(2000) + 8 * side, np.zeros(2000)]
    table = Table(x, np.c_[0 * side, side], np.array([1, 2]), np.array([True, False]))
    mixture = fit_mixture(table, 2, np.random.default_rng(0))
    truth = stats.norm.logpdf(normal(2000)) + np.log(np.where(side, 0.25, 0.75))
    assert np.abs(mixture.log_density(table) - truth).mean() < 0.05


def test_stored_trees_give_scikit_learns_logits():
    x = normal(600, 3)
    booster = HistGradientBoostingClassifier(max_iter=8).fit(x, x[:, 0] * x[:, 1] > 0.2)
    np.testing.assert_allclose(
        as_arrays(booster, 0.5)(numeric(x)) + 0.5, booster.decision_function(x)
    )


def test_the_regression_keeps_a_strong_column_and_drops_the_noise():
    x, is_numerator = normal(4000, 12), np.arange(4000) < 1000
    x[is_numerator, 0] += 1
    fitted = fit_regression(numeric(x), is_numerator, np.arange(12) == 0, np.empty(0, int))
    plain = LogisticRegression(C=1e6).fit(x, is_numerator).coef_[0]
    assert fitted.coefficients[:2] == pytest.approx([-0.5, plain[0]], abs=0.06)
    assert np.abs(fitted.coefficients[2:]).max() < np.abs(plain[1:]).max() / 2


def test_the_blend_follows_the_evidence_and_without_any_keeps_the_first():
    is_numerator = np.arange(4000) < 2000
    truth = normal(4000) + is_numerator - 0.5
    noise = np.random.default_rng(1).normal(size=4000)
    assert weigh(np.array([noise, truth]), is_numerator, 0.2)[0] == pytest.approx([0, 1], abs=0.12)
    apart = 40.0 * is_numerator - 20
    assert weigh(np.array([apart, 3 * apart]), is_numerator, 0.2)[0] == pytest.approx(
        [1, 0], abs=0.02
    )


@pytest.mark.parametrize(
    ("law", "power"), [(stats.lognorm(1, scale=1e-7), 0), (stats.norm(50), None)]
)
def test_a_column_is_bent_only_if_that_makes_it_simpler(law, power):
    p, q = map(pd.Series, law.rvs((2, 1000), random_state=0))
    bend = fit_coding(p, q).bend
    assert (bend.power, bend.width) == (power, None)


CELLS = st.floats(-(2.0**99), 2.0**99, allow_subnormal=False, width=32) | st.sampled_from(
    [0.0, 1.0, np.nan]
)


@given(*[st.lists(CELLS, min_size=20, max_size=40).map(pd.Series)] * 3)
def test_any_numbers_get_finite_codes(p, q, later):
    coding = fit_coding(p, q)
    table = encode(pd.concat([p, q, later]).to_frame(), [coding])
    assert np.isfinite(table.features).all()
    assert 0 <= table.labels.min() <= table.labels.max() < coding.size


def test_the_column_tests_keep_their_level_and_find_a_pair():
    rng, is_numerator, units = np.random.default_rng(0), np.arange(300) < 80, np.arange(300)
    draws = rng.exponential(size=(200, 300, 3))
    p_values = [combined(column_p_values(numeric(x), is_numerator, units)) for x in draws]
    assert 1 <= np.sum(np.less(p_values, 0.05)) <= 14
    x = normal(300, 4)
    x[is_numerator, 3] = x[is_numerator, 1]
    assert list(column_p_values(numeric(x), is_numerator, units) < 1e-3) == [
        False,
        True,
        False,
        True,
    ]


def test_smooth_series_look_related_only_if_taken_for_independent_rows():
    walks = normal(40, 2, 400, 1).cumsum(axis=2)
    walks -= walks.mean(axis=2, keepdims=True)
    plain, series = (
        sum(product_p_values(x, u, kind).item() < 0.05 for x, u in walks) for kind in (False, True)
    )
    assert series <= 4 < 25 < plain


@given(st.integers(20, 300), st.integers(1, 4))
def test_each_row_is_held_out_once_and_apart_from_those_that_give_it_away(n, span):
    in_time = Folds.in_time(n, span)
    at_random = Folds.at_random(np.arange(n) // span, np.random.default_rng(n))
    for folds, places, gap in (in_time, np.arange(n), span), (at_random, at_random.units, 0):
        assert (folds.is_held.sum(axis=0) == 1).all()
        for held, fitted in zip(folds.is_held, folds.is_fitted, strict=True):
            assert np.abs(places[held][:, None] - places[fitted]).min() > gap


def test_copies_do_not_narrow_an_error():
    x = normal(500)
    assert standard_error(x.repeat(4), np.arange(2000) // 4) == pytest.approx(
        stats.sem(x), rel=0.01
    )


def test_stacked_blocks_are_no_time_series_but_a_slow_drift_under_noise_is():
    x, u, drift = normal(3, 2000, 3)
    blocks = 4 * (np.arange(2000) // 450 % 3)[:, None]
    assert (
        shared_span(numeric(x + blocks))
        == shared_span(numeric(x + blocks), numeric(u - blocks))
        == 0
    )
    assert shared_span(numeric(x + blocks), numeric(u + np.roll(blocks, 200))) > 50
    assert shared_span(numeric(x + lfilter([0.1], [1, -0.995], drift, axis=0))) > 50


@pytest.mark.parametrize("n_rows", [50, 500, 5000])
@pytest.mark.parametrize("power", [1.3, 2.0, 3.0])
def test_a_long_tail_of_labels_is_unknown_no_more_often_than_expected(n_rows, power):
    rng = np.random.default_rng(0)
    p, q, fresh = (
        pd.Series(rng.zipf(power, n).astype(str), dtype=object) for n in (n_rows, n_rows, 20_000)
    )
    coding = fit_coding(p, q)
    assert 0 < coding.is_unknown(fresh).mean() < coding.unknown_by_chance
