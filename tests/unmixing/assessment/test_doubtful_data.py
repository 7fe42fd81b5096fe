"""Data on which a fit would be wrong, and must say so; and data like it on which it must not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from ratiolearn import (
    AutoICA,
    AuxiliaryICA,
    ContrastiveSubspace,
    LinearICA,
    SegmentICA,
    TemporalICA,
    datasets,
)
from ratiolearn.metrics import mcc
from ratiolearn.unmixing.assessment.agreement import collapse
from ratiolearn.unmixing.assessment.channels import channel_findings
from ratiolearn.unmixing.assessment.recordings import disagreeing_recordings
from ratiolearn.unmixing.preparation.samples import Samples
from ratiolearn.unmixing.preparation.whitening import gamma_whitening

pytestmark = pytest.mark.filterwarnings(
    "ignore::ratiolearn.unmixing.assessment.findings.FindingWarning"
)
FOR_TIME_SERIES = [LinearICA(), AutoICA(max_time=1e-3), TemporalICA(n_layers=1, max_steps=300)]


def kinds(estimator):
    return [finding.kind for finding in estimator.findings_]


def sources(n_samples, seed, n_sources=4):
    return datasets.autoregressive_sources(n_samples, n_sources, random_state=seed).values


def mixing(seed, n_layers=1):
    return datasets.random_mixing(4, n_layers, random_state=seed)


def samples_of(*recordings):
    values = np.concatenate(recordings)
    kept = np.isfinite(values).all(axis=1)
    return Samples(values[kept], None, [len(each) for each in recordings], kept)


def with_offsets(n_samples, n_channels, seed, shared=0.0):
    rng = np.random.default_rng(seed)
    offsets = shared + rng.uniform(-2e4, 2e4, n_channels)
    return (20 * sources(n_samples, seed, n_channels) + offsets).astype(np.float32, order="F")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "estimator",
    [*FOR_TIME_SERIES, *(kind(n_layers=1, max_steps=20) for kind in (SegmentICA, AuxiliaryICA))],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_average_reference_taken_in_float32_costs_a_component(estimator, dtype):
    X = with_offsets(1000, 8, seed=0)
    X = (X - X.mean(axis=1, keepdims=True)).astype(dtype)
    with pytest.warns(UserWarning, match="8 channels have rank 7"):
        assert estimator.fit(X, np.arange(1000) // 250).n_components_ == 7
    with pytest.raises(ValueError, match="of rank 7"):
        ContrastiveSubspace(8).fit(X, np.arange(1000))


@given(st.sampled_from([200, 600]), st.integers(3, 12), st.integers(0, 99), st.booleans())
def test_float32_offsets_lower_the_rank_only_by_the_reference(n, n_channels, seed, is_shared):
    X = with_offsets(n, n_channels, seed, shared=3e4 * is_shared)
    assert len(gamma_whitening(X, 0).matrix) == n_channels
    assert len(gamma_whitening(X - X.mean(axis=1, keepdims=True), 0).matrix) == n_channels - 1


def test_four_sines_are_separated():
    waves = np.sin(np.arange(5000)[:, None] * [0.075, 0.183, 0.276, 0.478] + [0, 1, 2, 3])
    X = mixing(0)(waves).round(5)
    for estimator in FOR_TIME_SERIES[:2]:
        assert mcc(waves, estimator.fit_transform(X)) > 0.99
    contrast = TemporalICA(n_layers=1).fit(X)
    assert mcc(waves, contrast.transform(X)) > 0.99 or not contrast.reliable_.any()


@pytest.mark.parametrize("estimator", FOR_TIME_SERIES, ids=lambda each: type(each).__name__)
def test_a_channel_that_is_flat_for_half_of_the_time_is_named(estimator):
    frame = pd.DataFrame(mixing(0)(sources(3000, 0)), columns=list("abcd"))
    frame.loc[:1499, "c"] = 0
    with pytest.warns(UserWarning, match=r"Channel c is flat from sample 0 to 1,499 \(counting"):
        estimator.fit(frame)


@given(st.integers(0, 3), st.integers(20, 700), st.integers(60, 250), st.floats(-5, 5))
def test_a_flat_stretch_is_placed_in_its_own_recording(channel, start, length, level):
    first, second = sources(800, 0), sources(1000, 1)
    first[5:9] = second[:10] = np.nan
    second[start : start + length, channel] = level
    (finding,) = channel_findings(None, samples_of(first, second))
    place = f"from sample {start} to {start + length - 1} of recording 1 "
    assert finding.sentence.startswith(f"Channel {channel} is flat {place}")


def test_signals_that_rest_by_nature_are_not_called_flat():
    rng, X = np.random.default_rng(0), sources(4000, 0)
    counts = rng.poisson(0.01, 4000) * 1.0
    square = np.sign(np.sin(np.arange(4000) / 60))
    X = np.c_[X, counts, gaussian_filter1d(counts, 2), square, np.ones(4000), (X[:, 0] / 3).round()]
    X[1000:1500] = 0
    assert "flat_channel" not in [each.kind for each in channel_findings(None, samples_of(X))]


@pytest.mark.parametrize("estimator", FOR_TIME_SERIES, ids=lambda each: type(each).__name__)
def test_two_subjects_are_found_to_disagree(estimator):
    first, second = sources(6000, 200), sources(2000, 201)
    assert "recordings_disagree" not in kinds(estimator.fit([*map(mixing(200), (first, second))]))
    assert estimator.reliable_.all()
    with pytest.warns(UserWarning, match="Recordings 0 and 1 .* mixed differently"):
        estimator.fit([mixing(200)(first), mixing(201)(second)])
    assert not estimator.reliable_.any()
    assert "all_reliable" not in kinds(estimator)


def test_the_odd_one_of_several_recordings_is_named():
    recordings = [mixing(200 + (k == 3))(sources(n, k)) for k, n in enumerate([90, *[1500] * 4])]
    (finding,) = disagreeing_recordings(samples_of(*recordings), 4)
    assert 3 in (finding.facts["first"], finding.facts["second"])


def smooth_noise(seed):
    return lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(size=(1500, 4)), axis=0)


ALIKE = {
    "short epochs": lambda: np.split(mixing(0)(sources(20_000, 0)), 200),
    "other loudness": lambda: [
        mixing(0)(sources(1500, k) * np.roll([1, 3, 9, 1], k)) for k in (0, 1)
    ],
    "a silent source": lambda: [mixing(0)(sources(2000, k) * [1, 1, 1, k]) for k in (0, 1)],
    "other baselines": lambda: [mixing(0)(sources(2000, k)) + 50 * k for k in (0, 1)],
    "no unmixing": lambda: [mixing(0)(smooth_noise(k)) for k in range(5)],
    "nonlinear": lambda: [mixing(0, 2)(sources(3000, k) * [1, 1, 1, 1 + k]) for k in (0, 1)],
}


@pytest.mark.parametrize("name", ALIKE)
def test_recordings_with_one_mixing_do_not_disagree(name):
    assert disagreeing_recordings(samples_of(*ALIKE[name]()), 4) == []


def test_a_linear_dependence_is_seen_where_ranks_hide_it_but_not_in_a_shared_spike():
    heavy = np.random.default_rng(0).standard_t(2, size=(5000, 6))
    dependent = np.c_[heavy, heavy.sum(axis=1) + 1e-4 * sources(5000, 0)[:, 0]]
    (finding,) = collapse(dependent)
    assert finding.kind == "nearly_dependent"
    assert finding.facts["condition"] > 10_000
    heavy[17] = 1e6
    assert collapse(heavy) == []
