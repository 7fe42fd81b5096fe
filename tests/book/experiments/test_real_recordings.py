import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import laplace, norm

from ratiolearn.book.experiments import catalogue, ecg, eeg, fmri
from ratiolearn.book.experiments.recordings import epochs
from ratiolearn.datasets.physiology import Signals

RATE = 250


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def bumps(events, n_samples, width):
    return np.exp(-0.5 * ((np.arange(n_samples)[:, None] - events) / width) ** 2).sum(axis=1)


def test_epochs_leave_out_events_at_the_edges_and_need_two():
    ramp = np.arange(20)[:, None]
    assert epochs(ramp, np.array([1, 2, 17, 18]), 2, 3)[:, 0, 0].tolist() == [0, 15]
    with pytest.raises(ValueError, match="At least 2"):
        epochs(ramp, np.array([1, 10]), 2, 3)


@pytest.mark.parametrize("law", [norm(), laplace()])
def test_robust_scores_have_the_tail_of_their_law_in_any_units(law, rng):
    scores = fmri.robust_scores(50 + 7 * law.rvs((200_000, 1), random_state=rng))
    expected = 2 * law.sf(3 * law.ppf(0.75) / norm.ppf(0.75))
    assert (scores > 3).mean() == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("length", [420, 303])
def test_a_surrogate_keeps_the_spectrum_and_loses_the_outlier(length, rng):
    series = lfilter([1], [1, -0.5], rng.normal(size=(length, 2)), axis=0)
    series[100] = 15
    surrogate = fmri.gaussian_surrogate(series, rng)
    np.testing.assert_allclose(*(np.abs(np.fft.rfft(x, axis=0)) for x in (series, surrogate)))
    assert fmri.robust_scores(surrogate).max() < 5 < fmri.robust_scores(series).max()


def test_late_samples_are_a_gap_away_from_the_early_ones():
    early, late = fmri.split_scans([np.arange(n)[:, None] for n in (90, 120)])
    for subject, cut in enumerate((60, 80)):
        assert early.X[early.subjects == subject].max() == cut - 1
        assert late.X[late.subjects == subject].min() == cut + fmri.GAP


def test_an_outlier_of_a_quiet_subject_outranks_the_samples_of_a_loud_one(rng):
    X = rng.normal(size=(600, 3)) * np.repeat([1, 100], 300)[:, None]
    X[5] = 10
    assert fmri.distances_within_subjects(fmri.Part(X, np.repeat([0, 1], 300))).argmax() == 5


def test_planting_changes_the_marked_rows_only(rng):
    X = rng.normal(size=(20_000, 2)) * [1, 100]
    spiked, is_spike = fmri.plant_spikes(X, 0.1, rng)
    np.testing.assert_array_equal((spiked != X).any(axis=1), is_spike)
    assert is_spike.mean() == pytest.approx(0.1, abs=0.01)
    np.testing.assert_allclose(np.abs(spiked[is_spike]).mean(axis=0), [3, 300], rtol=0.1)


@pytest.mark.parametrize("share", [0.0, 0.3, 1.0])
def test_beat_share_is_the_share_of_variance_that_repeats_even_with_few_beats(share, rng):
    beats = np.arange(50, 500, 100)
    heart = bumps(beats, 500, 3)[:, None]
    noise = rng.normal(size=(500, 200))
    signals = np.sqrt(share) * heart / heart.std() + np.sqrt(1 - share) * noise
    assert ecg.beat_share(signals, beats).mean() == pytest.approx(share, abs=0.02)


@pytest.fixture
def pregnancy(rng):
    beats = ecg.Beats(np.arange(40, 5000, 185), np.cumsum(rng.integers(108, 116, 44)))
    mother, foetus = 10 * bumps(beats.maternal, 5000, 4), bumps(beats.foetal, 5000, 2)
    channels = {"abdomen 1": mother + foetus, "abdomen 2": foetus - mother, "thorax 1": 5 * mother}
    table = pd.DataFrame(channels) + 0.02 * rng.normal(size=(5000, 3))
    return Signals(table, RATE), beats


def test_both_hearts_are_timed(pregnancy):
    recording, beats = pregnancy
    for found, true in zip(ecg.find_beats(recording), beats, strict=True):
        np.testing.assert_allclose(found, true, atol=1)


def test_the_best_mixture_finds_a_heart_that_no_channel_shows(pregnancy):
    recording, beats = pregnancy
    X = recording.channels.to_numpy()
    best = ecg.best_mixture(X, beats.foetal)
    assert ecg.beat_share(X, beats.foetal).max() < 0.05
    assert ecg.beat_share(best, beats.foetal)[0] > 0.95
    assert ecg.beat_share(best, beats.maternal)[0] < 0.05


def test_spikes_are_found_only_by_the_very_highest_scores():
    scores = np.array([0.0, 9, 1, 8, 7])
    assert [eeg.spikes_found(scores, rows) for rows in ([1, 3], [1, 4], [0, 2])] == [2, 1, 0]


@pytest.fixture
def blinking(rng):
    blinks = np.arange(500, 30_000, 1000)
    sources = np.c_[10 * rng.normal(size=(30_000, 2)), 300 * bumps(blinks, 30_000, 12)]
    return sources @ [[1, 0.5, 1], [0.5, -1, 1], [1, 0.5, 0.1]], sources, blinks


def test_blinks_are_found_through_drift_and_not_in_noise(blinking):
    X, sources, blinks = blinking
    drifting = X[:, 0] + np.linspace(0, 2000, len(X))
    np.testing.assert_allclose(eeg.find_blinks(drifting, RATE), blinks, atol=2)
    assert len(eeg.find_blinks(sources[:, 0], RATE)) == 0


def test_the_true_source_removes_the_blinks_and_little_else(blinking):
    X, sources, blinks = blinking
    component, removed, kept = eeg.remove_blinks(X, sources, blinks, RATE)
    assert component == 2
    assert removed > 0.99
    # Centring leaves a small offset between the blinks, which counts as a change.
    assert kept > 0.8


def test_a_wrong_component_leaves_the_blinks_and_a_leaky_one_harms_the_rest(blinking):
    X, sources, blinks = blinking
    assert eeg.remove_blinks(X, sources[:, :2], blinks, RATE).blink_removed < 0.05
    leaky = sources @ [[2], [0], [1]]
    assert eeg.remove_blinks(X, leaky, blinks, RATE).quiet_kept < 0.5


@pytest.mark.parametrize("name", ["fmri", "foetal-ecg", "eeg"])
@pytest.mark.parametrize(("profile", "n_seeds"), [("quick", 1), ("full", 5), ("paper", 10)])
def test_fastica_runs_beside_ours_on_the_same_seeds(name, profile, n_seeds):
    seeds = {}
    for trial, seed in catalogue.plan(name, profile):
        seeds.setdefault(trial, []).append(seed)
    assert "FastICA" in {trial.method for trial in seeds}
    assert all(each == list(range(300, 300 + n_seeds)) for each in seeds.values())
