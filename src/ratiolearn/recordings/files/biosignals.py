"""Every format that MNE reads, whether continuous or cut into trials."""

import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ratiolearn.recordings.files import edf
from ratiolearn.recordings.files.electrodes import electrode_positions
from ratiolearn.recordings.files.recording import ReadOptions, Recording, column_names
from ratiolearn.support.limits import check_size

NEEDS_MNE = 'needs MNE: pip install "ratiolearn[mne]".'
# MNE's types of channel that say when or where, and measure nothing.
NOT_SIGNALS = {"stim", "chpi", "syst", "exci", "ias", "gof", "dipole"}
# Those that measure something else. A file that has nothing more is unmixed all the same.
ASIDES = {"misc", "ref_meg", "resp", "bio", "temperature", "gsr", "eyegaze", "pupil"}
# How EEGLAB, MNE and BrainVision annotate a place where two pieces were joined.
JOIN = re.compile(r"(EDGE |BAD )?boundary|New Segment/.*", re.IGNORECASE)


class UnknownFormatError(ValueError):
    """MNE has no reader for a file's ending."""


def read_biosignal(path: Path, options: ReadOptions) -> Recording:
    try:
        import mne
    except ImportError:
        raise ValueError(f"Reading it {NEEDS_MNE}") from None

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(naming conventions|annotation|'boundary' events)")
        if path.suffix.lower() in edf.ENDINGS:
            raw, unread, times = edf.open_edf(path, options.wanted)
            recording = _continuous(path, raw)
            recording.unread = dict(zip(column_names(unread), unread.values(), strict=True))
            if times is not None:
                recording.times = pd.DataFrame({"time": times}, recording.table.index)
            return recording
        source = _open(mne, path)
        return (_trials if isinstance(source, mne.BaseEpochs) else _continuous)(path, source)


def _open(mne: Any, path: Path) -> Any:
    """FIF and EEGLAB files have the same endings whether or not they hold trials."""
    is_fif = path.name.lower().endswith((".fif", ".fif.gz"))
    # MNE then warns that MaxShield data should go through MaxFilter.
    settings = {"allow_maxshield": True} if is_fif else {}
    try:
        return mne.io.read_raw(path, verbose="warning", **settings)
    except Exception as error:
        with suppress(Exception):
            if is_fif:
                return mne.read_epochs(path, proj=False, preload=False, verbose="warning")
            if path.suffix.lower() == ".set":
                return mne.read_epochs_eeglab(path, verbose="error")
        if str(error).startswith("Unsupported file type"):
            raise UnknownFormatError from error
        raise ValueError(f"MNE could not read it: {error}") from error


def _continuous(path: Path, raw: Any) -> Recording:
    check_size(raw.n_times, len(raw.ch_names), "It")
    values = raw.get_data(verbose="warning")
    recording = _recording(path, raw, values.T)
    blanked = raw.get_data([0], reject_by_annotation="NaN", verbose="error")[0]
    recording.bad_rows = np.flatnonzero(np.isnan(blanked) & ~np.isnan(values[0]))
    if len(recording.bad_rows) == raw.n_times:
        raise ValueError("All of it is annotated as bad. Remove the annotations that are wrong.")
    is_join = [bool(JOIN.fullmatch(text)) for text in raw.annotations.description]
    joins = (raw.annotations.onset[np.array(is_join, bool)] - raw.first_time) * raw.info["sfreq"]
    # EEGLAB puts a join half-way between two samples, and the others on the later one.
    rows = np.unique(np.floor(joins + 0.75).astype(np.intp))
    recording.breaks = rows[(rows > 0) & (rows < raw.n_times)]
    return recording


def _trials(path: Path, epochs: Any) -> Recording:
    check_size(len(epochs.events) * len(epochs.times), len(epochs.ch_names), "It")
    values = epochs.get_data(verbose="warning")
    n_trials, n_channels, length = values.shape
    recording = _recording(path, epochs, values.transpose(0, 2, 1).reshape(-1, n_channels))
    recording.breaks = np.arange(1, n_trials) * length
    trials = np.repeat(np.arange(1, n_trials + 1), length)
    times = {"trial": trials, "time": np.tile(epochs.times, n_trials)}
    recording.times = pd.DataFrame(times, recording.table.index)
    return recording


def _recording(path: Path, source: Any, values: NDArray) -> Recording:
    names = column_names(source.ch_names)
    table = pd.DataFrame(values, pd.RangeIndex(1, len(values) + 1), names, copy=False)
    kinds = source.get_channel_types()
    has_data = sum(kind not in NOT_SIGNALS | ASIDES for kind in kinds) > 1
    roles = {}
    for name, given, kind in zip(names, source.ch_names, kinds, strict=True):
        if given in source.info["bads"]:
            roles[name] = "marked bad"
        elif kind in NOT_SIGNALS:
            roles[name] = "label"
        elif kind in ASIDES and has_data:
            roles[name] = f"{kind} channel"
    positions = electrode_positions(names, source.info)
    rate = source.info["sfreq"]
    return Recording(path, table, "sample", True, rate, roles, positions=positions, source=source)
