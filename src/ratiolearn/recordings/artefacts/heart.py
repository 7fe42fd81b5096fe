"""A heartbeat: sharp spikes at a steady pace, or activity that repeats with the beats of an ECG."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter
from scipy.signal import correlate, find_peaks

from ratiolearn.metrics import correlations
from ratiolearn.recordings.artefacts.scene import Scene, label, spread
from ratiolearn.recordings.artefacts.suggestion import Suggestion

# The band of the QRS complex, in hertz, and the least share of a signal's power that lies in it.
SHARP_BAND, LEAST_SHARP_SHARE = (10.0, 35.0), 0.02
# The least gaps between beats that are tried, in seconds. They cover 40 to 200 beats a minute.
REFRACTORY_TIMES = 0.25, 0.35, 0.5, 0.7, 0.95
FEWEST_BEATS, LEAST_STEADY, TOLERANCE = 8, 0.65, 0.1
LEAST_HEIGHT, LEAST_REPEATED, LEAST_CORRELATION = 2.5, 0.15, 0.6


class Beats(NamedTuple):
    """``steady`` is the share of the intervals that are close to those around them."""

    rows: NDArray
    per_minute: float
    steady: float


def find_heartbeat(scene: Scene, marked: set[int]) -> Iterator[Suggestion]:
    """``marked`` are the components that MNE's ``find_bads_ecg`` marks."""
    if scene.rate < 2 * SHARP_BAND[1]:
        return
    sharp = scene.band(scene.components, *SHARP_BAND)
    each_own = (_beats(scene, *pair) for pair in zip(sharp.T, scene.driftless.T, strict=True))
    own = {k: beats for k, beats in enumerate(each_own) if beats}
    found: dict[int, list[str]] = {}
    pacers, following = {}, []
    for name, ecg in scene.reference("ecg").items():
        sharp_ecg = scene.band(ecg, *SHARP_BAND)
        if beats := _beats(scene, sharp_ecg, scene.band(ecg, 1.0)):
            pacers[label(name)] = beats
        likeness = np.abs(correlations(sharp, sharp_ecg[:, None]))[:, 0]
        following += [
            (int(k), name, likeness[k]) for k in np.flatnonzero(likeness > LEAST_CORRELATION)
        ]
    for k, beats in sorted(own.items(), key=lambda item: -item[1].steady):
        found[k] = [
            f"It has sharp spikes {beats.per_minute:.0f} times a minute, and {beats.steady:.0%} of "
            "them come on time."
        ]
        if all(abs(beats.per_minute / each.per_minute - 1) > 0.05 for each in pacers.values()):
            pacers[f"component {k + 1}"] = beats
    for name, beats in pacers.items():
        shares = _repeated(scene, scene.driftless, beats)
        for k in map(int, np.argsort(-shares)):
            if shares[k] > LEAST_REPEATED and name != f"component {k + 1}":
                sentence = f"{shares[k]:.0%} of its power repeats with each beat of {name}."
                found.setdefault(k, []).append(sentence)
    for k, name, value in following:
        found.setdefault(k, []).append(f"Its correlation with {label(name)} is {value:.2f}.")
    for k in sorted(marked):
        found.setdefault(k, []).append("MNE's find_bads_ecg marks it.")
    for k, sentences in found.items():
        yield Suggestion(k, "heartbeat", " ".join(sentences))


def _beats(scene: Scene, sharp: NDArray, whole: NDArray) -> Beats | None:
    if sharp.var() <= LEAST_SHARP_SHARE * whole.var():
        return None
    sharp = sharp / spread(sharp)
    sharp = sharp * (np.sign(np.square(sharp).clip(0, 64) @ sharp.clip(-8, 8)) or 1)
    # A filter that is matched to the usual spike lifts a faint heartbeat out of the background.
    spikes = scene.around(sharp, find_peaks(sharp, LEAST_HEIGHT, distance=scene.rate / 2)[0], 0.06)
    if len(spikes) < FEWEST_BEATS / 2:
        return None
    matched = correlate(sharp, np.median(spikes, axis=0), "same")
    tried = [
        _paced(scene, signal, seconds)
        for signal in (sharp, -sharp, matched / spread(matched))
        for seconds in REFRACTORY_TIMES
    ]
    # Every second beat of a fast heart is steady too, so the count decides.
    best = max(filter(None, tried), key=lambda each: each.steady * len(each.rows), default=None)
    return best if best and _is_a_pulse(scene, whole, best) else None


def _is_a_pulse(scene: Scene, whole: NDArray, beats: Beats) -> bool:
    """A beat comes back to where it began, which the edge of a square wave or sawtooth does not."""
    pieces = scene.around(whole, beats.rows, 0.07)
    steps = np.abs(pieces[:, -1] - pieces[:, 0])
    return bool(np.median(steps) < 0.6 * np.median(np.ptp(pieces, axis=1)))


def _paced(scene: Scene, sharp: NDArray, refractory: float) -> Beats | None:
    rows = find_peaks(sharp, 1.0, distance=refractory * scene.rate)[0]
    intervals = np.diff(rows)[np.diff(np.searchsorted(scene.starts, rows, "right")) == 0]
    if len(intervals) < FEWEST_BEATS or np.median(sharp[rows]) < LEAST_HEIGHT:
        return None
    usual = median_filter(intervals, 9, mode="mirror")
    steady = float(np.mean(np.abs(intervals - usual) <= TOLERANCE * usual))
    per_minute = float(60 * scene.rate / np.median(intervals))
    # Peaks that are picked as densely as is allowed look steady by that alone.
    is_forced = np.median(intervals) < 1.1 * refractory * scene.rate
    # By chance about 42% are on time, with a standard error of 0.5 over the root of their number.
    needed = max(LEAST_STEADY, 0.42 + 2 / np.sqrt(len(intervals)))
    if steady < min(needed, 1) or is_forced or not 40 <= per_minute <= 200:
        return None
    return Beats(rows, per_minute, steady)


def _repeated(scene: Scene, signals: NDArray, beats: Beats) -> NDArray:
    """The share of each signal's power that is the same in every beat, less what chance gives."""
    cycles = scene.around(signals, beats.rows, 30 / beats.per_minute)
    kept = cycles.mean(axis=0).var(axis=0) / (cycles.var(axis=(0, 1)) + np.finfo(float).tiny)
    return (len(cycles) * kept - 1) / (len(cycles) - 1)
