"""Taking out the rows of a table that are no samples: counts, events and, if asked, odd ones."""

from itertools import pairwise

import numpy as np
import pandas as pd
from pandas.api import types

from ratiolearn.recordings.files import clock
from ratiolearn.recordings.files.recording import ReadOptions, Recording
from ratiolearn.unmixing.preparation.columns import FEWEST_ROWS, role


def drop_counts(recording: Recording) -> None:
    """Some programs write the number of a block's samples in each column, above or below them."""
    table, edges = recording.table, [0, *recording.breaks, len(recording.table)]
    is_count = np.zeros(len(table), bool)
    for start, end in pairwise(edges):
        for row in (start, end - 1) if end - start > FEWEST_ROWS else ():
            values = table.iloc[[row]].select_dtypes("number").iloc[0]
            is_count[row] = (values == end - start - 1).sum() >= max(2, (values > 0).sum())
    recording.remove(is_count, "row(s) that count the samples")


def doubt_whole_numbers(recording: Recording) -> None:
    """A first row of whole numbers above fractions may be a sample, or may give rates or gains."""
    top = recording.table.head(1000).select_dtypes("number")
    top = top.loc[:, (top % 1 > 0).mean() > 0.5]
    is_whole = (top % 1 == 0).all(axis=1)
    if is_whole.iloc[0] and is_whole.is_monotonic_decreasing and (top.iloc[0] != 0).sum() > 1:
        doubt = (
            f"Its {recording.place(0)} has {top.iloc[0].max():g} and, unlike the rest, "
            f"only whole numbers. Pass --first-line {top.index[0]} if it is a sample, or "
            f"--first-line {is_whole.idxmin()} if it describes the columns."
        )
        # A file that has more than names above its samples may well have such a row too.
        if top.index[0] > 2:
            raise ValueError(doubt)
        recording.warn(f"{doubt} It was taken for a sample.")


def drop_events(recording: Recording, options: ReadOptions) -> None:
    """Rows with no value in any channel that stand for no lost sample.

    They hold an event or another sensor's reading, or the clock leaves no room for them.
    """
    table = recording.table
    is_present = table.notna()
    if is_present.to_numpy().all():
        return
    for name in recording.words:
        is_present.loc[recording.texts(name).index, name] = True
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
    recording.remove(is_event, "row(s) with an event or a note and no sample")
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
    for name in recording.words:
        kind = role(name, table[name])
        is_used = kind in ("channel", "time", "index") or not types.is_numeric_dtype(table[name])
        if name in options.wanted or (is_used and name not in options.unwanted):
            is_odd |= table.index.isin(recording.texts(name).index)
    recording.break_before(table.index[is_odd])
    recording.remove(is_odd, "row(s) with text among the numbers")
