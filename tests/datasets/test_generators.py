import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ratiolearn import datasets


def follows(sample, law):
    return stats.kstest(np.ravel(sample), law.cdf).pvalue > 1e-3


def test_autoregressive_sources_follow_eq_40_and_41():
    sources, is_outlier = datasets.autoregressive_sources(
        20_000, 2, contamination=0.3, random_state=0
    )
    now, before, outlying = sources[1:], sources[:-1], is_outlier[1:]
    assert outlying.mean() == pytest.approx(0.3, abs=0.015)
    assert follows((now - 0.7 * before)[~outlying], stats.laplace(scale=0.51 / math.sqrt(2)))
    assert follows((now + 0.7 * before)[outlying], stats.norm())


def test_replaced_sources_follow_the_supplement():
    sources, is_outlier = datasets.replaced_autoregressive_sources(
        20_000, 2, contamination=0.1, random_state=0
    )
    both_clean = ~is_outlier[1:] & ~is_outlier[:-1]
    assert follows((sources[1:] - 0.7 * sources[:-1])[both_clean], stats.laplace())
    assert follows(sources[is_outlier], stats.norm(scale=3))


@pytest.mark.parametrize("law", ["laplace", "mixture"])
def test_segment_sources_follow_the_supplement(law):
    data = datasets.segment_sources(100, 1000, 2, contamination=0.1, outliers=law, random_state=0)
    scales = np.abs(data.clean).reshape(100, 1000, 2).mean(axis=1)
    assert follows(scales, stats.uniform(0, 1 / math.sqrt(2)))
    assert (data.values == data.clean).all(axis=1).tolist() == (~data.is_outlier).tolist()
    outliers = data.values[data.is_outlier]
    if law == "laplace":
        assert follows(outliers, stats.laplace(scale=3))
    else:
        residuals = np.abs(outliers) - 1 - 3 * scales[data.labels[data.is_outlier]]
        assert [residuals.mean(), residuals.std()] == pytest.approx([0, 0.5], abs=0.02)
        assert abs(outliers.mean()) < 0.1


@pytest.mark.parametrize("n_auxiliary", [1, 10])
def test_auxiliary_sources_follow_eq_43(n_auxiliary):
    s, u = datasets.auxiliary_sources(50_000, 2, n_auxiliary, signal_variance=2, random_state=0)
    signal = u @ np.linalg.lstsq(u, s)[0]
    assert signal.var(axis=0) == pytest.approx([2, 2], rel=0.05)
    assert follows(s - signal, stats.hypsecant())


def test_bursty_sources_have_a_loudness_more_predictable_than_their_waveform():
    s = datasets.bursty_sources(100_000, 1, rho=0.2, random_state=0)[:, 0]
    assert stats.kurtosis(s, fisher=False) > 10
    assert np.corrcoef(s[1:], s[:-1])[0, 1] == pytest.approx(0.2, abs=0.04)
    assert np.corrcoef(np.abs(s[1:]), np.abs(s[:-1]))[0, 1] > 0.35


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), d=st.integers(1, 6), n_layers=st.integers(1, 5))
def test_a_mixing_is_invertible_and_linear_only_with_one_layer(seed, d, n_layers):
    mixing = datasets.random_mixing(d, n_layers, random_state=seed)
    sources = np.random.default_rng(seed).normal(size=(30, d))
    np.testing.assert_allclose(mixing.inverse(mixing(sources)), sources, atol=1e-7)
    if n_layers <= 2:
        assert np.allclose(mixing(-sources), -mixing(sources)) == (n_layers == 1)
    np.testing.assert_allclose(np.linalg.norm(mixing.matrices, axis=1), 1)


def test_the_speech_is_three_unrelated_voices():
    tracks, sample_rate = datasets.load_speech()
    assert (tracks.shape, sample_rate) == ((56_000, 3), 8000)
    np.testing.assert_allclose(np.cov(tracks.T), np.eye(3), atol=0.05)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: datasets.autoregressive_sources(9, contamination=1.5), "contamination"),
        (lambda: datasets.autoregressive_sources(9, rho=1), "rho"),
        (lambda: datasets.segment_sources(outliers="normal"), "outliers"),
        (lambda: datasets.random_mixing(3, 0), "n_layers"),
        (lambda: datasets.random_mixing(3, 2, slope=0), "slope"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
