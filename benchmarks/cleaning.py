"""Removing blinks with `ratiolearn separate` and `ratiolearn clean`, and with MNE's own ICA."""

import shlex
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np
from numpy.typing import NDArray
from scipy.stats import median_abs_deviation

from benchmarks.linear_recordings import (
    ALPHA_EEG,
    BLINK_HEIGHT,
    BLINK_SECONDS,
    FEWEST_BLINKS,
    RESTING_EEG,
)
from benchmarks.tasks import SEEDS, Row
from ratiolearn import load
from ratiolearn.book.experiments import eeg
from ratiolearn.book.experiments.recordings import epochs
from ratiolearn.cli import main
from ratiolearn.datasets.physiology import MOTOR_EEG

# A way to clean, the number of components that it removed, and what it gave.
Cleaned = Iterator[tuple[str, int, mne.io.BaseRaw]]


def _ours(path: Path) -> Cleaned:
    with TemporaryDirectory() as folder:
        out, file = shlex.quote(folder), shlex.quote(str(path))
        main(shlex.split(f"separate {file} --highpass 1 --out {out} --quiet"))
        marked = load(Path(folder, "model.safetensors")).artefacts_["blinks"]
        for name, exclude, count in [
            ("ratiolearn, --exclude blinks", "blinks", len(marked)),
            ("ratiolearn, the clearest mark alone", marked[0] + 1, 1),
        ]:
            options = f"--exclude {exclude} --out {out}/cleaned_raw.fif --force --quiet"
            main(shlex.split(f"clean {out}/model.safetensors {file} {options}"))
            yield name, count, mne.io.read_raw(Path(folder, "cleaned_raw.fif"), preload=True)


def _mne(raw: mne.io.BaseRaw, forehead: str, method: str) -> Cleaned:
    """As in MNE's tutorial: fitted to a high-passed copy, and applied to the recording itself."""
    filtered = raw.copy().filter(1.0, None)
    ica = mne.preprocessing.ICA(method=method, random_state=SEEDS[0]).fit(filtered)
    marked, _ = ica.find_bads_eog(filtered, ch_name=forehead)
    yield f"MNE's {method}, find_bads_eog", len(marked), ica.apply(raw.copy(), exclude=marked)
    yield f"MNE's {method}, the clearest mark alone", 1, ica.apply(raw.copy(), exclude=marked[:1])


def _grades(before: NDArray, after: NDArray, blinks: NDArray, rate: float) -> tuple[float, float]:
    """The norms of the mean blink, and of the change far from any blink, over those before."""
    reach = round(BLINK_SECONDS / 2 * rate)
    was, left = (
        np.linalg.norm(epochs(X, blinks, reach, reach).mean(axis=0)) for X in (before, after)
    )
    quiet = np.abs(np.arange(len(before))[:, None] - blinks).min(axis=1) > eeg.QUIET_DISTANCE * rate
    return left / was, np.linalg.norm((after - before)[quiet]) / np.linalg.norm(before[quiet])


def table() -> Iterator[Row]:
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    for source in MOTOR_EEG, RESTING_EEG, ALPHA_EEG:
        source.read()
        raw = mne.io.read_raw(source.path, preload=True)
        rate, name = raw.info["sfreq"], source.path.stem
        forehead = next(k for k, channel in enumerate(raw.ch_names) if "Fp1" in channel)
        before = eeg.without_drift(raw.get_data().T, rate)
        height = BLINK_HEIGHT * median_abs_deviation(before[:, forehead], scale="normal")
        if len(blinks := eeg.find_blinks(before[:, forehead], rate, height)) < FEWEST_BLINKS:
            print(f"{name} has {len(blinks)} blinks, which are too few.")
            continue
        theirs = (_mne(raw, raw.ch_names[forehead], method) for method in ("fastica", "picard"))
        for way in _ours(source.path), *theirs:
            for method, count, cleaned in way:
                after = eeg.without_drift(cleaned.get_data().T, rate)
                left, changed = _grades(before, after, blinks, rate)
                yield {
                    "Recording": f"{name}, {len(blinks)} blinks",
                    "Method": method,
                    "Components removed": str(count),
                    "Blink left": f"{left:.3f}",
                    "Changed elsewhere": f"{changed:.3f}",
                }
