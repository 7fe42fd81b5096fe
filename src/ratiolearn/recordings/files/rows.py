"""Taking out the rows of a table that are no samples: counts, events and, if asked, odd ones."""

import itertools

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from ratiolearn.recordings.files import clock
from ratiolearn.recordings.files.recording import ReadOptions, Recording
from ratiolearn.unmixing.preparation.columns import FEWEST_ROWS, role

# So many rows at the top of a block may describe its columns.
MOST_DESCRIBING = 5
# Rows of whole numbers that are less likely than this among the samples are none.
UNLIKELY = 1e-4


def drop_descriptions(recording: Recording) -> None:
    """Rows of whole numbers at either end of a block, such as each column's count or rate."""
    numeric = recording.table.select_dtypes("number")
    is_dropped = np.zeros(len(numeric), bool)
    edges = [0, *recording.breaks, len(numeric)]
    for start, end in itertools.pairwise(edges):
        top = numeric.iloc[start : min(end, start + MOST_DESCRIBING)].to_numpy(float)
        is_whole = _are_whole(top)
        for n_rows in range(int(np.cumprod(is_whole).sum()), 0, -1):
            rest = numeric.iloc[start + n_rows : end]
            if len(rest) >= FEWEST_ROWS and all(_describes(row, rest) for row in top[:n_rows]):
                is_dropped[start : start + n_rows] = True
                break
        last, rest = numeric.iloc[end - 1].to_numpy(float), numeric.iloc[start : end - 1]
        is_level = pd.Series(last).nunique() == 1 and _are_whole(last)
        if len(rest) >= FEWEST_ROWS and is_level and _describes(last, rest[::-1]):
            is_dropped[end - 1] = True
    if is_dropped.any():
        line = recording.table.index[0]
        remedy = f" If it is a sample, pass --first-line {line}." if is_dropped[0] else ""
        recording.warn(
            f"{is_dropped.sum()} row(s) of whole numbers, unlike the samples, were skipped. "
            f"The first is {recording.place(int(is_dropped.argmax()))}.{remedy}"
        )
        recording.remove(is_dropped)


def _are_whole(rows: NDArray) -> NDArray:
    return (((rows == rows.round()) & np.isfinite(rows)) | np.isnan(rows)).all(axis=-1)


def _describes(row: NDArray, rest: pd.DataFrame) -> bool:
    is_given = ~np.isnan(row) & (row != 0)
    row, rest = row[is_given], rest.loc[:, is_given]
    if len(row) < 2:
        return False
    near = rest.head(1000).astype(float)
    is_outside = ((row < near.min()) | (row > near.max())).to_numpy()
    is_count = (row == rest.count().to_numpy()) | (row == len(rest))
    if 2 * is_count.sum() > len(row) and (is_count.sum() > 2 or is_outside[is_count].any()):
        return not (near.iloc[0] == row).all()
    chance = ((near == near.round()).sum() + 1) / (near.count() + 1)
    reach = 3 * (near.max() - near.min())
    is_far = ((row < near.min() - reach) | (row > near.max() + reach)) & (reach > 0)
    return bool(chance.prod() < UNLIKELY or (is_far.all() and len(set(row)) == 1))


def drop_events(recording: Recording, options: ReadOptions) -> None:
    """Rows with no value in any channel that stand for no lost sample.

    They hold an event or another sensor's reading, or the clock leaves no room for them.
    """
    table = recording.table
    is_present = table.notna()
    if is_present.to_numpy().all():
        return
    for name, texts in recording.texts.items():
        is_present.loc[texts.index, name] = True
    main = _main_channels(table, options)
    is_sample = is_present[main].any(axis=1).to_numpy()
    if not main or is_sample.all():
        return
    is_sparse = is_present[is_sample].mean() < 0.25
    is_event = is_present.loc[:, is_sparse].any(axis=1).to_numpy(copy=True)
    is_event |= not (is_sample[1:] & is_sample[:-1]).any()
    clocks = (name for name in table if role(name, table[name]) == "time")
    if (time := next(clocks, None)) is not None:
        steps = np.diff(clock.as_numbers(table[time])[is_sample])
        is_next = np.abs(steps) < 1.5 * pd.Series(steps).median()
        is_event |= np.r_[False, is_next, False][np.cumsum(is_sample)]
    is_event &= ~is_sample
    if is_event.any():
        recording.warn(
            f"{is_event.sum()} row(s) hold an event or a note and no sample, and were skipped. The "
            f"first is {recording.place(int(is_event.argmax()))}."
        )
        recording.remove(is_event)
        is_spent = is_present[is_event].any() & ~is_present[~is_event].any()
        recording.roles |= dict.fromkeys(table.columns[is_spent], "events")


def _main_channels(table: pd.DataFrame, options: ReadOptions) -> list[str]:
    """Those that the user named, or else those about as full as the second fullest."""
    if wanted := [name for name in table if name in options.wanted]:
        return wanted
    numeric = table.select_dtypes("number")
    names = [name for name in numeric if role(name, numeric[name].dropna()) == "channel"]
    counts = numeric[names].count()
    usual = counts.nlargest(2).min()
    alike = counts.index[counts.between(0.75 * usual, usual / 0.75)]
    return list(alike if len(alike) > 1 else names)


def drop_odd_rows(recording: Recording, options: ReadOptions) -> None:
    """Rows with text in a channel or a clock. No pair of samples crosses one."""
    table = recording.table
    is_odd = np.zeros(len(table), bool)
    for name, texts in recording.texts.items():
        kind = role(name, table[name])
        is_used = kind in ("channel", "time", "index") or not types.is_numeric_dtype(table[name])
        if name in options.wanted or (is_used and name not in options.unwanted):
            is_odd |= table.index.isin(texts.index)
    if is_odd.any():
        recording.warn(
            f"{is_odd.sum()} row(s) with text among the numbers were skipped. The first is "
            f"{recording.place(int(is_odd.argmax()))}."
        )
        recording.break_before(table.index[is_odd])
        recording.remove(is_odd)
