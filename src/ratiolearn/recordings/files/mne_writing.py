"""Signals as MNE's Raw and Epochs with their events, and as FIF files."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ratiolearn.recordings.files.edf import open_edf
from ratiolearn.recordings.files.recording import Recording, column_names

# A join between stretches has both, as in mne.concatenate_raws.
JOIN, GAP = ("BAD boundary", "EDGE boundary"), "BAD_gap"


def write_fif(path: Path, signals: Any, precision: str) -> None:
    """Beyond 2 GB, MNE goes on in further files beside this one."""
    signals.save(path, fmt=precision, verbose="error")


def is_epochs(source: Any) -> bool:
    return hasattr(source, "event_id")


def raw_of_table(table: pd.DataFrame, sample_rate: float) -> Any:
    """A table does not say what was measured, so the channels are of the type "misc"."""
    import mne

    info = mne.create_info(list(table.columns), sample_rate, "misc")
    return mne.io.RawArray(table.to_numpy(float, copy=True).T, info, verbose="error")


def components_for_mne(table: pd.DataFrame, sample_rate: float, recording: Recording | None) -> Any:
    """With the recording's trigger channels, annotations and start, and as epochs if it was."""
    import mne

    source = None if recording is None else recording.source
    is_gap = table.isna().any(axis=1).to_numpy(copy=True)
    values, names = np.nan_to_num(table.to_numpy()), list(table.columns)
    if recording is None or source is None or source.info["sfreq"] != sample_rate:
        raw = raw_of_table(table.fillna(0), sample_rate)
        return mark_stretches(raw, is_gap, [] if recording is None else recording.breaks)

    triggers = [k for k, kind in enumerate(source.get_channel_types()) if kind == "stim"]
    values = np.c_[values, recording.table.iloc[:, triggers]]
    kinds = ["misc"] * len(names) + ["stim"] * len(triggers)
    info = mne.create_info(names + [source.ch_names[k] for k in triggers], sample_rate, kinds)
    info.set_meas_date(source.info["meas_date"])
    with mne.use_log_level("error"):
        if is_epochs(source):
            trials = values.reshape(len(source), -1, len(kinds)).transpose(0, 2, 1)
            carried = {"event_id": source.event_id, "metadata": source.metadata}
            return mne.EpochsArray(
                trials, info, source.events, source.tmin, on_missing="ignore", **carried
            )
        raw = mne.io.RawArray(values.T, info, source.first_samp)
    old = source.annotations
    raw.annotations.append(old.onset, old.duration, old.description)
    is_gap[recording.bad_rows] = False
    return mark_stretches(raw, is_gap)


def mark_stretches(
    raw: Any, is_gap: NDArray[np.bool_], breaks: Sequence[int] | NDArray = ()
) -> Any:
    """Annotate the gaps, and the joins at ``breaks``, so that MNE keeps off them."""
    edges = np.flatnonzero(np.diff(is_gap, prepend=False, append=False))
    annotate(raw, edges[::2], edges[1::2] - edges[::2], [GAP] * (len(edges) // 2))
    joins = np.asarray(breaks, int)
    for text in JOIN:
        annotate(raw, joins, np.zeros(len(joins)), [text] * len(joins))
    return raw


def annotate(raw: Any, rows: NDArray, lengths: NDArray, texts: Sequence[str]) -> None:
    if len(rows):
        rate = raw.info["sfreq"]
        raw.annotations.append(raw.first_time + rows / rate, lengths / rate, list(texts))


def continuous(signals: Any) -> Any:
    """A Raw as it is, or Epochs end to end with an annotation at the event of each."""
    import mne

    if not is_epochs(signals):
        return signals
    raw = mne.io.RawArray(np.hstack(signals.get_data()), signals.info.copy(), verbose="error")
    starts = len(signals.times) * np.arange(len(signals))
    at_event = starts + np.abs(signals.times).argmin()
    annotate(raw, at_event, np.zeros(len(starts)), conditions(signals))
    return mark_stretches(raw, np.zeros(raw.n_times, bool), starts[1:])


def conditions(epochs: Any) -> list[str]:
    names = {code: name for name, code in epochs.event_id.items()}
    return [names[code] for code in epochs.events[:, 2]]


def with_other_rates(raw: Any, recording: Recording) -> Any:
    """Add the channels of an EDF or BDF file that were not read because their rate differs."""
    import mne

    with mne.use_log_level("error"):
        for name in recording.unread:
            if name not in column_names(raw.ch_names):
                others = open_edf(recording.path, [name]).raw.load_data()
                others.resample(raw.info["sfreq"], method="polyphase")
                raw.add_channels([others], force_update_info=True)
    warnings.warn(
        f"The output has one sample rate, so {', '.join(recording.unread)} had to be resampled to "
        f"{raw.info['sfreq']:g} Hz. EDF written as EDF, or BDF as BDF, keeps every rate.",
        stacklevel=1,
    )
    return raw
