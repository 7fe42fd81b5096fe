"""Writing components, and the parts of that which a cleaned recording needs too."""

from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types
from scipy.io import wavfile

from ratiolearn.recordings.files import mne_writing
from ratiolearn.recordings.files.clock import Clock
from ratiolearn.recordings.files.edf_writing import write_edf
from ratiolearn.recordings.files.recording import Recording, column_names

FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r"
# EDF's 16 bits span this many standard deviations each way, at most.
EDF_RANGE = 100.0
LIBRARIES = {"edf": "edfio", "bdf": "edfio", "fif": "mne"}


def component_names(n_components: int) -> list[str]:
    return [f"component {k}" for k in range(1, n_components + 1)]


def kind_of(path: Path) -> str:
    """The format that a name's ending stands for."""
    return "fif" if path.name.lower().endswith(".fif.gz") else path.suffix.lower()[1:]


def check_writable(kind: str, clock: Clock) -> None:
    """Raise now what writing would raise after the work."""
    if kind not in ("wav", *LIBRARIES):
        return
    if not clock.sample_rate:
        raise ValueError(f"{kind.upper()} needs a sample rate. Give it with --sample-rate.")
    if kind != "fif" and not 1 <= clock.sample_rate <= 1e6:
        raise ValueError(
            f"{kind.upper()} output takes 1 Hz to 1 MHz, not {clock.sample_rate:g} Hz. Use CSV."
        )
    if kind in LIBRARIES and not (find_spec("mne") and find_spec(LIBRARIES[kind])):
        raise ValueError(f'Writing {kind.upper()} needs MNE: pip install "ratiolearn[mne]".')


def as_table(components: NDArray, clock: Clock) -> pd.DataFrame:
    names = component_names(components.shape[1])
    carried = clock.columns.reset_index(drop=True)
    carried.columns = column_names(["file", *names, *carried.columns])[len(names) + 1 :]
    return pd.concat([carried, pd.DataFrame(components.astype(np.float32), columns=names)], axis=1)


def write_csv(path: Path, table: pd.DataFrame, delimiter: str = ",", header: bool = True) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    safe = table.rename(columns=_inert)
    for name in safe:
        if not types.is_numeric_dtype(safe[name]):
            safe[name] = safe[name].map(_inert)
    safe.to_csv(
        path, sep=delimiter, header=header, index=False, lineterminator="\n", encoding="utf-8"
    )


def write_npy(path: Path, array: NDArray) -> None:
    with path.open("wb") as file:
        # Given the file itself, NumPy writes in C, and its error would not name a full disk.
        np.save(cast(Any, SimpleNamespace(write=file.write)), array)


def write_components(
    path: Path, components: NDArray, clock: Clock, recording: Recording | None = None
) -> None:
    """The name's ending decides the format. In WAV, EDF and FIF, the gaps hold zeros.

    The last two get the events and the start time of ``recording``.
    """
    kind = kind_of(path)
    check_writable(kind, clock)
    if kind == "csv":
        write_csv(path, as_table(components, clock))
    elif kind == "npy":
        write_npy(path, components)
    elif kind == "wav":
        _write_wav(path, np.nan_to_num(components), cast(float, clock.sample_rate))
    else:
        table = pd.DataFrame(components, columns=component_names(components.shape[1]))
        signals = mne_writing.components_for_mne(table, cast(float, clock.sample_rate), recording)
        if kind == "fif":
            mne_writing.write_fif(path, signals, "single")
        else:
            write_edf(path, mne_writing.continuous(signals), dict.fromkeys(table, EDF_RANGE))


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def _write_wav(path: Path, components: NDArray, sample_rate: float) -> None:
    """Float samples are not clipped, so a spike is kept without making the rest inaudible."""
    peaks = np.minimum(np.abs(components).max(axis=0), 30).clip(min=1)
    wavfile.write(path, round(sample_rate), (components / peaks).astype(np.float32))
