"""Telling the columns of a table that are channels from those that only go with them."""

import re
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

Role = Literal["channel", "time", "index", "label", "text", "constant", "empty"]

TIME_NAME = re.compile(
    r"(\W*|.*[\W_])(time(stamp|point)?s?|date(time)?|sec(ond)?s?|ms|zeit|temps|tiempo|tempo|tijd)"
    r"([\W_].*)?|t(\W.*|_m?s)?",
    re.IGNORECASE,
)
LABEL_NAME = re.compile(
    r"(.*[\W_])?(label|class|target|marker|event|trigger|stim|status|state|segment|trial|epoch|"
    r"block|run|session|subject|condition|group|id|index|counter|sample|frame)s?([\W_].*)?",
    re.IGNORECASE,
)
# In fewer rows than this, a real channel might look like anything.
FEWEST_ROWS = 20
MOST_LEVELS = 12


def role(name: str, column: pd.Series, *, has_labels: bool = True) -> Role:
    """What a column holds, from its name and values. ``has_labels=False`` rules out labels."""
    present = column.dropna()
    if present.empty:
        return "empty"
    is_named_time = TIME_NAME.fullmatch(name) is not None
    if types.is_datetime64_any_dtype(present) or types.is_timedelta64_dtype(present):
        return "time"
    if not types.is_numeric_dtype(present):
        is_clock = re.search(r"\d:\d\d|\d+[-./]\d+[-./]\d+", str(present.iloc[0]))
        return "time" if is_named_time or is_clock else "text"
    values = present.to_numpy(np.float64)
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    if not steps.any():
        return "constant" if len(steps) else "channel"
    if len(values) < FEWEST_ROWS:
        return "channel"
    is_whole = bool((values == values.round()).all())
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    # A clock may start again with each trial, and a counter may wrap round.
    if is_named_time and falls <= rises / 10:
        return "time"
    if (not rises or not falls) and rises + falls > len(steps) / 10:
        return "index" if is_whole and np.median(np.abs(steps)) == 1 else "time"
    if is_whole and np.mean(steps == 1) > 0.9:
        return "index"
    if has_labels:
        n_levels = len(pd.unique(values))
        is_stepwise = rises + falls < len(steps) / 20
        is_named = LABEL_NAME.fullmatch(name) is not None
        if n_levels <= min(MOST_LEVELS, len(values) // 10):
            return "label"
        if (is_whole and (is_stepwise or is_named)) or (is_stepwise and is_named):
            return "label"
    return "channel"
