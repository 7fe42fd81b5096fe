"""What `separate` fits: the chosen columns of its recordings, and what goes with each sample."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ratiolearn.recordings.files import selection
from ratiolearn.recordings.files.recording import Recording

FEWEST_SAMPLES = 9
# More whole numbers than this are a measurement, even if they change as seldom as labels do.
MOST_NUMBERED_LABELS = 128


@dataclass(frozen=True)
class FittedData:
    """``X`` and ``y`` have a part for each recording, from `selection.for_fitting`."""

    chosen: selection.Selection
    X: list[pd.DataFrame]
    y: Any


def choose_columns(
    recordings: Sequence[Recording], options: argparse.Namespace
) -> selection.Selection:
    reserved = _auxiliary_uses(recordings, options)
    if options.segments:
        name, *others = selection.find_columns(recordings[0], [options.segments])
        if others:
            raise ValueError("--segments takes one column.")
        reserved[name] = "segment labels"
    return selection.select_channels(recordings, options.columns, options.drop, reserved)


def choose_data(recordings: Sequence[Recording], options: argparse.Namespace) -> FittedData:
    chosen, gaps = choose_columns(recordings, options), options.gaps
    y: Any = None
    if uses := _auxiliary_uses(recordings, options):
        y = [_auxiliary(each, uses, gaps) for each in recordings]
    if options.segments:
        (name,) = selection.find_columns(recordings[0], [options.segments])
        y = [selection.for_fitting(each, selection.labels(each, name, gaps)) for each in recordings]
    X = [
        selection.for_fitting(each, selection.numbers(each, chosen.channels, gaps))
        for each in recordings
    ]
    n_samples = sum(np.isfinite(table.to_numpy()).all(axis=1).sum() for table in X)
    if n_samples < FEWEST_SAMPLES:
        raise ValueError(
            f"Unmixing needs at least {FEWEST_SAMPLES} samples with a value in every channel, and "
            f"far more to be of use. The data has {n_samples}."
        )
    return FittedData(chosen, X, y)


def _auxiliary_uses(recordings: Sequence[Recording], options: argparse.Namespace) -> dict[str, str]:
    return {
        name: "auxiliary labels" if _holds_labels(recordings, name) else "auxiliary"
        for name in selection.find_columns(recordings[0], options.auxiliary)
    }


def _holds_labels(recordings: Sequence[Recording], name: str) -> bool:
    """Text, or whole numbers that look like labels. A stray word among numbers is a mistake."""
    having = [each for each in recordings if name in each.table]
    column = pd.concat([each.table[name] for each in having]).dropna()
    if not types.is_numeric_dtype(column):
        return True
    values = np.unique(column.to_numpy(float))
    are_codes = len(values) <= MOST_NUMBERED_LABELS and np.array_equal(values, values.round())
    has_words = any(len(each.texts(name)) for each in having)
    return are_codes and (has_words or selection.role_in(having[0], name) == "label")


def _auxiliary(recording: Recording, uses: dict[str, str], gaps: bool) -> pd.DataFrame:
    columns = {}
    for name, use in uses.items():
        if use == "auxiliary":
            numbers = selection.numbers(recording, [name], gaps)[name].to_numpy()
            columns[name] = selection.for_fitting(recording, numbers)
        else:
            labels = pd.Series(
                selection.for_fitting(recording, selection.labels(recording, name, gaps))
            )
            # Whole numbers are named as they would be in Python, where the model may be scored.
            columns[name] = pd.Categorical(labels.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True))
    return pd.DataFrame(columns)
