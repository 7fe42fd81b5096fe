"""Writing EDF and BDF: a new file from MNE's Raw, or a copy of one with some signals changed."""

import math
import unicodedata
import warnings
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ratiolearn.recordings.files.recording import Recording

IN_VOLTS = {"eeg", "eog", "ecg", "emg", "seeg", "ecog", "dbs", "bio"}
# The header gives a signal's limits in eight characters.
SMALLEST_LIMIT, LARGEST_LIMIT = 1e-7, 9e6
LABEL_LENGTH, LONGEST_RECORD = 16, 100_000
# Rounding is worth a warning from this share of a signal's typical size.
COARSE = 0.05


def write_edf(path: Path, raw: Any, limits: Mapping[str, float] | None = None) -> None:
    """``limits`` has the values to which some channels are clipped, to save their resolution."""
    import edfio

    is_bdf = path.suffix.lower() == ".bdf"
    n_padded, rate, duration = _records(int(raw.n_times), raw.info["sfreq"])
    signals: list[Any] = []
    coarse, n_clipped = [], 0
    labels = _labels(raw.ch_names)
    for k, (name, kind) in enumerate(zip(raw.ch_names, raw.get_channel_types(), strict=True)):
        values = raw.get_data([k])[0] * (1e6 if kind in IN_VOLTS else 1)
        is_present = np.isfinite(values)
        values[~is_present] = np.median(values[is_present]) if is_present.any() else 0
        limit = (limits or {}).get(name, np.inf)
        n_clipped += int(np.sum(np.abs(values) > limit))
        values = np.pad(values.clip(-limit, limit), (0, n_padded - len(values)), "edge")
        signal = (edfio.BdfSignal if is_bdf else edfio.EdfSignal)(
            values,
            rate,
            label=labels[k],
            physical_dimension="uV" if kind in IN_VOLTS else "",
            physical_range=_physical_range(name, values, 2 ** (23 if is_bdf else 15)),
        )
        signals.append(signal)
        coarse += [name] if _is_coarse(signal, values) else []

    onsets = raw.annotations.onset - raw.first_time
    events = list(zip(onsets, raw.annotations.duration, raw.annotations.description, strict=True))
    if padding := n_padded - raw.n_times:
        events.append((raw.n_times / rate, padding / rate, "BAD_ACQ_SKIP"))
        warnings.warn(
            f"To fill its last record, {path.name} has {padding} sample(s) added at its end.",
            stacklevel=1,
        )
    if n_clipped:
        warnings.warn(f"To fit {path.name}, {n_clipped} huge value(s) were clipped.", stacklevel=1)
    _warn_of_rounding(path, coarse)
    start = raw.info["meas_date"] and pd.Timestamp(raw.info["meas_date"]) + pd.Timedelta(
        seconds=raw.first_time
    ).round("us")
    file = (edfio.Bdf if is_bdf else edfio.Edf)(
        signals,
        recording=edfio.Recording(
            startdate=start.date() if start and 1985 <= start.year <= 2084 else None
        ),
        starttime=start and start.time(),
        data_record_duration=duration,
        annotations=[edfio.EdfAnnotation(float(at), float(d), str(text)) for at, d, text in events],
    )
    _write(path, file)


def rewrite_edf(path: Path, recording: Recording, cleaned: pd.DataFrame) -> None:
    """The header, the annotations and every other signal stay as they are, byte for byte."""
    import edfio

    is_bdf = path.suffix.lower() == ".bdf"
    file = edfio.read_bdf(recording.path) if is_bdf else edfio.read_edf(recording.path)
    read = [signal for signal in file.signals if len(signal.digital) == len(recording.table)]
    if len(read) != recording.table.shape[1]:
        raise ValueError(f"The header of {recording.path} does not fit its data. Write a .fif.")
    coarse = []
    for signal, (name, old) in zip(read, recording.table.items(), strict=True):
        if name not in cleaned or cleaned[name].equals(old):
            continue
        # MNE has turned the file's own unit into volts.
        values = signal.data + (cleaned[name] - old).to_numpy() * np.ptp(signal.data) / (
            np.ptp(old) or 1
        )
        fits = signal.physical_min <= values.min() and values.max() <= signal.physical_max
        signal.update_data(values, keep_physical_range=fits)
        coarse += [name] if not fits and _is_coarse(signal, values) else []
    _warn_of_rounding(path, coarse)
    _write(path, file)


def _write(path: Path, file: Any) -> None:
    # Given a path, edfio writes in C, and its error does not say that the disk is full.
    path.write_bytes(file.to_bytes())


def _records(n_samples: int, sample_rate: float) -> tuple[int, float, float]:
    """The samples that whole records hold, their rate, and a record's duration.

    A duration has eight characters, so most rates are exact for only some sizes of record, and some
    for none. An inexact record lasts about a second, which keeps the rate right to a millionth.
    """
    choices = []
    for size in range(1, min(math.ceil(2 * sample_rate), LONGEST_RECORD) + 1):
        duration = Decimal(f"{size / sample_rate:.6f}")
        is_exact = math.isclose(duration, size / sample_rate, rel_tol=1e-12) and duration > 1e-4
        if is_exact or size >= min(sample_rate, LONGEST_RECORD) / 2:
            n_records = math.ceil(n_samples / size)
            rate = sample_rate if is_exact else size / float(duration)
            # edfio wants the signals' length in seconds to come out whole in floating point too.
            if round(n_records * size / rate, 12) == float(n_records * duration):
                merit = not is_exact, n_records * size, abs(math.log(duration))
                choices.append((merit, (n_records * size, rate, float(duration))))
    return min(choices)[1]


def _labels(names: list[str]) -> list[str]:
    labels: list[str] = []
    for position, name in enumerate(names, 1):
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        label = letters.strip()[:LABEL_LENGTH]
        labels.append(label if label and label not in labels else f"channel {position}")
    if changed := [f"{a!r} to {b!r}" for a, b in zip(names, labels, strict=True) if a != b]:
        warnings.warn(
            f"EDF names have {LABEL_LENGTH} ASCII characters, so these changed: "
            f"{', '.join(changed)}.",
            stacklevel=1,
        )
    return labels


def _physical_range(name: str, values: NDArray, n_steps: int) -> tuple[float, float] | None:
    """Whole numbers, such as the codes of events, are stored exactly if they fit."""
    peak = np.abs(values).max()
    if peak < n_steps and np.array_equal(values, values.round()):
        return -n_steps, n_steps - 1
    if not SMALLEST_LIMIT < peak < LARGEST_LIMIT:
        raise ValueError(f"EDF cannot hold {name!r}, whose largest value is {peak:.3g}. Use FIF.")
    return None


def _is_coarse(signal: Any, values: NDArray) -> bool:
    typical = np.median(np.abs(values - np.median(values)))
    return bool(0 < COARSE * typical < np.abs(signal.data - values).max())


def _warn_of_rounding(path: Path, names: list[str]) -> None:
    if names:
        warnings.warn(
            f"In {path.name}, a few huge values leave too few steps for the rest of "
            f"{', '.join(names)}. FIF would hold them exactly.",
            stacklevel=1,
        )
