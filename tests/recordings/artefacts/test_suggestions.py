import mne
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import sawtooth, square
from simulated_eeg import ARTEFACTS, NAMES, RATE, as_recording, brain, heartbeat, pulses, simulate

from ratiolearn import LinearICA, datasets
from ratiolearn.datasets.physiology import FOETAL_ECG, load_foetal_ecg
from ratiolearn.metrics import correlations
from ratiolearn.recordings.artefacts import KINDS, suggest
from ratiolearn.recordings.files.reading import read_recording

SOURCES, MAPS = simulate(200)
CHANNELS = SOURCES @ MAPS.T
TRUTH = set(enumerate(ARTEFACTS))
TIMES = np.arange(len(SOURCES)) / RATE
UNPLACED = [f"E{k}" for k in range(len(NAMES))]


def marks(recording, components, names=NAMES, rate=RATE):
    return {each[:2] for each in suggest([recording], names, [components], rate)}


def saved_by_mne(path, channels, names, types):
    raw = mne.io.RawArray(channels.T * 1e-6, mne.create_info(names, RATE, types), verbose="error")
    raw.save(path / "eeg_raw.fif", verbose="error")
    return read_recording(path / "eeg_raw.fif")


@pytest.mark.parametrize("seed", [201, 202])
def test_each_artefact_of_a_fitted_eeg_is_marked_and_no_rhythm_is(seed):
    sources, maps = simulate(seed)
    components = LinearICA(check_halves=False).fit_transform(sources @ maps.T)
    holders = np.abs(correlations(sources[:, :5], components)).argmax(axis=1)
    assert marks(as_recording(sources @ maps.T), components) == set(
        zip(holders, KINDS, strict=True)
    )


@settings(max_examples=4)
@given(st.integers(0, 2**32 - 1), st.sampled_from([1e-6, 1, 1e4]))
def test_order_sign_and_units_do_not_matter(seed, unit):
    rng = np.random.default_rng(seed)
    order, factors = rng.permutation(len(NAMES)), rng.choice([-3, -0.2, 0.2, 3], len(NAMES))
    found = marks(as_recording(CHANNELS * unit + 5 * unit), SOURCES[:, order] * factors)
    assert {(order[k], kind) for k, kind in found} == TRUTH


def test_gaps_gross_spikes_and_several_files_change_nothing():
    channels, sources = CHANNELS.copy(), SOURCES.copy()
    channels[1000:1300], sources[1000:1300] = np.nan, np.nan
    channels[6000], sources[6000] = 1e9, 1e7
    recordings = [as_recording(channels[:4000]), as_recording(channels[4000:] + 500)]
    found = suggest(recordings, NAMES, [sources[:4000], sources[4000:] + 9], RATE)
    assert {each[:2] for each in found} == TRUTH


def test_a_component_that_holds_part_of_the_blinks_follows_the_main_one():
    sources = SOURCES.copy()
    sources[:, 7] += 5 * sources[:, 0]
    found = suggest([as_recording(sources @ MAPS.T)], NAMES, [sources], RATE)
    main, echo = (each for each in found if each.kind == "blinks")
    assert (main.component, echo.component) == (0, 7)
    assert "At the blinks of component 1" in echo.evidence


def test_eog_and_ecg_channels_and_mnes_detectors_are_used(tmp_path):
    noise = np.random.default_rng(0).normal(size=(len(SOURCES), 3))
    references = SOURCES[:, :3] * [200, 50, 900] + noise
    names, types = [*UNPLACED, "up", "aside", "chest"], ["eeg"] * 19 + ["eog", "eog", "ecg"]
    recording = saved_by_mne(tmp_path, np.c_[CHANNELS, references], names, types)
    said = {each[:2]: each.evidence for each in suggest([recording], UNPLACED, [SOURCES], RATE)}
    assert set(said) == TRUTH
    assert "correlation with up is 1.00. MNE's find_bads_eog" in said[0, "blinks"]
    assert "correlation with aside" in said[1, "eye-movement"]
    assert "each beat of chest" in said[2, "heartbeat"]
    assert "find_bads_ecg" in said[2, "heartbeat"]


def test_an_ecg_column_finds_a_heart_with_no_steady_pace():
    rng = np.random.default_rng(0)
    beats = pulses(TIMES, np.cumsum(rng.uniform(0.4, 1.3, 60)), 0.01)
    sources = np.c_[brain(len(TIMES), 2, rng), beats + rng.normal(0, 0.02, len(TIMES))]
    alone, beside = (as_recording(np.c_[sources, beats], [*"abc", n]) for n in ("d", "EKG 2"))
    assert marks(alone, sources, list("abc")) == set()
    assert marks(beside, sources, list("abc")) == {(2, "heartbeat")}


@pytest.mark.parametrize("kind", ["flat", "noise", "loose"])
def test_a_dead_eog_or_ecg_channel_marks_nothing(tmp_path, kind):
    rng = np.random.default_rng(1)
    dead = rng.normal(size=(len(TIMES), 2)) * (kind == "noise")
    dead[4000:] += kind == "loose"
    sources, types = brain(len(TIMES), 19, rng), ["eeg"] * 19 + ["eog", "ecg"]
    recording = saved_by_mne(tmp_path, np.c_[sources, dead], [*NAMES, "a", "b"], types)
    assert marks(recording, sources) == set()


def test_blinks_are_found_by_their_shape_in_an_eeg_without_places(tmp_path):
    recording = saved_by_mne(tmp_path, CHANNELS, UNPLACED, "eeg")
    (blinks,) = (s for s in suggest([recording], UNPLACED, [SOURCES], RATE) if s.kind == "blinks")
    assert blinks.component == 0
    assert "shape alone" in blinks.evidence


def test_a_table_that_is_no_eeg_has_neither_eyes_nor_muscles():
    found = marks(as_recording(CHANNELS, UNPLACED), SOURCES, UNPLACED)
    assert found == {(2, "heartbeat"), (3, "line-noise")}


def test_without_a_sample_rate_only_the_eyes_are_looked_for():
    assert marks(as_recording(CHANNELS), SOURCES, rate=None) == {(0, "blinks"), (1, "eye-movement")}


@pytest.mark.parametrize("law", ["normal", "laplace"])
@pytest.mark.parametrize("seconds", [1, 10, 60])
def test_noise_on_a_head_is_no_artefact(law, seconds):
    noise = getattr(np.random.default_rng(200), law)(size=(int(seconds * RATE), len(NAMES)))
    assert marks(as_recording(noise), noise) == set()


def test_waves_and_tones_beside_the_mains_are_no_artefacts():
    turns = 2 * np.pi * TIMES
    waves = [square(1.1 * turns), sawtooth(1.3 * turns), *np.sin(np.outer([1, 12, 47, 62], turns))]
    sources = np.transpose(waves) + np.random.default_rng(0).normal(0, 0.01, (len(TIMES), 6))
    assert marks(as_recording(sources, UNPLACED[:6]), sources, UNPLACED[:6]) == set()


def test_speech_is_no_artefact():
    voices, rate = soundfile.read(f"{datasets.__path__[0]}/speech/tracks.wav")
    assert marks(as_recording(voices, list("abc")), voices, list("abc"), rate) == set()


def test_a_response_that_repeats_in_every_trial_is_no_heartbeat():
    rng = np.random.default_rng(0)
    sources = rng.normal(0, 0.05, (len(TIMES), 2)) + np.c_[pulses(TIMES, np.arange(0.3, 40), 0.01)]
    trials = as_recording(sources, list("ab"), breaks=np.arange(200, len(TIMES), 200))
    assert marks(trials, sources, list("ab")) == set()


@pytest.mark.parametrize("per_minute", [45, 90, 180])
def test_the_pace_of_the_heart_is_told(per_minute):
    rng = np.random.default_rng(per_minute)
    sources = rng.normal(0, 0.05, (len(TIMES), 2))
    sources[:, 1] -= heartbeat(TIMES, rng, per_minute)
    (found,) = suggest([as_recording(sources, list("ab"))], list("ab"), [sources], RATE)
    assert int(found.evidence.split()[4]) == pytest.approx(per_minute, rel=0.03)


def test_both_hearts_of_a_foetal_ecg_are_found(need_data):
    need_data([FOETAL_ECG])
    table, rate = load_foetal_ecg()
    components = LinearICA(check_halves=False).fit_transform(table)
    found = suggest([as_recording(table, list(table))], list(table), [components], rate)
    assert {each.kind for each in found} == {"heartbeat"}
    for pace in ("81 times a minute", "134 times a minute"):
        assert any(pace in each.evidence for each in found)


@pytest.mark.parametrize("rate", [0.5, 30, 75, 100, 104, 5000])
def test_any_rate_and_a_constant_component_are_taken(tmp_path, rate):
    sources = np.random.default_rng(0).normal(size=(30_000 if rate > 200 else 2000, 19))
    sources[:, 3] = 1
    assert marks(as_recording(sources), sources, rate=rate) == set()
