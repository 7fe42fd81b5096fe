"""Telling the columns of a table that are channels from those that only go with them."""

import re
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

Role = Literal[
    "channel", "time", "index", "label", "text", "constant", "empty", "mostly empty", "slower"
]

TIME_WORD = re.compile(
    r"time(stamp|point)?s?|date(time)?|(m|milli|u|micro|n|nano)?sec(ond)?s?|millis|micros|ms|"
    r"zeit|temps|tiempo|tijd|t"
)
LABEL_WORD = re.compile(
    r"(label|class|target|marker|event|trigger|stim(ulus)?|status|state|segment|trial|epoch|block|"
    r"run|session|subject|condition|group|id|index|counter|sample|frame)s?"
)
# In fewer rows than this, a real channel might look like anything.
FEWEST_ROWS = 20
MOST_LEVELS = 12
MOST_COUNTS = 100


def words(name: str) -> list[str]:
    """Those of "trialTime (ms)" are trial, time and ms."""
    return re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower())


def is_named_time(name: str) -> bool:
    return any(map(TIME_WORD.fullmatch, words(name)))


def roles(table: pd.DataFrame, *, has_labels: bool = True) -> dict[str, Role]:
    """What each column holds. The other columns settle what its own values leave open."""
    found = {name: role(name, column, has_labels=has_labels) for name, column in table.items()}
    channels = [name for name in table if found[name] == "channel"]
    counts = [name for name in table if found[name] == "label" and may_be_counts(name, table[name])]
    has_counts = counts and any(_are_small_counts(table[name].dropna()) for name in channels)
    if has_counts or len(channels) < 2 <= len(counts):
        channels += counts
    if len(channels) < 2:
        channels += [name for name in table if found[name] == "slower"]
    return {name: "channel" if name in channels else kind for name, kind in found.items()}


def may_be_counts(name: str, column: pd.Series) -> bool:
    """A label holds its value for a while. Counts of rare events, like markers, soon leave it."""
    if not types.is_numeric_dtype(column) or any(map(LABEL_WORD.fullmatch, words(name))):
        return False
    values = column.dropna().to_numpy(float)
    is_unusual = values != column.mode().iloc[0]
    return bool(3 * np.sum(is_unusual[:-1] & (np.diff(values) != 0)) > is_unusual.sum())


def _are_small_counts(column: pd.Series) -> bool:
    """They may be scaled to rates."""
    values = column.astype(float)
    is_from_zero = 0 <= 2 * values.min() < values.max()
    return is_from_zero and values.nunique() <= min(MOST_COUNTS, len(values) / 4)


def role(name: str, column: pd.Series, *, has_labels: bool = True) -> Role:
    """What a column holds, from its name and values. ``has_labels=False`` rules out labels."""
    present = column.dropna()
    if present.empty:
        return "empty"
    if types.is_datetime64_any_dtype(present) or types.is_timedelta64_dtype(present):
        return "time"
    if not types.is_numeric_dtype(present):
        is_clock = re.search(r"\d:\d\d|\d+[-./]\d+[-./]\d+", str(present.iloc[0]))
        return "time" if is_named_time(name) or is_clock else "text"
    if 4 * len(present) < len(column):
        return "mostly empty"
    values = present.to_numpy(np.float64)
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    moves = steps[steps != 0]
    if not len(moves):
        return "constant" if len(steps) else "channel"
    if is_named_time(name) and np.mean(moves > 0) > 0.9:
        return "time"
    if len(values) < FEWEST_ROWS:
        return "channel"
    is_whole = bool((values == values.round()).all())
    if _ticks(values, moves):
        return "index" if is_whole and np.median(np.abs(moves)) == 1 else "time"
    if has_labels:
        is_named = any(map(LABEL_WORD.fullmatch, words(name)))
        is_stepwise = len(moves) < len(steps) / (3 if is_named else 20)
        most = min(MOST_LEVELS, len(values) // 10)
        # The first rows settle it for most channels, and quickly.
        has_few_levels = all(len(pd.unique(part)) <= most for part in (values[:1000], values))
        if has_few_levels or (is_stepwise and (is_whole or is_named)):
            return "label"
    # Between its samples, a slower sensor's column is empty, or 0, or repeats the last one.
    is_present = column.notna().to_numpy()
    is_slower = (
        _are_isolated(is_present)
        or _are_isolated(values != 0)
        or _are_isolated(steps != 0, evenly=True)
        or (is_present.mean() < 0.9 and _are_isolated(~is_present, evenly=True))
    )
    return "slower" if is_slower else "channel"


def _are_isolated(is_marked: NDArray, *, evenly: bool = False) -> bool:
    """Whether the marked rows come one at a time, and if need be about evenly spaced."""
    if not MOST_LEVELS <= is_marked.sum() <= 0.55 * len(is_marked):
        return False
    spaces = np.diff(np.flatnonzero(is_marked))
    usual = np.median(spaces)
    is_even = np.mean(np.abs(spaces - usual) <= max(1, usual / 4)) > 0.8
    return bool(np.mean(spaces == 1) < 0.05 and (is_even or not evenly))


def _ticks(values: NDArray, moves: NDArray) -> bool:
    """Whether they fall throughout, or rise but for restarts and stamps that came out of order."""
    if len(moves) < MOST_LEVELS:
        return False
    rising = np.mean(moves > 0)
    if rising == 0 or rising > 0.98:
        return True
    if rising < 0.6:
        return False
    usual, later = np.median(moves), values[FEWEST_ROWS:] > values[:-FEWEST_ROWS]
    is_even = np.mean(np.abs(moves - usual) < usual / 2) > 0.9
    return bool(is_even or (len(later) > 5 * FEWEST_ROWS and later.all()))
