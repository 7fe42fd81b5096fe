import tracemalloc
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import butter, resample_poly, sosfiltfilt
from simulated_eeg import NAMES, RATE, around, as_raw, pulses, simulate

from ratiolearn import LinearICA, TemporalICA, clean, load

SOURCES, MAPS = simulate(200, seconds=60)
PARTS = [np.outer(source, its_map) for source, its_map in zip(SOURCES.T, MAPS.T, strict=True)]
BLINKS, GLANCES, HEART, HUM, MUSCLE = PARTS[:5]
CHANNELS, TIMES = sum(PARTS), np.arange(len(SOURCES)) / RATE
BRAIN = sum(PARTS[5:]) + np.random.default_rng(0).normal(0, 0.5, CHANNELS.shape)

pytestmark = pytest.mark.filterwarnings(
    "ignore::ratiolearn.unmixing.assessment.findings.FindingWarning"
)


@pytest.fixture(scope="module")
def ica():
    return LinearICA(check_halves=False, highpass=1).fit(as_raw(CHANNELS))


def cleaned(model, microvolts, exclude, **options):
    return 1e6 * clean(model, as_raw(microvolts), exclude, **options).get_data().T


def size(values, low=1, high=95):
    sections = butter(4, (low, high), "bandpass", fs=RATE, output="sos")
    return np.linalg.norm(sosfiltfilt(sections, values, axis=0))


def test_blinks_go_and_nothing_changes_between_them_whatever_the_drift(ica):
    drifting = CHANNELS + np.outer(3000 + 200 * np.sin(TIMES / 5), np.linspace(-1, 2, len(NAMES)))
    change = drifting - cleaned(ica, drifting, "blinks")
    assert size(change - BLINKS) < 0.25 * size(BLINKS)
    is_far = np.convolve(SOURCES[:, 0] > 0.5, np.ones(round(1.2 * RATE)), "same") == 0
    assert is_far.mean() > 0.4
    assert np.abs(change[is_far]).max() < 1e-9


@pytest.mark.parametrize("kind", ["response", "rhythm"])
def test_what_the_brain_does_at_every_blink_stays(ica, kind):
    course = SOURCES[:, 0] * (1 if kind == "response" else np.sin(2 * np.pi * 11 * TIMES))
    added = 8 * np.outer(course, around(0, -0.2 if kind == "response" else 0.5, 0.5))
    passed = cleaned(ica, CHANNELS + added, "blinks") - cleaned(ica, CHANNELS, "blinks")
    assert np.sum(passed * added) / np.sum(added**2) > 0.85


def test_a_heartbeat_goes_and_the_rest_stays(ica):
    assert size(CHANNELS - cleaned(ica, CHANNELS, "heartbeat") - HEART) < 0.35 * size(HEART)


@settings(max_examples=3)
@given(st.integers(0, 2**32 - 1), st.sampled_from([50, 60]), st.sampled_from([128, 250, 1000]))
def test_strong_wandering_hum_goes_up_to_the_ends_and_a_spike_does_not_ring(seed, mains, rate):
    rng, signals = np.random.default_rng(seed), resample_poly(BRAIN[:4000, :4], rate, int(RATE))
    signals += rng.normal(0, 0.5, signals.shape)
    times = np.arange(len(signals))[:, None] / rate
    turns = 2 * np.pi * (mains + rng.uniform(-0.1, 0.1)) * times + 0.5 * np.sin(times / 3)
    waves = np.sin(turns + rng.normal(size=4)) + 0.2 * np.sin(3 * turns) * (rate == 1000)
    hum = 100 * signals.std() * waves * (1 + 0.1 * np.sin(times / 2))
    model = LinearICA(check_halves=False, tol=100).fit(signals + hum)
    signals[1000, 0] += 1e4
    left = clean(model, signals + hum, "line-noise", sample_rate=rate) - signals
    assert left.std() < 0.25 * signals[:, 1:].std()
    assert np.abs(left).max() < 0.02 * hum.std()


def test_muscle_goes_only_above_20_hz_and_glances_only_below_10(ica):
    change = CHANNELS - cleaned(ica, CHANNELS, "muscle")
    assert size(change - MUSCLE) < 0.5 * size(MUSCLE)
    assert size(change, 1, 13) < 0.01 * size(CHANNELS, 1, 13)
    change = CHANNELS - cleaned(ica, CHANNELS, "eye-movement")
    assert size(change - GLANCES, 1, 8) < 0.6 * size(GLANCES, 1, 8)
    assert size(change, 14) < 0.02 * size(CHANNELS, 14)


def test_a_number_beside_a_name_takes_its_whole_component_and_nothing_twice(ica):
    (k,) = ica.artefacts_["blinks"]
    both = cleaned(ica, CHANNELS, ["blinks", k])
    assert np.abs((1e-6 * both - ica.mean_) @ ica.components_[k]).std() < 1e-9
    assert size(both - cleaned(ica, CHANNELS, k)) < 0.1 * size(BLINKS)


def test_names_work_for_a_model_that_has_no_marks_and_is_not_linear():
    table = pd.DataFrame(CHANNELS, columns=NAMES).assign(note="x")
    model = TemporalICA(3, n_layers=2, max_steps=1).fit(table[NAMES])
    change = table[NAMES] - clean(model, table, "blinks", sample_rate=RATE)[NAMES]
    assert size(change - BLINKS) < 0.25 * size(BLINKS)


def test_one_blink_in_a_short_run_goes_as_do_blinks_in_epochs(ica):
    start = int(np.argmax(SOURCES[3000:, 0])) + 2800
    short = BRAIN[:1200] + BLINKS[start : start + 1200] * (TIMES[:1200, None] < 1.8)
    change = short - cleaned(ica, short, "blinks", insist=True)
    assert size(short - change - BRAIN[:1200]) < 0.5 * size(short - BRAIN[:1200])
    trials = 1e-6 * CHANNELS.reshape(30, -1, len(NAMES)).transpose(0, 2, 1)
    epochs = mne.EpochsArray(trials, as_raw(CHANNELS).info, tmin=-0.5, verbose="error")
    change = 1e6 * np.hstack(trials - clean(ica, epochs, "blinks").get_data()).T
    assert size(change - BLINKS) < 0.4 * size(BLINKS)


def test_references_come_back_unchanged_even_if_the_model_unmixed_them():
    table = pd.DataFrame(CHANNELS[:, :8], columns=NAMES[:8])
    table["ECG"], table["vEOG"] = 900 * SOURCES[:, 2], 300 * SOURCES[:, 0]
    model = LinearICA(check_halves=False, sample_rate=RATE, tol=3).fit(table)
    result = clean(model, table, ["blinks", "heartbeat", *range(5)])
    pd.testing.assert_frame_equal(result.iloc[:, 8:], table.iloc[:, 8:], check_exact=True)
    assert result["Fp1"].std() < table["Fp1"].std() / 2
    in_mne = LinearICA(check_halves=False, tol=100).fit(as_raw(table.to_numpy(), table))
    assert list(in_mne.feature_names_in_) == NAMES[:8]


def test_an_artefact_that_is_absent_or_too_faint_is_left_in_with_the_reason(ica):
    without = CHANNELS - BLINKS
    with pytest.warns(UserWarning, match=r"Blinks \(left in\): None was found"):
        np.testing.assert_allclose(cleaned(ica, without, "blinks"), without, atol=1e-9)
    # The ECG is clear, but twelve beats are too few to tell its faint trace from the brain.
    beats = pulses(TIMES[:2000], np.arange(0.5, 10, 0.8), 0.01)
    values = np.c_[(CHANNELS - HEART - BLINKS)[:2000] + 0.2 * np.outer(beats, MAPS[:, 2]), beats]
    raw = as_raw(values, [*NAMES, "ECG"])
    with pytest.warns(UserWarning, match=r"Heartbeat \(left in\).* more harm than good"):
        result = clean(ica, raw, "heartbeat", insist=True)
    np.testing.assert_array_equal(result.get_data(), raw.get_data())


@pytest.mark.parametrize("name", ["filtered", "filtered-flow"])
def test_a_model_of_format_2_cleans(name):
    folder = Path(__file__).parents[2] / "fixtures/format-2"
    model, X = load(folder / f"{name}.safetensors"), np.load(folder / f"{name}.npz")["X"]
    X = pd.DataFrame(X, columns=model.feature_names_in_)
    assert model.artefacts_["bad-electrode"] == []
    with pytest.warns(UserWarning, match="None was found"):
        assert not np.allclose(clean(model, X, ["blinks", 0]), X)


def test_memory_grows_by_one_copy_of_the_recording(ica):
    peaks = []
    for repeats in (4, 8):
        table = np.tile(1e-6 * CHANNELS, (repeats, 1))
        tracemalloc.start()
        with pytest.warns(UserWarning, match="feature names"):
            clean(ica, table, 9)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert np.diff(peaks) / (4 * CHANNELS.size) < 14
