"""When each sample of a recording was taken, as far as its file says."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api import types

from ratiolearn.files.recording import Recording
from ratiolearn.files.selection import role_in

UNITS = {"ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9, "min": 60.0, "s": 1.0, "sec": 1.0}
UNITS |= {"milliseconds": 1e-3, "seconds": 1.0, "secs": 1.0}


@dataclass(frozen=True)
class Clock:
    """``columns`` go with the components into a table. ``sample_rate`` is in hertz."""

    columns: pd.DataFrame
    sample_rate: float | None


def read_clock(recording: Recording, channels: list[str], sample_rate: float | None) -> Clock:
    """The file's time and index columns or, in a format with a sample rate, the seconds elapsed."""
    table = recording.table
    kinds = {name: role_in(recording, name) for name in table if name not in channels}
    columns = table[[name for name, kind in kinds.items() if kind in ("time", "index")]]
    rate = sample_rate or recording.sample_rate
    for name in columns:
        implied = _rate(recording, name) if kinds[name] == "time" else None
        rate = rate or implied
    if recording.sample_rate and rate and not len(columns.columns):
        columns = pd.DataFrame({"time": np.arange(len(table)) / rate}, table.index)
    return Clock(columns, rate)


def _rate(recording: Recording, name: str) -> float | None:
    """Also warns of jumps, since samples are paired by row and not by time."""
    column, unit = recording.table[name], None
    if types.is_numeric_dtype(column):
        times = column.to_numpy(float)
        words = [word for word in re.split(r"[\W_]+", name.lower()) if word in UNITS]
        unit = UNITS[words[-1]] if words else None
        if not words and name.lower() in ("time", "t") and (times != times.round()).any():
            unit = 1.0
    else:
        stamps = pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)
        times, unit = (stamps - stamps.min()).dt.total_seconds().to_numpy(), 1.0
    steps = np.diff(times)
    if not (steps > 0).any():
        return None
    usual = np.median(steps[steps > 0])
    is_jump = (steps > 2.5 * usual) | (steps < 0)
    if is_jump.any():
        warnings.warn(
            f"{recording.path}: {name!r} jumps {is_jump.sum()} time(s), first at "
            f"{recording.place(int(is_jump.argmax()) + 1)}. Rows are taken as evenly spaced.",
            stacklevel=2,
        )
    # The mean, because rounded times make any one step too long or too short.
    return float(f"{1 / (np.nanmean(steps[~is_jump]) * unit):.6g}") if unit else None
