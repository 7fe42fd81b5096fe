"""Writing components as CSV, NPY, WAV or EDF."""

import math
import warnings
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types
from scipy.io import wavfile

from ratiolearn.files.biosignals import NEEDS_MNE
from ratiolearn.files.clock import Clock
from ratiolearn.files.recording import column_names

FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r"
# EDF's 16 bits span this many standard deviations each way, at most.
EDF_RANGE = 100.0


def component_names(n_components: int) -> list[str]:
    return [f"component {k}" for k in range(1, n_components + 1)]


def check_writable(kind: str, clock: Clock) -> None:
    """Raise now what `write_components` would raise after the fit."""
    if kind in ("wav", "edf") and not clock.sample_rate:
        raise ValueError(f"{kind.upper()} needs a sample rate. Give it with --sample-rate.")
    if kind in ("wav", "edf") and clock.sample_rate and not 1 <= clock.sample_rate <= 1e6:
        raise ValueError(
            f"{kind.upper()} output takes 1 Hz to 1 MHz, not {clock.sample_rate:g} Hz. Use CSV."
        )
    if kind == "edf" and find_spec("edfio") is None:
        raise ValueError(f"Writing EDF {NEEDS_MNE}")


def as_table(components: NDArray, clock: Clock) -> pd.DataFrame:
    names = component_names(components.shape[1])
    carried = clock.columns.reset_index(drop=True)
    carried.columns = column_names(["file", *names, *carried.columns])[len(names) + 1 :]
    return pd.concat([carried, pd.DataFrame(components.astype(np.float32), columns=names)], axis=1)


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    safe = table.rename(columns=_inert)
    for name in safe:
        if not types.is_numeric_dtype(safe[name]):
            safe[name] = safe[name].map(_inert)
    safe.to_csv(path, index=False, lineterminator="\n", encoding="utf-8")


def write_components(path: Path, components: NDArray, clock: Clock) -> None:
    """The name's ending decides the format. WAV and EDF have no NaN, so their gaps hold zeros."""
    kind = path.suffix.lower()[1:]
    check_writable(kind, clock)
    if kind == "csv":
        write_csv(path, as_table(components, clock))
    elif kind == "npy":
        with path.open("wb") as file:
            np.save(file, components)
    else:
        assert clock.sample_rate
        writer = {"wav": _write_wav, "edf": _write_edf}[kind]
        writer(path, np.nan_to_num(components), clock.sample_rate)


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def _write_wav(path: Path, components: NDArray, sample_rate: float) -> None:
    """Float samples are not clipped, so a spike is kept without making the rest inaudible."""
    peaks = np.minimum(np.abs(components).max(axis=0), 30).clip(min=1)
    wavfile.write(path, round(sample_rate), (components / peaks).astype(np.float32))


def _write_edf(path: Path, components: NDArray, sample_rate: float) -> None:
    import edfio

    rate = Fraction(sample_rate).limit_denominator(1000)
    # EDF holds whole records, whose duration has eight characters. The shortest that fits is best.
    n_samples, sizes = len(components), range(1, min(rate.numerator, 100_000) + 1)
    exact = [size for size in sizes if (size / rate * 10**5).denominator == 1] or [rate.numerator]
    record = max((size for size in exact if n_samples % size == 0), default=exact[0])
    padding = math.ceil(n_samples / record) * record - n_samples
    n_clipped = np.count_nonzero(np.abs(components) > EDF_RANGE)
    if padding or n_clipped:
        warnings.warn(
            f"To fit EDF, {path.name} has {padding} zero(s) added at its end and {n_clipped} "
            f"value(s) clipped to ±{EDF_RANGE:g}.",
            stacklevel=2,
        )
    values = np.pad(components.clip(-EDF_RANGE, EDF_RANGE), [(0, padding), (0, 0)])
    signals = [
        edfio.EdfSignal(column, float(rate), label=name)
        for name, column in zip(component_names(values.shape[1]), values.T, strict=True)
    ]
    edfio.Edf(signals, data_record_duration=float(record / rate)).write(path)
