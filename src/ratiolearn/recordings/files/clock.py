"""When each sample of a recording was taken, as far as its file says."""

import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from ratiolearn.recordings.files.recording import ReadOptions, Recording
from ratiolearn.recordings.files.selection import role_in
from ratiolearn.recordings.files.units import rounded_rate, unit_of_time
from ratiolearn.unmixing.preparation.columns import is_named_time

# A time with no unit and longer steps than this might as well be in milliseconds.
LONGEST_BARE_STEP = 0.1
# The seconds from 1970 to the years 2001 and 2065, and the least rate at which they are believed.
UNIX_TIMES, SLOWEST_UNIX_RATE = (1e9, 3e9), 5
# Jumps in a larger share of the rows are the clock's habit, and would leave too short stretches.
MOST_JUMPS = 0.02
TIME_OF_DAY = r"(\d{1,2}):(\d\d):(\d\d(?:[.,]\d+)?)(?![:\d])"
DATE = r"\d+[-./]\d+[-./]\d+|[A-Za-z]{3}.*\d{4}|\d{8}T"
DAY = 86_400


@dataclass(frozen=True)
class Clock:
    """``columns`` go with the components into a table. ``sample_rate`` is in hertz."""

    columns: pd.DataFrame
    sample_rate: float | None


class _Steps(NamedTuple):
    """``usual`` is the mean step from one row to the next, and NaN if the clock leaves it open."""

    usual: float
    is_jump: NDArray[np.bool_]
    has_bursts: bool = False


def read_clock(recording: Recording, ignored: Collection[str], sample_rate: float | None) -> Clock:
    """The file's time and index columns or, with none and a known rate, the seconds elapsed."""
    table = recording.table
    kinds = {name: role_in(recording, name) for name in table if name not in ignored}
    columns = table[[name for name, kind in kinds.items() if kind in ("time", "index")]]
    for name in columns:
        recording.check_is_numeric(name)  # a row such as "Mean" below the samples
        if (is_empty := columns[name].isna().to_numpy()).any():
            recording.warn(
                f"{recording.place(int(is_empty.argmax()))} has an empty cell in column {name!r}, "
                f"as have {is_empty.sum()} row(s) in all."
            )
    rate = sample_rate or _rate(recording, [name for name in columns if kinds[name] == "time"])
    if recording.times is not None:
        stretch = (recording.sample_rate or 1) / (rate or 1)
        columns = recording.times.assign(time=recording.times["time"] * stretch)
    elif rate and not len(columns.columns) and "time" not in table:
        times = recording.start_time + np.arange(len(table)) / rate
        columns = pd.DataFrame({"time": times}, table.index)
    return Clock(columns, rate)


def common_rate(clocks: Sequence[Clock]) -> float | None:
    """The sample rate of the recordings that have one. Clocks may differ by a hundredth."""
    rates = [clock.sample_rate for clock in clocks if clock.sample_rate]
    if rates and max(rates) > 1.01 * min(rates):
        raise ValueError(
            f"The files have the sample rates {sorted(set(rates))} Hz. Resample them to one rate, "
            "or give the true one with --sample-rate."
        )
    return rates[0] if rates else None


def start_of(recording: Recording, clock: Clock) -> pd.Timestamp | None:
    """The first of a table's dates, taken as UTC if it names no zone."""
    firsts = [str(cell) for cell in clock.columns.select_dtypes(exclude="number").head(1).stack()]
    stamp = next((text for text in firsts if re.search(DATE, text)), "")
    if ":" not in stamp.removesuffix("00:00:00"):
        times = (text for text in firsts if re.match(TIME_OF_DAY, text))
        stamp = stamp and f"{stamp.split(' 00:')[0]} {next(times, '')}".strip()
    with warnings.catch_warnings(action="ignore"):
        one, other = (
            pd.to_datetime(stamp, errors="coerce", utc=True, dayfirst=is_day_first)
            for is_day_first in (False, not stamp[:4].isdecimal())
        )
    if stamp and one != other:
        recording.warn(
            f"The output has no start time, as the date {stamp!r} in {recording.place(0)} is "
            "ambiguous or not understood. Write dates with the year first, as in 2024-03-05."
        )
    return one if one == other else None


def mark_jumps(recording: Recording, options: ReadOptions) -> None:
    """Add a break wherever the first clock jumps, or an index skips."""
    table, taken = recording.table, options.wanted | options.unwanted
    kinds = {name: role_in(recording, name) for name in table if name not in taken}
    names = [name for kind in ("time", "index") for name in kinds if kinds[name] == kind]
    names.sort(key=lambda name: not is_named_time(name))
    for name in names:
        times = as_numbers(table[name])
        # An index that steps back has only come round to 0.
        is_jump = np.diff(times) > 1 if kinds[name] == "index" else _steps(times).is_jump
        is_jump[recording.breaks - 1] = False
        if not is_jump.any():
            if kinds[name] == "time" and np.ptp(np.nan_to_num(times)):
                return
            continue
        rows = np.flatnonzero(is_jump) + 1
        is_habit = np.mean(is_jump & (np.diff(times) > 0)) > MOST_JUMPS
        outcome = (
            "Rows are taken as evenly spaced" if is_habit else "No pair of samples crosses one"
        )
        recording.warn(
            f"{name!r} jumps {len(rows)} time(s), first at {recording.place(rows[0])}. {outcome}."
        )
        if not is_habit:
            recording.break_before(table.index[rows])
        return


def as_numbers(column: pd.Series) -> NDArray:
    """A column of numbers as it is, and one of dates or times of day in seconds."""
    if types.is_numeric_dtype(column):
        return column.to_numpy(float)
    if types.is_timedelta64_dtype(column):
        return column.dt.total_seconds().to_numpy()
    if not types.is_datetime64_any_dtype(column):
        column = column.map(str, na_action="ignore")
    stamps = pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)
    if 2 * stamps.count() > column.count():
        return (stamps - stamps.min()).dt.total_seconds().to_numpy()
    # Whether the day or the month comes first is unknown, but the time of day does not need it.
    parts = column.astype(str).str.extract(TIME_OF_DAY).replace(",", ".", regex=True).astype(float)
    seconds = parts.to_numpy() @ [3600.0, 60.0, 1.0]
    is_known = ~np.isnan(seconds)
    seconds[is_known] = np.unwrap(seconds[is_known], period=DAY)
    return seconds


def _rate(recording: Recording, names: list[str]) -> float | None:
    """That which the file states, or else that of the first clock whose unit is known."""
    stated = recording.sample_rate
    for name in names:
        times = as_numbers(recording.table[name])
        steps = _steps(times)
        unit = _unit(recording, name, times, steps.usual)
        if not (unit and steps.usual > 0):
            continue
        implied = float(f"{rounded_rate(1 / (steps.usual * unit), 1e-3):.5g}")
        if stated and abs(implied / stated - 1) > 0.02:
            recording.warn(
                f"It states a rate of {stated:g} Hz, which was used, but {name!r} implies "
                f"{implied:g} Hz. Give the true one with --sample-rate."
            )
        elif steps.has_bursts and not stated:
            recording.warn(
                f"{name!r} advances in bursts, and {implied:g} Hz is its mean rate. If samples "
                "were lost, give the true one with --sample-rate."
            )
        return stated or implied
    return stated


def _unit(recording: Recording, name: str, times: NDArray, step: float) -> float | None:
    """In seconds."""
    if not types.is_numeric_dtype(recording.table[name]):
        return 1.0
    unit_row = recording.units.get(name, "")
    if unit_row.strip(" -") or re.search(r"[(\[]", name):
        return unit_of_time(name, unit_row)
    if unit := unit_of_time(name, ""):
        return unit
    if name.lower() in ("time", "times", "t") and step <= LONGEST_BARE_STEP:
        return 1.0
    low, high = UNIX_TIMES
    units = (unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if low < np.nanmax(times) * unit < high)
    return next((unit for unit in units if step * unit < 1 / SLOWEST_UNIX_RATE), None)


def _steps(times: NDArray) -> _Steps:
    """A clock may be even, coarse, or stamped as the samples arrive: late, and in bursts."""
    steps = np.diff(times)
    rises = steps[steps > 0]
    if len(rises) < 2:
        return _Steps(np.nan, np.zeros(len(steps), bool))
    middle = np.median(rises)
    is_long = steps > max(1.75 * middle, middle + 1.5 * _resolution(times))
    is_short = np.abs(steps) < middle / 2
    in_long = steps[is_long].sum() / rises.sum()
    has_bursts = is_long.mean() > MOST_JUMPS and in_long > 0.5
    # After a late stamp the next ones catch up, as they do not after lost samples.
    if has_bursts or 2 * is_short.sum() > is_long.sum():
        tick = np.median(steps[is_long]) if is_long.sum() >= 5 else middle
        longest = max(3 * tick, 20 * np.nanmean(steps.clip(0, 3 * tick)))
        is_jump = (steps > longest) | (steps < -longest / 2)
    else:
        tick, is_jump = middle, is_long | (steps < -middle / 2)
        if is_long.sum() >= 5 and in_long > 0.95:
            return _Steps(np.nan, is_jump)  # long bursts, or short trials
    # From one tick to another, because a coarse clock stands still for many rows.
    ticks = np.flatnonzero(steps > tick / 2) + 1
    is_sound = np.diff(np.r_[0, np.cumsum(is_jump)][ticks]) == 0
    n_rows = np.diff(ticks)[is_sound].sum()
    usual = np.diff(times[ticks])[is_sound].sum() / n_rows if n_rows else np.nan
    return _Steps(usual, is_jump, has_bursts)


def _resolution(times: NDArray) -> float:
    """The last decimal place that the times use, or what their floats can tell apart."""
    some = times[np.isfinite(times)][-1000:]
    blur = 2 * np.spacing(np.abs(some).max(), dtype=np.float32 if _is_single(some) else float)
    places = (10.0**-k for k in range(10) if np.abs(some - some.round(k)).max() <= 1e-9 + blur)
    return max(next(places, 0.0), blur)


def _is_single(values: NDArray) -> bool:
    return bool((values.astype(np.float32) == values).all())
