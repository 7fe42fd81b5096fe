import doctest
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, lfilter, sosfiltfilt
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info, threadpool_limits

from ratiolearn import LinearICA
from ratiolearn.book.experiments import ecg, eeg
from ratiolearn.book.experiments.linear_problems import FAMILIAR, SPOILERS, linear_mixture
from ratiolearn.datasets.physiology import (
    EYE_STATE,
    FOETAL_ECG,
    MOTOR_EEG,
    load_eye_state,
    load_foetal_ecg,
)
from ratiolearn.estimators import linear
from ratiolearn.metrics import match_components, mcc

ASSORTED = linear_mixture("10 assorted", "clean", 0)
X, TRUTH = ASSORTED.X, ASSORTED.truth
KNOWN_LIMIT = "4 rhythms and one-sample spikes", "noise"


def kinds(estimator):
    return {finding.kind for finding in estimator.findings_}


@pytest.mark.parametrize(
    ("sources", "spoiler"),
    [
        (each, spoiler)
        for each in FAMILIAR
        for spoiler in SPOILERS
        if (each, spoiler) != KNOWN_LIMIT
    ],
)
def test_every_kind_of_source_comes_back(sources, spoiler):
    task = linear_mixture(sources, spoiler, 100)
    assert task.recovery(LinearICA().fit(task.X)) > 0.99


@pytest.mark.parametrize("length", [12, 200])
def test_stretches_of_noise_do_no_harm_and_are_reported(length):
    rng, spoiled = np.random.default_rng(0), X.copy()
    rows = np.repeat(np.arange(len(X) // length + 1) % 10 == 3, length)[: len(X)]
    spoiled[rows] = 3 * X.std(axis=0) * rng.normal(size=X[rows].shape)
    ica = LinearICA().fit(spoiled)
    assert ASSORTED.recovery(ica) > 0.99
    assert "faults" in kinds(ica)


def test_a_spike_that_a_filter_has_smeared_does_no_harm():
    spiked = X.copy()
    spiked[[3000, 7000], [2, 5]] = 1e5
    highpass = butter(2, 0.01, "highpass", output="sos")
    spiked, clean, truth = (sosfiltfilt(highpass, each, axis=0) for each in (spiked, X, TRUTH))
    assert mcc(truth, LinearICA().fit(spiked).transform(clean)) > 0.99


@pytest.mark.parametrize("background", [0, 0.01])
def test_sources_that_are_nothing_but_spikes_are_not_taken_for_faults(background):
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(8000, 4)) * np.where(rng.random((8000, 4)) < 0.03, 1, background)
    assert mcc(sources, LinearICA().fit_transform(sources @ rng.normal(size=(4, 4)))) > 0.999


def recovery(sources, spoil=lambda X, rng: None, seed=0):
    rng = np.random.default_rng(seed)
    clean = sources @ rng.normal(size=(sources.shape[1],) * 2)
    spoil(spoiled := clean.copy(), rng)
    return mcc(sources, LinearICA().fit(spoiled).transform(clean))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("background", [0, 1e-5])
def test_a_towering_event_with_a_sharp_onset_stays_in_one_component(background, seed):
    rng, time = np.random.default_rng(seed), np.arange(10_000)
    pops = 100 * (np.exp(-((time + 1000) % 3500) / 25) + background * rng.normal(size=10_000))
    assert recovery(np.c_[rng.laplace(size=(10_000, 5)), pops], seed=seed) > 0.99


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cycles", [np.arange(90, 115, 5), np.arange(10, 110, 10)])
def test_close_and_harmonic_tones_come_apart(cycles, seed):
    phases = np.arange(10_000)[:, None] * cycles / 10_000 + np.random.default_rng(seed).random()
    assert recovery(np.sin(2 * np.pi * phases), seed=seed) > 0.99


@pytest.mark.parametrize("seed", range(6))
def test_dropouts_do_not_hide_light_tails(seed):
    def drop(X, rng):
        X[rng.random(len(X)) < 0.1] = 0

    assert recovery(np.random.default_rng(seed).uniform(-1, 1, (5000, 4)), drop, seed) > 0.99


def test_very_slow_sources_are_told_by_their_innovations():
    innovations = np.random.default_rng(0).laplace(size=(5000, 8))
    assert recovery(lfilter([1], [1, -0.995], innovations, axis=0)) > 0.99


def test_a_loose_electrode_is_not_taken_for_a_source():
    spiked = X.copy()
    spiked[100::250, 3] += 500
    assert ASSORTED.recovery(LinearICA().fit(spiked)) > 0.99


def test_a_pause_in_the_recording_does_no_harm():
    paused = np.vstack([X[:4000], np.zeros((20_000, 10)), X[4000:]])
    assert ASSORTED.recovery(LinearICA().fit(paused)) > 0.99


@given(
    seed=st.integers(0, 2**32),
    n_channels=st.integers(1, 6),
    n_samples=st.integers(10, 400),
    log_unit=st.floats(-12, 12),
    spike=st.sampled_from([0, 1e3, 1e6]),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_map_is_linear_and_its_inverse_exact(seed, n_channels, n_samples, log_unit, spike):
    rng = np.random.default_rng(seed)
    units = 10 ** (log_unit * rng.random(n_channels))
    data = rng.laplace(size=(n_samples, n_channels)) @ rng.normal(size=(n_channels,) * 2) + 5
    data[rng.integers(n_samples), 0] += spike
    ica = LinearICA().fit(data * units)
    components = ica.transform(data * units)
    np.testing.assert_allclose(components, (data * units - ica.mean_) @ ica.components_.T)
    np.testing.assert_allclose(ica.components_ @ ica.mixing_, np.eye(n_channels), atol=1e-6)
    np.testing.assert_allclose(ica.inverse_transform(components) / units, data, atol=1e-4)


def test_components_are_standard_whatever_the_units_and_the_seed():
    ica = LinearICA().fit(X)
    components = ica.transform(X)
    np.testing.assert_allclose(ica.mean_, X.mean(axis=0), atol=1e-9)
    np.testing.assert_allclose(components.std(axis=0), 1)
    rescaled = (X * 10.0 ** np.arange(-9, 1) + 1e-3).astype(np.float64)
    other = LinearICA(random_state=1).fit_transform(rescaled)
    assert np.diag(components.T @ other / len(X)).min() > 0.99
    np.testing.assert_array_equal(LinearICA().fit_transform(X), components)


def test_an_absurd_spike_is_neither_clipped_nor_harmful():
    spiked = X.copy()
    spiked[777, 1] = 1e30
    ica = LinearICA().fit(spiked)
    assert ASSORTED.recovery(ica) > 0.99
    assert ica.inverse_transform(ica.transform(spiked))[777, 1] == pytest.approx(1e30)
    assert ica.outlier_score(spiked).argmax() == 777


@pytest.mark.parametrize("spike", [0, 10, 1e4])
@pytest.mark.filterwarnings("ignore:The 12 channels have rank")
def test_dependent_and_constant_channels_come_back(spike):
    referenced = np.c_[X, -X.sum(axis=1), np.full(len(X), 7.0)]
    spiked = referenced.copy()
    spiked[9876, 0] += spike
    ica = LinearICA().fit(spiked)
    assert ica.n_components_ == (11 if spike else 10)
    assert "low_rank" in kinds(ica)
    assert mcc(TRUTH, ica.transform(referenced)) > 0.99
    np.testing.assert_allclose(ica.inverse_transform(ica.transform(spiked)), spiked, atol=1e-6)


def test_fewer_components_find_the_sources_behind_noisy_channels():
    rng = np.random.default_rng(0)
    clean = TRUTH[:, :6] @ rng.normal(size=(6, 24))
    noisy = clean + 0.1 * rng.normal(size=clean.shape)
    ica = LinearICA(6).fit(noisy)
    supervised = noisy @ np.linalg.lstsq(noisy, TRUTH[:, :6], rcond=None)[0]
    assert mcc(TRUTH[:, :6], ica.transform(noisy)) > mcc(TRUTH[:, :6], supervised) - 0.015
    assert (ica.inverse_transform(ica.transform(noisy)) - clean).std() < 0.06


def test_short_recordings_may_each_have_a_baseline():
    rng = np.random.default_rng(0)
    assert (
        ASSORTED.recovery(LinearICA().fit([x + 9 * rng.normal(size=10) for x in np.split(X, 20)]))
        > 0.99
    )


def test_recordings_may_differ_in_length_and_baseline():
    recordings = [X[:3000] + 50, X[3000:8500], X[8500:] - 20]
    ica = LinearICA().fit(recordings)
    assert ASSORTED.recovery(ica) > 0.99
    for again, recording in zip(
        ica.inverse_transform(ica.transform(recordings)), recordings, strict=True
    ):
        np.testing.assert_allclose(again, recording, atol=1e-8)
    assert [len(each) for each in ica.outlier_score(recordings)] == [3000, 5500, 1500]


@pytest.mark.parametrize("share", [0.01, 0.4])
def test_gaps_keep_their_rows(share):
    is_gap = np.random.default_rng(0).random(len(X)) < share
    holed = np.where(is_gap[:, None], np.nan, X)
    with pytest.raises(ValueError, match="gaps=True"):
        LinearICA().fit(holed)
    ica = LinearICA(gaps=True).fit(holed)
    assert ASSORTED.recovery(ica) > 0.99
    np.testing.assert_allclose(ica.inverse_transform(ica.transform(holed)), holed, atol=1e-8)
    np.testing.assert_array_equal(np.isnan(ica.outlier_score(holed)), is_gap)


def test_long_data_is_fitted_on_scattered_pieces(monkeypatch):
    monkeypatch.setattr("ratiolearn.unmixing.preparation.signals.MOST_SAMPLES", 6144)
    assert ASSORTED.recovery(LinearICA().fit(X)) > 0.99


def test_the_score_tells_time_order_from_none():
    ica = LinearICA().fit(X)
    assert ica.score(X) > 0.95
    assert ica.score(np.random.default_rng(0).permutation(X)) == pytest.approx(0.5, abs=0.02)


def test_a_sample_of_usual_size_is_outlying_in_the_wrong_place():
    swapped, rows = X.copy(), [1000, 4000, 8000]
    swapped[rows] = X[[2500, 5500, 9500]]
    assert sorted(LinearICA().fit(X).outlier_score(swapped).argsort()[-3:]) == rows


def test_the_halves_expose_gaussian_sources_with_one_spectrum():
    rng = np.random.default_rng(0)
    sources = np.c_[TRUTH[:, :2], rng.normal(size=(len(X), 8))]
    ica = LinearICA(check_halves=True).fit(mixed := sources @ rng.normal(size=(10, 10)))
    rhythms = match_components(sources[:, :2], ica.transform(mixed)).components
    assert sorted(np.flatnonzero(ica.stability_ > 0.9)) == sorted(rhythms)
    assert "some_repeat" in kinds(ica)
    assert ica.held_out_score_ == pytest.approx(ica.score(mixed), abs=0.02)
    assert "all_reliable" in kinds(LinearICA(check_halves=True).fit(X))


def test_stopping_early_warns_at_the_callers_line():
    with pytest.warns(ConvergenceWarning, match="did not converge") as caught:
        ica = LinearICA(max_iter=1).fit(X)
    assert caught[0].filename == __file__
    assert "not_converged" in kinds(ica)
    assert "not_converged" not in kinds(LinearICA().fit(X))


@pytest.mark.parametrize(
    ("settings", "data", "cause"),
    [
        ({"n_components": 11}, X, "more than the data can give"),
        ({"n_components": 0}, X, "n_components must be"),
        ({"max_iter": 0.5}, X, "max_iter must be"),
        ({"tol": 0}, X, "tol must be"),
        ({}, X[:200].T, "transposed"),
        ({}, np.ones((50, 3)), "constant"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_earlier_fit(settings, data, cause):
    ica = LinearICA().fit(X[:500, :2])
    before = ica.transform(X[:500, :2])
    with pytest.raises(ValueError, match=cause):
        ica.set_params(**settings).fit(data)
    np.testing.assert_array_equal(ica.transform(X[:500, :2]), before)


def test_a_dropped_column_is_refused_by_the_inverse():
    ica = LinearICA().set_output(transform="pandas").fit(table := pd.DataFrame(X[:500, :3]))
    with pytest.raises(ValueError, match="set it to zero"):
        ica.inverse_transform(ica.transform(table).iloc[:, 1:])


def test_progress_shows_only_when_wanted(capsys):
    LinearICA().fit(X[:500])
    assert not capsys.readouterr().err
    LinearICA(progress=True).fit(X[:500])
    assert "standard errors" in capsys.readouterr().err


def test_neither_the_estimator_nor_the_command_imports_torch_or_numba(tmp_path):
    np.save(tmp_path / "x.npy", X[:1000, :3])
    program = (
        "import sys; from ratiolearn.cli import main\n"
        "main('separate x.npy --out out --layers 1'.split())\n"
        "main('transform out/model.safetensors x.npy --out again.npy'.split())\n"
        "assert not {'torch', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_the_example_in_the_docstring():
    failed, attempted = doctest.testmod(linear)
    assert (failed, attempted > 0) == (0, True)


def test_one_component_holds_the_foetal_heart(need_data):
    need_data([FOETAL_ECG])
    recording = load_foetal_ecg()
    components = LinearICA().fit_transform(recording.channels.to_numpy())
    assert ecg.beat_share(components, ecg.find_beats(recording).foetal).max() > 0.665


def test_one_component_holds_the_blinks(need_data):
    need_data([MOTOR_EEG])
    channels, _, blinks, rate = eeg.load_blinking(stride=2)
    components = LinearICA().fit_transform(channels)
    assert eeg.remove_blinks(channels, components, blinks, rate).blink_removed > 0.95


def test_the_four_real_spikes_are_the_most_outlying(need_data):
    need_data([EYE_STATE])
    channels = load_eye_state()[0].channels
    assert eeg.spikes_found(LinearICA().fit(channels).outlier_score(channels), eeg.SPIKE_ROWS) == 4


def test_a_small_fit_takes_one_blas_thread_and_gives_the_others_back(monkeypatch):
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def watched(*arguments, **settings):
        seen.append(blas_threads())
        return solve(*arguments, **settings)

    seen, solve = [], linear.solve
    monkeypatch.setattr(linear, "solve", watched)
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        LinearICA(check_halves=False, progress=False).fit(X[:2_000])
        assert seen == [{1}]
        assert blas_threads() == before
