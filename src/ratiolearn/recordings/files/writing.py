"""Writing components, and the parts of that which a cleaned recording needs too."""

import io
from importlib.util import find_spec
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike, NDArray
from pandas.api import types

from ratiolearn.recordings.files import mne_writing
from ratiolearn.recordings.files.cells import is_number
from ratiolearn.recordings.files.clock import Clock
from ratiolearn.recordings.files.edf_writing import write_edf
from ratiolearn.recordings.files.recording import Recording, blocks, column_names

FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r"
# EDF's 16 bits span this many standard deviations each way, at most.
EDF_RANGE = 100.0
PCM_BITS = {"PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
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
    if kind == "wav" and clock.sample_rate % 1:
        raise ValueError(
            f"WAV holds only whole numbers of hertz, not {clock.sample_rate:g}. Use another "
            "format, or give a whole rate with --sample-rate."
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
    names, safe = [_inert(name) for name in table], table.copy(deep=False)
    for name, column in table.items():
        if not types.is_numeric_dtype(column):
            safe[name] = column.map(_inert)
    safe.to_csv(path, sep=delimiter, header=header and names, index=False, lineterminator="\n")


def write_npy(path: Path, table: pd.DataFrame, dtype: DTypeLike, transpose: bool = False) -> None:
    """A ``dtype`` with fields gives a structured array."""
    dtype = np.dtype(dtype)
    shape = (len(table),) if dtype.names else table.shape[:: -1 if transpose else 1]
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": transpose}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header | {"shape": shape})
        for part in (table.iloc[rows] for rows in blocks(*table.shape)):
            file.write(np.asarray(part.to_records(False) if dtype.names else part, dtype).tobytes())


def write_wav(
    path: Path, table: pd.DataFrame, clock: Clock, subtype: str = "FLOAT", container: str = "WAV"
) -> None:
    """Gaps hold zeros. Float samples are not clipped."""
    import soundfile

    # Given the path, libsndfile would not say that the disk is full.
    content, rate = io.BytesIO(), round(cast(float, clock.sample_rate))
    with soundfile.SoundFile(content, "w", rate, table.shape[1], subtype, None, container) as sound:
        for rows in blocks(*table.shape):
            values = np.nan_to_num(table.iloc[rows].to_numpy(float), posinf=0, neginf=0)
            if bits := PCM_BITS.get(subtype):
                values = np.round(values * 2.0 ** (bits - 1)).astype(np.int32) << (32 - bits)
            sound.write(values)
    path.write_bytes(content.getbuffer())


def write_components(
    path: Path, components: NDArray, clock: Clock, recording: Recording | None = None
) -> None:
    """The name's ending decides the format. In WAV, EDF and FIF, the gaps hold zeros.

    The last two get the events and the start time of ``recording``.
    """
    kind = kind_of(path)
    check_writable(kind, clock)
    table = pd.DataFrame(components, columns=component_names(components.shape[1]))
    if kind == "csv":
        write_csv(path, as_table(components, clock))
    elif kind == "npy":
        write_npy(path, table, components.dtype)
    elif kind == "wav":
        # A spike may exceed full scale, and so does not make the rest inaudible.
        write_wav(path, table / table.abs().max().clip(1, 30), clock)
    else:
        signals = mne_writing.components_for_mne(table, cast(float, clock.sample_rate), recording)
        if kind == "fif":
            signals.save(path, fmt="single", verbose="error")
        else:
            write_edf(path, mne_writing.continuous(signals), {}, dict.fromkeys(table, EDF_RANGE))


def _inert(cell: object) -> object:
    is_risky = isinstance(cell, str) and cell.startswith(FORMULA_STARTS) and not is_number(cell)
    return f"'{cell}" if is_risky else cell
