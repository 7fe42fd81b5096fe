"""Reading a file of any supported kind."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api import types

from ratiolearn.files import arrays, biosignals, tables
from ratiolearn.files.recording import ReadOptions, Recording, column_names
from ratiolearn.limits import check_size

READERS: dict[str, Callable[[Path, ReadOptions], Recording]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".asc", ""), tables.read_text),
    **dict.fromkeys((".xlsx", ".xlsm"), tables.read_workbook),
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    ".mat": arrays.read_mat,
    ".wav": arrays.read_wav,
    **dict.fromkeys((".edf", ".bdf", ".fif", ".fif.gz", ".set"), biosignals.read_biosignal),
}
# The options that only some readers take.
PARTICULAR_OPTIONS = {
    "encoding": [tables.read_text],
    "delimiter": [tables.read_text],
    "decimal": [tables.read_text, tables.read_workbook],
    "header": [tables.read_text, tables.read_workbook],
    "sheet": [tables.read_workbook],
    "variable": [arrays.read_npz, arrays.read_mat],
}


def read_recordings(paths: Sequence[Path], options: ReadOptions) -> list[Recording]:
    """It stops at the first file with which they are together too large."""
    recordings: list[Recording] = []
    for path in paths:
        recordings.append(read_recording(path, options))
        n_samples = sum(len(each.table) for each in recordings)
        check_size(n_samples, recordings[-1].table.shape[1], f"Up to {path}, the data")
    return recordings


def read_recording(path: Path, options: ReadOptions | None = None) -> Recording:
    """The name's ending decides the format. Whatever is wrong with the file is a ValueError."""
    options = options or ReadOptions()
    ending = ".fif.gz" if path.name.lower().endswith(".fif.gz") else path.suffix.lower()
    if not path.is_file():
        raise ValueError(f"{path} is a folder." if path.is_dir() else f"{path} does not exist.")
    if ending not in READERS:
        known = ", ".join(filter(None, READERS))
        raise ValueError(f"{path}: {ending} files cannot be read. The formats are {known}.")
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty.")
    for name, readers in PARTICULAR_OPTIONS.items():
        if READERS[ending] not in readers and getattr(options, name) != getattr(ReadOptions, name):
            warnings.warn(f"--{name} means nothing for {path}, and was ignored.", stacklevel=2)
    try:
        recording = READERS[ending](path, options)
        return _transposed(recording) if options.transpose else recording
    except MemoryError:
        raise
    # Given a damaged file, each library fails in ways of its own.
    except Exception as error:
        preface = "" if type(error) is ValueError else f"It is damaged, or not a {ending} file: "
        raise ValueError(f"{path}: {preface}{error}") from error


def _transposed(recording: Recording) -> Recording:
    """Rows become channels, and a first column of text gives their names."""
    if recording.sample_rate is not None:
        raise ValueError("Its format fixes which way its samples run. Leave out --transpose.")
    table = recording.table.dropna(axis=1, how="all")
    has_names = not types.is_numeric_dtype(table.iloc[:, 0])
    names, values = (
        (table.iloc[:, 0], table.iloc[:, 1:]) if has_names else ([""] * len(table), table)
    )
    for name in values:
        recording.check_is_numeric(name)
        if not types.is_numeric_dtype(values[name]):
            raise ValueError(f"It cannot be transposed, as its column {name!r} holds text.")
    if not has_names and np.array_equal(values.iloc[:, 0], np.arange(len(values))):
        values = values.iloc[:, 1:]  # the index that pandas writes
    samples = pd.RangeIndex(1, values.shape[1] + 1)
    flipped = pd.DataFrame(values.to_numpy(float).T, samples, column_names(names))
    return Recording(recording.path, flipped, "sample", has_names)
