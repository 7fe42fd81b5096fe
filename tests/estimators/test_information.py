import math

import numpy as np
import pytest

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
