import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import sawtooth, square
from simulated_eeg import ARTEFACTS, NAMES, RATE, as_raw, brain, heartbeat, pulses, simulate
from sklearn.preprocessing import FunctionTransformer

from ratiolearn import LinearICA, datasets
from ratiolearn.datasets.physiology import FOETAL_ECG, load_foetal_ecg
from ratiolearn.metrics import correlations
from ratiolearn.unmixing.artefacts.channels import Channels
from ratiolearn.unmixing.artefacts.detection import survey
from ratiolearn.unmixing.artefacts.scene import set_scene

SOURCES, MAPS = simulate(200)
CHANNELS, UNMIXING = SOURCES @ MAPS.T, np.linalg.inv(MAPS)
TRUTH = set(enumerate(ARTEFACTS))
TIMES = np.arange(len(SOURCES)) / RATE
UNPLACED = [f"E{k}" for k in range(len(NAMES))]


def recording(values, names=NAMES, rate=RATE, kind="", references=(), **fields):
    types = [kind] * (len(names) - len(references)) + list(references)
    return Channels(values, list(names), types, len(names) - len(references), rate, **fields)


def evidence(*recordings, unmixing=None):
    """Under a given unmixing matrix. By default each channel is a component."""
    matrix = np.eye(recordings[0].n_unmixed) if unmixing is None else unmixing
    model = FunctionTransformer(lambda X: X.to_numpy() @ matrix.T)
    return {each[:2]: each.evidence for each in survey(set_scene(model, recordings)).suggestions}


@pytest.mark.parametrize("seed", [201, 202])
def test_a_fit_to_an_eeg_marks_each_artefact_and_no_rhythm(seed):
    sources, maps = simulate(seed)
    ica = LinearICA(check_halves=False).fit(raw := as_raw(sources @ maps.T))
    holders = np.abs(correlations(sources[:, :5], ica.transform(raw))).argmax(axis=1)
    expected = {kind: [k] for kind, k in zip(ARTEFACTS, holders, strict=True)}
    assert ica.artefacts_ == expected | {"bad-electrode": []}


@settings(max_examples=3)
@given(st.integers(0, 2**32 - 1), st.sampled_from([1e-13, 1, 1e4]))
def test_order_sign_and_units_do_not_matter(seed, unit):
    rng = np.random.default_rng(seed)
    order, factors = rng.permutation(len(NAMES)), rng.choice([-3, -0.2, 0.2, 3], (len(NAMES), 1))
    unmixing = UNMIXING[order] * factors / unit
    found = evidence(recording(CHANNELS * unit + 5 * unit), unmixing=unmixing)
    assert {(order[k], kind) for k, kind in found} == TRUTH


def test_gaps_gross_spikes_and_several_files_change_nothing():
    channels = CHANNELS.copy()
    channels[1000:1300], channels[6000] = np.nan, 1e9
    halves = recording(channels[:4000]), recording(channels[4000:] + 500)
    assert set(evidence(*halves, unmixing=UNMIXING)) == TRUTH


def test_blinks_that_two_components_share_are_marked_in_both():
    maps = MAPS.copy()
    maps[:, [0, 7]] = np.c_[0.7 * MAPS[:, 0] + 8 * MAPS[:, 7], 0.3 * MAPS[:, 0] - 8 * MAPS[:, 7]]
    found = evidence(recording(CHANNELS), unmixing=np.linalg.inv(maps))
    assert [k for k, kind in found if kind == "blinks"] == [0, 7]


def test_eog_and_ecg_channels_are_used():
    noise = np.random.default_rng(0).normal(size=(len(SOURCES), 3))
    values = np.c_[CHANNELS, SOURCES[:, :3] * [200, 50, 900] + noise]
    names, kinds = [*UNPLACED, "up", "aside", "chest"], ["eog", "eog", "ecg"]
    said = evidence(recording(values, names, kind="eeg", references=kinds), unmixing=UNMIXING)
    assert set(said) == TRUTH
    assert "which up and" in said[0, "blinks"]
    assert "which aside shows" in said[1, "eye-movement"]
    assert "chest beats" in said[2, "heartbeat"]


def test_an_ecg_finds_a_heart_with_no_steady_pace_and_rules_out_any_other():
    rng = np.random.default_rng(0)
    beats = pulses(TIMES, np.cumsum(rng.uniform(0.4, 1.3, 60)), 0.01)
    ticks = np.c_[beats, heartbeat(TIMES, rng)] + rng.normal(0, 0.02, (len(TIMES), 2))
    sources = np.c_[brain(len(TIMES), 2, rng), ticks]
    assert set(evidence(recording(sources, "abcd"))) == {(3, "heartbeat")}
    beside = recording(np.c_[sources, beats], "abcde", references=["ecg"])
    assert set(evidence(beside)) == {(2, "heartbeat")}


@pytest.mark.parametrize("kind", ["flat", "noise", "loose"])
def test_a_dead_eog_or_ecg_channel_marks_nothing(kind):
    rng = np.random.default_rng(1)
    dead = rng.normal(size=(len(TIMES), 2)) * (kind == "noise")
    dead[4000:] += kind == "loose"
    values = np.c_[SOURCES[:, 5:] @ MAPS[:, 5:].T, dead]
    channels = recording(values, [*NAMES, "a", "b"], references=["eog", "ecg"])
    assert evidence(channels, unmixing=UNMIXING[5:]) == {}


@pytest.mark.parametrize(("name", "width", "pause"), [("Fp1", 0.08, 3.1), ("T8", 0.01, 0.8)])
def test_an_electrode_that_pops_is_neither_an_eye_nor_a_heart(name, width, pause):
    pops = 200 * pulses(TIMES, np.arange(1, 40, pause), width) + SOURCES[::-1, 6]
    maps = np.c_[np.eye(len(NAMES))[NAMES.index(name)], MAPS[:, 5:]]
    said = evidence(recording(np.c_[pops, SOURCES[:, 5:]] @ maps.T), unmixing=np.linalg.pinv(maps))
    assert list(said) == [(0, "bad-electrode")]
    assert f"on {name} alone" in said[0, "bad-electrode"]


def test_what_is_looked_for_depends_on_what_is_known_of_the_channels():
    said = evidence(recording(CHANNELS, UNPLACED, kind="eeg"), unmixing=UNMIXING)
    assert "shape alone" in said[0, "blinks"]
    no_head = evidence(recording(CHANNELS, UNPLACED), unmixing=UNMIXING)
    assert set(no_head) == {(2, "heartbeat"), (3, "line-noise")}
    no_rate = evidence(recording(CHANNELS, rate=None), unmixing=UNMIXING)
    assert set(no_rate) == {(0, "blinks"), (1, "eye-movement")}


@pytest.mark.parametrize("law", ["normal", "laplace"])
@pytest.mark.parametrize("seconds", [1, 10, 60])
def test_noise_on_a_head_is_no_artefact(law, seconds):
    noise = getattr(np.random.default_rng(200), law)(size=(int(seconds * RATE), len(NAMES)))
    assert evidence(recording(noise)) == {}


def test_waves_tones_beside_the_mains_and_steady_evoked_responses_are_no_artefacts():
    turns = 2 * np.pi * TIMES
    waves = [square(1.1 * turns), sawtooth(1.3 * turns), *np.sin(np.outer([1, 12, 47, 62], turns))]
    sources = np.c_[np.transpose(waves), pulses(TIMES, np.arange(0.3, 40, 0.9), 0.025)]
    sources += np.random.default_rng(0).normal(0, 0.01, sources.shape)
    assert evidence(recording(sources, UNPLACED[:7])) == {}


def test_speech_has_no_artefact_but_the_hum_that_was_recorded_with_it():
    voices, rate = soundfile.read(f"{datasets.__path__[0]}/speech/tracks.wav")
    assert {kind for _, kind in evidence(recording(voices, "abc", rate))} == {"line-noise"}


def test_a_response_that_repeats_in_every_trial_is_no_heartbeat():
    rng = np.random.default_rng(0)
    sources = rng.normal(0, 0.05, (len(TIMES), 2)) + np.c_[pulses(TIMES, np.arange(0.3, 40), 0.01)]
    assert evidence(recording(sources, "ab", breaks=np.arange(200, len(TIMES), 200))) == {}


@settings(max_examples=12)
@given(st.integers(45, 180), st.sampled_from([0.03, 0.15]), st.sampled_from([0, 0.8]))
def test_the_pace_of_the_heart_is_told_also_beside_a_tall_t_wave(per_minute, noise, echo):
    rng = np.random.default_rng(per_minute)
    sources, beats = rng.normal(0, noise, (len(TIMES), 2)), heartbeat(TIMES, rng, per_minute)
    wave = np.convolve(beats, np.hanning(20) / 5, "same")
    sources[:, 1] -= beats + echo * (per_minute < 130) * np.roll(
        wave, round(25 * RATE / per_minute)
    )
    (said,) = evidence(recording(sources, "ab")).values()
    assert int(said.split()[4]) == pytest.approx(per_minute, rel=0.03)


def test_both_hearts_of_a_foetal_ecg_are_found(need_data):
    need_data([FOETAL_ECG])
    table, rate = load_foetal_ecg()
    unmixing = LinearICA(check_halves=False).fit(table).components_
    said = evidence(recording(table.to_numpy(), list(table), rate), unmixing=unmixing)
    assert {kind for _, kind in said} == {"heartbeat"}
    for pace in ("81 times a minute", "134 times a minute"):
        assert any(pace in each for each in said.values())


@pytest.mark.parametrize("rate", [0.5, 30, 75, 100, 104, 5000])
def test_any_rate_and_a_constant_component_are_taken(rate):
    sources = np.random.default_rng(0).normal(size=(30_000 if rate > 200 else 2000, 19))
    sources[:, 3] = 1
    assert evidence(recording(sources, rate=rate)) == {}
