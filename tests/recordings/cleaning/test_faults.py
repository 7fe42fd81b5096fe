"""A fault stays where it is, and a model that does not fit is refused."""

import mne
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import butter, lfilter, sosfiltfilt
from simulated_eeg import RATE, as_raw

from ratiolearn import LinearICA, clean

N, D = 5000, 8
NAMES = [f"E{k}" for k in range(D)]

pytestmark = pytest.mark.filterwarnings("ignore:.*is flat or noisy")


def signals(person=0, run=0):
    noise = np.random.default_rng([person, run]).laplace(size=(D, N))
    sources = np.transpose(
        [lfilter([1], [1, -r], x) for r, x in zip(np.linspace(0.2, 0.9, D), noise, strict=True)]
    )
    mixing = np.eye(D) + 0.4 * np.random.default_rng(person).normal(size=(D, D))
    return 10 * sources / sources.std(axis=0) @ mixing


X = signals()


@pytest.fixture(scope="module")
def ica():
    return LinearICA(check_halves=False).fit(X)


@settings(max_examples=8)
@given(st.integers(1, 1000))
def test_a_sound_run_of_the_same_person_loses_exactly_the_component(person):
    model, later = LinearICA(check_halves=False).fit(signals(person)), signals(person, run=1)
    later = 1.3 * (later - later.mean(axis=0)) + model.mean_
    expected = later - np.outer(model.transform(later)[:, 0], model.mixing_[:, 0])
    np.testing.assert_allclose(clean(model, later, 0), expected, atol=1e-9)
    with pytest.raises(ValueError, match=r"does not fit.*insist=True"):
        clean(model, signals(person + 1), 0)


@given(
    st.sampled_from(["spike", "dead", "noisy"]),
    st.integers(0, D - 1),
    st.sampled_from([0, 1234, 4000]),
    st.integers(0, D - 1),
)
def test_a_fault_comes_back_as_it_was_and_does_not_spread(ica, kind, channel, start, component):
    spoiled, rows = X.copy(), slice(start, start + 3 if kind == "spike" else None)
    noise = np.random.default_rng(0).normal(0, 500, len(X[rows]))
    spoiled[rows, channel] = {"spike": 5000, "dead": 700, "noisy": noise}[kind]
    result, sound = clean(ica, spoiled, component), clean(ica, X, component)
    np.testing.assert_array_equal(result[rows, channel], spoiled[rows, channel])
    # Without the channel, the component is known less well. The error is less than all of it.
    moved, taken = (np.delete(each - sound, channel, axis=1) for each in (result, X))
    assert moved.std() < taken.std()
    assert np.abs(moved).max() < 1.5 * np.abs(taken).max()


def test_a_glitch_in_every_channel_is_left_and_a_lasting_fault_is_told(ica):
    spoiled = X.copy()
    spoiled[100] = 1e6 * np.arange(1, D + 1)
    spoiled[2500:, 2] = 0
    with pytest.warns(UserWarning, match="column 3 is flat or noisy in 50%"):
        result = clean(ica, spoiled, 0)
    np.testing.assert_array_equal(result[100], spoiled[100])
    np.testing.assert_allclose(result[101:2500], clean(ica, X, 0)[101:2500], atol=1e-9)


def test_counts_that_stay_at_zero_are_no_dead_channels():
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.5 * (np.sin(np.arange(N)[:, None] / [40, 55, 70]) > 0)).astype(float)
    model = LinearICA(check_halves=False).fit(counts)
    expected = model.inverse_transform(model.transform(counts) * [0, 1, 1])
    np.testing.assert_allclose(clean(model, counts, 0), expected, atol=1e-9)


@given(st.lists(st.floats(-1e4, 1e4), min_size=D, max_size=D))
def test_other_offsets_do_not_shift_the_levels(ica, offsets):
    shifts = (clean(ica, X + offsets, [0, 3]) - X - offsets).mean(axis=0)
    assert np.abs(shifts / X.std(axis=0)).max() < 0.2


def test_the_baseline_of_epochs_holds():
    events = np.c_[np.arange(100, N - 200, 250), np.zeros(19, int), np.ones(19, int)]
    raw = as_raw(X, NAMES)
    epochs = mne.Epochs(raw, events, tmin=-0.1, tmax=0.9, preload=True, verbose="error")
    result = clean(LinearICA(check_halves=False).fit(raw), epochs, 0).get_data()
    assert np.abs(result[..., epochs.times <= 0].mean(axis=2)).max() < 1e-15
    assert (result - epochs.get_data()).std() > 1e-6


def projected(x):
    direction = np.linspace(1, 0, D) ** 2
    return x - np.outer(x @ direction, direction) / (direction @ direction)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x: signals(person=1), "another person"),
        (lambda x: 1e-6 * x, "1e-06 times as large"),
        (lambda x: 3 * x, "3 times as large"),
        (lambda x: x - x.mean(axis=1, keepdims=True), "another reference"),
        (lambda x: x - x[:, [2]], "another reference"),
        (lambda x: x - x[:, [1, 6]].mean(axis=1, keepdims=True), "another reference"),
        (projected, "a projector"),
    ],
)
def test_a_recording_that_the_model_does_not_fit_is_refused_with_the_cause(ica, change, cause):
    with pytest.raises(ValueError, match=cause):
        clean(ica, change(X), 0)
    assert not np.allclose(clean(ica, change(X), 0, insist=True), change(X), rtol=1e-3, atol=0)


def test_a_fit_to_an_average_reference_is_refused_for_another_and_a_filtered_fit_is_not():
    averaged = LinearICA(check_halves=False).fit(X - X.mean(axis=1, keepdims=True))
    with pytest.raises(ValueError, match="another reference"):
        clean(averaged, X, 0)
    sections = butter(4, (1, 30), "bandpass", fs=RATE, output="sos")
    model = LinearICA(check_halves=False).fit(sosfiltfilt(sections, X, axis=0))
    expected = X - np.outer(model.transform(X)[:, 0], model.mixing_[:, 0])
    np.testing.assert_allclose(clean(model, X, 0), expected, atol=1e-9)
