"""LinearICA beside FastICA, picard and AMICA, on real recordings with no known sources."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import mne
import numpy as np
from numpy.typing import NDArray
from scipy.stats import differential_entropy, median_abs_deviation

from benchmarks.linear_methods import METHODS, fit_or_recall
from benchmarks.tasks import SEEDS, Row, on_all_cores, spread
from ratiolearn.book.experiments import ecg, eeg
from ratiolearn.book.experiments.recordings import epochs
from ratiolearn.datasets.downloads import Source
from ratiolearn.datasets.physiology import MOTOR_EEG, load_eye_state, load_foetal_ecg
from ratiolearn.metrics import mcc

PHYSIONET = "https://physionet.org/files"
RESTING_EEG = Source("recordings/S001R01.edf", f"{PHYSIONET}/eegmmidb/1.0.0/S001/S001R01.edf", None)
ALPHA_EEG = Source("recordings/Subject00_1.edf", f"{PHYSIONET}/eegmat/1.0.0/Subject00_1.edf", None)
# A blink stands this many robust standard deviations above the forehead's usual level.
BLINK_HEIGHT, FEWEST_BLINKS, BLINK_SECONDS = 5.0, 5, 0.4


class Eeg(NamedTuple):
    """The methods are fitted to ``X`` and graded on ``test``, whose ``forehead`` column blinks."""

    X: NDArray
    test: NDArray
    sample_rate: float
    forehead: int


def _from_edf(source: Source) -> Eeg:
    """The scalp channels in microvolts, without the constant samples that pad the file."""
    source.read()
    raw = mne.io.read_raw_edf(source.path, exclude=["EEG A2-A1", "ECG ECG"], verbose="error")
    X, rate = 1e6 * raw.get_data().T, raw.info["sfreq"]
    X = eeg.without_drift(X[:-1][np.diff(X, axis=0).any(axis=1)], rate)
    return Eeg(X, X, rate, next(k for k, name in enumerate(raw.ch_names) if "Fp1" in name))


def eegs() -> dict[str, Eeg]:
    channels, rate = load_eye_state()[0]
    spiked = eeg.without_drift(channels.to_numpy(), rate)
    clean = eeg.without_drift(np.delete(channels.to_numpy(), eeg.SPIKE_ROWS, axis=0), rate)
    return {
        "S001R03": _from_edf(MOTOR_EEG),
        "S001R01": _from_edf(RESTING_EEG),
        "Subject00_1": _from_edf(ALPHA_EEG),
        "Eye State": Eeg(clean, clean, rate, 0),
        "Eye State, spikes left in": Eeg(spiked, clean, rate, 0),
    }


def blink_left(recording: Eeg, unmixing: NDArray) -> float:
    """The norm of the mean blink once the best component is zeroed, over its norm before."""
    X, rate = recording.test - recording.test.mean(axis=0), recording.sample_rate
    forehead = X[:, recording.forehead]
    height = BLINK_HEIGHT * median_abs_deviation(forehead, scale="normal")
    if len(blinks := eeg.find_blinks(forehead, rate, height)) < FEWEST_BLINKS:
        return np.nan
    reach = round(BLINK_SECONDS / 2 * rate)
    blink = epochs(X, blinks, reach, reach).mean(axis=0)
    parts = (blink @ unmixing.T).T[:, :, None] * np.linalg.pinv(unmixing).T[:, None]
    return float(np.linalg.norm(blink - parts, axis=(1, 2)).min() / np.linalg.norm(blink))


def information_removed(X: NDArray, unmixing: NDArray) -> float:
    """The mutual information of the channels less that of the components, in bits a sample."""
    entropies = [differential_entropy(each, axis=0).sum() for each in (X, X @ unmixing.T)]
    return float(entropies[0] - entropies[1] + np.linalg.slogdet(unmixing)[1]) / np.log(2)


def _grade(recording: Eeg, method: str, seed: int) -> tuple[float, float, float]:
    whole = fit_or_recall(method, recording.X, seed)
    halves = [fit_or_recall(method, half, seed) for half in np.array_split(recording.X, 2)]
    agreement = mcc(*(recording.test @ half.T for half in halves))
    return agreement, blink_left(recording, whole), information_removed(recording.test, whole)


def eeg_table() -> Iterator[Row]:
    recordings = eegs()
    seeds = {method: SEEDS[: 1 if method == "AMICA" else 3] for method in METHODS}
    cases = list(product(recordings, METHODS))
    calls = [(recordings[name], method, seed) for name, method in cases for seed in seeds[method]]
    grades = iter(on_all_cores(_grade, calls))
    for name, method in cases:
        agreement, blink, information = np.mean([next(grades) for _ in seeds[method]], axis=0)
        yield {
            "Recording": name,
            "Method": method,
            "Halves agree": f"{agreement:.3f}",
            "Blink left": "no blinks" if np.isnan(blink) else f"{blink:.3f}",
            "Information removed": f"{information:.2f}",
        }


def ecg_table() -> Iterator[Row]:
    recording = load_foetal_ecg()
    X, beats = recording.channels.to_numpy(), ecg.find_beats(recording).foetal
    for method in METHODS:
        shares = (ecg.beat_share(X @ fit_or_recall(method, X, s).T, beats).max() for s in SEEDS)
        yield {"Method": method, "Foetal share": spread(shares)}
