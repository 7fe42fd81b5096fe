import math

import numpy as np
import pytest
from scipy.signal import lfilter

from ratiolearn import mutual_information


def gaussians(n, d, nats, seed=0):
    x, noise = np.random.default_rng(seed).standard_normal((2, n, d))
    variance = math.exp(-2 * nats / d)
    return x, math.sqrt(1 - variance) * x + math.sqrt(variance) * noise


@pytest.mark.filterwarnings("error")
def test_warped_gaussians_give_their_information_and_its_sampling_error():
    x, u = gaussians(6000, 5, 2.0)
    result = mutual_information(np.exp(3 * x), -(u**3), max_steps=10)
    assert result.estimate == pytest.approx(2, abs=0.1)
    # The log ratio of Gaussians has the sum of the squared correlations as its variance.
    assert result.stderr == pytest.approx(math.sqrt(5 * (1 - math.exp(-0.8)) / 6000), rel=0.15)
    assert not result.saturated


def test_dependence_without_correlation_is_found_in_one_dimensional_arrays():
    x, noise = np.random.default_rng(0).standard_normal((2, 2000))
    # Quadrature of the entropy of x² + noise / 2 gives 0.80 nats.
    assert mutual_information(x, x**2 + noise / 2).estimate == pytest.approx(0.8, abs=0.1)


def test_a_network_that_could_memorise_independent_pairs_finds_nothing():
    assert 0 <= mutual_information(*gaussians(400, 5, 0.0)).estimate < 0.02


def test_equal_labels_share_their_entropy_without_saturating():
    labels = np.arange(1000) % 2
    result = mutual_information(labels, labels.astype(bool), max_steps=10)
    assert result.estimate == pytest.approx(math.log(2), abs=0.02)
    assert not result.saturated


def test_a_copy_saturates_the_bound():
    x = np.random.default_rng(0).standard_normal((400, 2))
    with pytest.warns(UserWarning, match="saturated"):
        result = mutual_information(x, x, max_steps=10)
    assert result.saturated
    assert math.log(100) - 0.1 < result.estimate <= result.ceiling + 1e-9


def test_the_seed_decides_the_result_and_spare_columns_do_no_harm():
    x, u = gaussians(600, 1, 0.5)
    x = np.hstack([x, x, np.ones_like(x)])
    first, again, other = (
        mutual_information(x, u, max_steps=10, random_state=s) for s in (1, 1, 2)
    )
    assert first == again != other
    assert first.estimate == pytest.approx(0.5, abs=0.15)


def smooth(series, rho):
    return lfilter([math.sqrt(1 - rho**2)], [1, -rho], series, axis=0)


@pytest.mark.parametrize("rho", [0.9, 0.99])
def test_unrelated_smooth_series_share_nothing(rho):
    x, u = (smooth(view, rho) for view in gaussians(2000, 3, 0.0))
    assert mutual_information(x, u).estimate < 0.05


def test_related_smooth_series_keep_their_information_and_get_a_wider_error():
    x, u = gaussians(8000, 2, 1.0)
    plain = mutual_information(x, u, max_steps=10)
    slow = mutual_information(smooth(x, 0.9), smooth(u, 0.9), max_steps=10)
    assert slow.estimate == pytest.approx(1, abs=0.15)
    # Products of two such series have (1 + ρ²) / (1 - ρ²) = 9.5 times the variance in their mean.
    assert slow.stderr == pytest.approx(math.sqrt(9.5) * plain.stderr, rel=0.25)


def test_scattered_copies_of_a_pair_count_once():
    x, u = gaussians(300, 3, 0.0)
    rows = np.r_[np.arange(300), np.random.default_rng(0).integers(300, size=1200)]
    once, often = (mutual_information(x[r], u[r], max_steps=10) for r in (rows[:300], rows))
    assert often == once


@pytest.mark.parametrize("labels", [(0, 1, 2), (2, 0, 1)])
def test_a_table_that_is_grouped_by_its_labels_is_no_time_series(labels):
    u = np.repeat(labels, 200)
    x = 10 * u + np.random.default_rng(0).normal(size=600)
    assert mutual_information(x, u).estimate == pytest.approx(math.log(3), abs=0.1)


def test_rounded_values_that_repeat_by_chance_are_all_kept():
    x, u = (np.round(4 * view) for view in gaussians(4000, 1, 0.5))
    result = mutual_information(x, u, max_steps=10)
    assert result.ceiling == math.log(1000)
    assert result.estimate == pytest.approx(0.5, abs=0.06)


RAMP = np.arange(200.0)


@pytest.mark.parametrize(
    ("X", "U", "options", "message"),
    [
        (RAMP, RAMP[:150], {}, "200 and 150"),
        (RAMP[:20], RAMP[:20], {}, "at least 100 samples"),
        (RAMP, np.ones(200), {}, "U is constant"),
        (RAMP, np.where(RAMP == 3, np.nan, RAMP), {}, "U contains NaN"),
        (RAMP, RAMP, {"device": "tpu"}, "device"),
        (RAMP, RAMP, {"max_steps": 0}, "max_steps"),
    ],
)
def test_bad_input_is_named(X, U, options, message):
    with pytest.raises(ValueError, match=message):
        mutual_information(X, U, **options)
