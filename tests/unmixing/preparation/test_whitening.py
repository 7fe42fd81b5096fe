import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn.unmixing.preparation.whitening import gamma_whitening


def gaussian(seed=0, n=5000):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 3)) @ (np.eye(3) + 0.5) + [3, -2, 9]


def distance_from_white(values):
    return np.abs(values.T @ values / len(values) - np.eye(values.shape[1])).max()


@pytest.mark.parametrize("gamma", [0, None, 0.5])
def test_gaussian_data_comes_out_white(gamma):
    assert distance_from_white(gamma_whitening(gaussian(), gamma)(gaussian())) < 0.06


def test_far_outliers_move_plain_whitening_but_not_the_default():
    spoiled = gaussian()
    spoiled[::10] = np.random.default_rng(1).normal(60, 20, (500, 3))
    assert distance_from_white(gamma_whitening(spoiled)(gaussian())) < 0.1
    assert distance_from_white(gamma_whitening(spoiled, 0)(gaussian())) > 0.5


@given(exponents=st.lists(st.integers(-12, 6), min_size=3, max_size=3))
def test_units_and_offsets_do_not_matter(exponents):
    values = gaussian(n=300)
    rescaled = (values + 1e4) * 10.0 ** np.array(exponents)
    expected = gamma_whitening(values)(values)
    np.testing.assert_allclose(gamma_whitening(rescaled)(rescaled), expected, atol=1e-6)


def test_one_absurd_spike_does_no_harm():
    spiked = gaussian()
    spiked[7, 1] = 1e30
    whitening = gamma_whitening(spiked)
    assert distance_from_white(whitening(gaussian())) < 0.06
    assert np.abs(whitening(spiked)).max() <= 1e4


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_constant_copied_and_summed_channels_add_no_rank(dtype):
    values = gaussian()
    values = np.c_[values, np.full(5000, 7), values[:, 0], values.sum(axis=1)].astype(dtype)
    white = gamma_whitening(values)(values)
    assert white.shape == (5000, 3)
    assert distance_from_white(white) < 0.06


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_faint_directions_count_if_those_beyond_them_are_empty(dtype):
    """As after a Maxwell filter, which leaves a wide range of variances and then nothing."""
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(2000, 30)) * np.geomspace(1, 3e-6, 30)
    values = sources @ np.linalg.qr(rng.normal(size=(60, 30)))[0].T
    assert len(gamma_whitening(values.astype(dtype)).matrix) == 30


def test_a_channel_that_is_mostly_silent_does_not_collapse_the_fit():
    values = np.random.default_rng(0).normal(size=(5000, 2))
    values[500:, 0] = 0
    assert gamma_whitening(values, 0.5)(values).std(axis=0).max() < 10


def test_constant_data_is_refused():
    with pytest.raises(ValueError, match="constant"):
        gamma_whitening(np.ones((10, 2)))


def test_the_default_gamma_falls_so_that_many_channels_come_out_white():
    values = np.random.default_rng(0).normal(size=(5000, 128))
    assert distance_from_white(gamma_whitening(values)(values)) < 0.012
