"""Cleaning real EEG with the command's own suggestion, beside MNE's ICA and its notch filter.

The graders use only NumPy, SciPy and MNE. RATIOLEARN_EEGS may name a folder of further EDF files.
"""

import os
import re
import shlex
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mne
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter
from scipy.signal import butter, find_peaks, sosfiltfilt, welch
from scipy.stats import median_abs_deviation

from benchmarks.tasks import SEEDS, Row
from ratiolearn import LinearICA, clean
from ratiolearn.cli import main
from ratiolearn.datasets.physiology import MOTOR_EEG, load_eye_state

Raw = mne.io.BaseRaw
# A way to clean: what it says that it removed, and what it gave.
Method = Callable[[Raw], tuple[str, Raw]]

BANDS = (1, 4), (4, 8), (8, 13), (13, 30), (30, 45)
# In robust standard deviations of the forehead: a blink, and a bump that might be one.
BLINK, BUMP, FEWEST_BLINKS, QUIET = 5.0, 3.0, 5, 0.75
# The recorder of EEG Eye State wrote four gross spikes, which would drown every measure.
GROSS = 1e-3
SEPARATE = "--method linear --highpass 1 --format npy"
MAINS, HEART_RATE, ENDS = 50.0, 78, 4.0


def recordings() -> Iterator[tuple[str, Raw]]:
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    MOTOR_EEG.read()
    folder = os.environ.get("RATIOLEARN_EEGS")
    for path in [MOTOR_EEG.path, *(sorted(Path(folder).glob("*.edf")) if folder else ())]:
        yield path.stem, mne.io.read_raw(path, preload=True)
    table, rate = load_eye_state()[0]
    info = mne.create_info(list(table), rate, "eeg")
    yield "Eye State", mne.io.RawArray(1e-6 * table.to_numpy().T, info)


def ours(raw: Raw) -> tuple[str, Raw]:
    """The command that `separate` prints."""
    with TemporaryDirectory() as folder, chdir(folder), redirect_stdout(said := StringIO()):
        raw.save("x_raw.fif", fmt="double")
        with redirect_stderr(said):
            main(shlex.split(f"separate x_raw.fif {SEPARATE} --out out"))
            (line,) = re.findall(r"^  ratiolearn (clean .*)", said.getvalue(), re.M)
            main(shlex.split(line))
        names = line.partition("--exclude ")[2].replace(",", ", ")
        return names or "nothing", mne.io.read_raw("out/cleaned_raw.fif", preload=True)


def by_name(kind: str, raw: Raw) -> tuple[str, Raw]:
    """If a fit to the recording marks that artefact."""
    ica = LinearICA(highpass=1, check_halves=False).fit(raw)
    return (kind, clean(ica, raw, kind)) if ica.artefacts_[kind] else ("nothing", raw)


def by_ica(raw: Raw) -> tuple[str, Raw]:
    """As in MNE's tutorial: fitted to a high-passed copy, and applied to the recording itself.

    It looks for blinks only where the grader finds some, and for the heart only with an ECG.
    """
    filtered = raw.copy().set_channel_types(dict.fromkeys(_ecg(raw), "ecg"))
    filtered.apply_function(lambda _: _mended(raw.get_data()), "all", channel_wise=False)
    filtered.filter(1.0, None, "all")
    ica = mne.preprocessing.ICA(method="picard", random_state=SEEDS[0])
    ica.fit(filtered, decim=max(1, int(raw.info["sfreq"] // 160)))
    marked = set(ica.find_bads_ecg(filtered)[0] if _ecg(raw) else ())
    if len(_bumps(raw, BLINK)) >= FEWEST_BLINKS:
        marked |= set(ica.find_bads_eog(filtered, _named(raw, "fp1", "af3")[0])[0])
    what = f"{len(marked)} component{'s' * (len(marked) != 1)}"
    return what, ica.apply(raw.copy(), exclude=list(marked))


def by_notch(raw: Raw) -> tuple[str, Raw]:
    lines = np.arange(MAINS, min(2.5 * MAINS, raw.info["sfreq"] / 2 - 2), MAINS)
    return "the mains", raw.copy().notch_filter(lines)


def _ecg(raw: Raw) -> list[str]:
    return [name for name in raw.ch_names if "ECG" in name]


def _named(raw: Raw, *wanted: str) -> list[str]:
    return [name for name in raw.ch_names if name.split()[-1].strip(".").lower() in wanted]


def _mended(values: NDArray) -> NDArray:
    values = values.copy()
    is_spike = np.abs(values - median_filter(values, (1, 3))).max(axis=0) > GROSS
    values[:, is_spike] = median_filter(values, (1, 3))[:, is_spike]
    return values


def _driftless(values: NDArray, rate: float) -> NDArray:
    return sosfiltfilt(butter(2, 1, "highpass", fs=rate, output="sos"), values).T


def _signals(raw: Raw, names: list[str] | None = None) -> NDArray:
    """(n_samples, n_channels), above 1 Hz and without gross spikes."""
    scalp = [name for name in raw.ch_names if name not in _ecg(raw)]
    picks = [scalp.index(name) for name in names or scalp]
    return _driftless(_mended(raw.get_data(scalp))[picks], raw.info["sfreq"])


def _bumps(raw: Raw, height: float) -> NDArray:
    rate = raw.info["sfreq"]
    forehead = _signals(raw, _named(raw, "fp1", "fp2") or _named(raw, "af3", "af4")).mean(axis=1)
    slow = sosfiltfilt(butter(2, 10, fs=rate, output="sos"), forehead)
    least = max(10e-6 * height, height * median_abs_deviation(slow, scale="normal"))
    return find_peaks(slow, least, distance=rate / 3)[0]


def _mean_around(signals: NDArray, rows: NDArray, reach: int) -> NDArray:
    rows = rows[(rows >= reach) & (rows < len(signals) - reach)]
    return signals[rows[:, None] + np.arange(-reach, reach + 1)].mean(axis=0)


def _powers(signals: NDArray, rate: float, bands: Any = BANDS) -> NDArray:
    """(n_bands, n_channels)"""
    frequencies, powers = welch(signals, rate, nperseg=round(2 * rate), axis=0)
    return np.array([powers[(frequencies >= a) & (frequencies <= b)].sum(axis=0) for a, b in bands])


def _off_the_mains(signals: NDArray, rate: float) -> NDArray:
    for hertz in 50, 60:
        sections = butter(2, (hertz - 2, hertz + 2), "bandstop", fs=rate, output="sos")
        signals = sosfiltfilt(sections, signals, axis=0)
    return signals


def _field(raw: Raw, centre: str, width: float) -> NDArray:
    """A patch of the scalp about an electrode, which falls off over so many metres."""
    places = mne.channels.make_standard_montage("easycap-M1").get_positions()["ch_pos"]
    places = {name.lower(): place for name, place in places.items()}
    places |= {
        old: places[new]
        for old, new in zip(
            ("t3", "t4", "t5", "t6", "p", "t9", "t10"),
            ("t7", "t8", "p7", "p8", "p7", "t7", "t8"),
            strict=True,
        )
    }
    names = [name.split()[-1].strip(".").lower() for name in raw.ch_names]
    distances = [
        np.linalg.norm(places[n] - places[centre]) if n in places else np.inf for n in names
    ]
    field = np.exp(-np.square(np.divide(distances, width)) / 2)
    return field / field.max()


def _plus(raw: Raw, added: NDArray) -> Raw:
    return mne.io.RawArray(raw.get_data() + added, raw.info)


def _pulses(raw: Raw, seconds: NDArray, width: float) -> NDArray:
    return np.exp(-np.square((raw.times[:, None] - seconds) / width) / 2).sum(axis=1)


def _known_signals(raw: Raw, blinks: NDArray) -> list[tuple[NDArray, NDArray]]:
    """Each as (n_channels, n_samples) values, with the samples at which it is graded.

    The response of 10 µV comes at every blink, and at random between. The rhythm never stops.
    """
    rate, rng = raw.info["sfreq"], np.random.default_rng(SEEDS[0])
    times = np.r_[blinks / rate, rng.uniform(0, raw.times[-1], int(raw.times[-1] / 2))]
    response = _pulses(raw, times + 0.1, 0.06) - 0.5 * _pulses(raw, times - 0.05, 0.025)
    rhythm = np.sin(2 * np.pi * 10.7 * raw.times)
    is_during = _pulses(raw, blinks / rate, 0.25) > 0.5 if len(blinks) else raw.times >= 0
    return [
        (np.outer(_field(raw, "cz", 0.06), 10e-6 * response), is_during),
        (np.outer(_field(raw, "fz", 0.06), 5e-6 * rhythm), is_during),
    ]


def graded(raw: Raw, method: Method) -> Row:
    rate, (what, cleaned) = raw.info["sfreq"], method(raw)
    before, after, blinks = _signals(raw), _signals(cleaned), _bumps(raw, BLINK)
    blinks = blinks[: len(blinks) * (len(blinks) >= FEWEST_BLINKS)]
    was, left = (
        np.linalg.norm(_mean_around(x, blinks, round(0.2 * rate))) for x in (before, after)
    )
    bumps = np.r_[-np.inf, _bumps(raw, BUMP) / rate]
    is_quiet = np.abs(raw.times[:, None] - bumps).min(axis=1) > QUIET
    changed = np.divide(
        *(np.linalg.norm(_off_the_mains(x, rate)[is_quiet]) for x in (after - before, before))
    )
    back = _named(raw, "o1", "o2", "pz")
    alpha = np.divide(*(_powers(_signals(x, back), rate)[2] for x in (cleaned, raw)))
    known = _known_signals(raw, blinks)
    passed = method(_plus(raw, sum(each for each, _ in known)))[1].get_data() - cleaned.get_data()
    passed = _signals(mne.io.RawArray(passed, raw.info))
    alone = [_signals(mne.io.RawArray(each, raw.info))[known[0][1]].ravel() for each, _ in known]
    kept = np.linalg.lstsq(np.transpose(alone), passed[known[0][1]].ravel())[0]
    return {
        "Removed": what,
        "Blink left": f"{left / was:.2f}" if len(blinks) else "",
        "Changed elsewhere": f"{changed:.3f}",
        "Alpha": f"{alpha[np.abs(alpha - 1).argmax()]:.2f}",
        "Response kept": f"{kept[0]:.2f}",
        "Rhythm kept": f"{kept[1]:.2f}",
    }


def table() -> Iterator[Row]:
    for name, raw in recordings():
        for label, method in ("ratiolearn", ours), ("MNE's ICA", by_ica):
            yield {"Recording": name, "Method": label} | graded(raw, method)


def _heartbeat(raw: Raw) -> NDArray:
    """Its R wave is three times the median channel's size, and its T wave has another field."""
    rng = np.random.default_rng(SEEDS[0])
    beats = np.cumsum(60 / HEART_RATE * rng.normal(1, 0.04, int(raw.times[-1] * HEART_RATE / 50)))
    q, r, s, t = (
        _pulses(raw, beats + lag, width)
        for lag, width in ((-0.03, 0.01), (0, 0.01), (0.03, 0.01), (0.24, 0.04))
    )
    field = _field(raw, "p7", 0.09) - _field(raw, "f8", 0.09)
    waves = np.outer(field, r - 0.15 * q - 0.25 * s) + np.outer(
        field + 0.3 * _field(raw, "o2", 0.09), 0.2 * t
    )
    return 3 * np.median(_signals(raw).std(axis=0)) * waves


def _hum(raw: Raw) -> NDArray:
    """100 times the median channel's size, with a harmonic. Its frequency and its size wander."""
    rng, times = np.random.default_rng(SEEDS[0]), raw.times
    turns = 2 * np.pi * (MAINS + 0.02) * times + 0.6 * np.sin(2 * np.pi * times / 20)
    waves = np.sin(turns + rng.normal(0, 0.5, (len(raw.ch_names), 1)))
    waves += 0.1 * np.sin(2 * turns) * (raw.info["sfreq"] > 5 * MAINS)
    sizes = rng.uniform(0.5, 1.5, (len(waves), 1)) * (1 + 0.1 * np.sin(2 * np.pi * times / 13))
    return 100 * np.sqrt(2) * np.median(_signals(raw).std(axis=0)) * sizes * waves


def graded_added(raw: Raw, added: NDArray, method: Method, without: Raw) -> Row:
    """Against the recording ``without`` the artefact. A filter may ring at the two ends."""
    cleaned, rate = method(_plus(raw, added))[1].get_data(), raw.info["sfreq"]
    after, wanted, artefact = (_driftless(x, rate) for x in (cleaned, without.get_data(), added))
    inside = slice(round(ENDS * rate), -round(ENDS * rate))
    left = (
        np.linalg.norm((after - wanted)[s]) / np.linalg.norm(artefact[s]) for s in (..., inside)
    )
    moved = np.divide(*(_powers(x, rate).sum(axis=1) for x in (after, wanted))) - 1
    return {
        "Left": f"{next(left):.3f}",
        "Left, ends aside": f"{next(left):.3f}",
        "Band moved": f"{np.abs(moved).max():.1%}",
    }


def added() -> Iterator[Row]:
    heart, hum = partial(by_name, "heartbeat"), partial(by_name, "line-noise")
    for name, raw in recordings():
        raw = raw.drop_channels(_ecg(raw))  # it would show only the person's own heart
        raw = mne.io.RawArray(_mended(raw.get_data()), raw.info)
        for artefact, values, label, method, without in [
            # The name removes the person's own heartbeat too.
            ("Heartbeat", _heartbeat(raw), "ratiolearn", heart, heart(raw)[1]),
            ("Hum", _hum(raw), "ratiolearn", hum, raw),
            ("Hum", _hum(raw), "MNE's notch filter", by_notch, raw),
        ]:
            row = {"Recording": name, "Added": artefact, "Method": label}
            yield row | graded_added(raw, values, method, without)
