"""Files that hold typed arrays: NumPy, MATLAB and WAV."""

import math
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ratiolearn.recordings.files.recording import ReadOptions, Recording, column_names
from ratiolearn.recordings.files.units import RATE_WORDS
from ratiolearn.support.limits import check_size
from ratiolearn.unmixing.preparation.columns import is_named_time

NAMES_WORD = re.compile(r"label|name|chan|column|electrode", re.IGNORECASE)


def read_npy(path: Path, options: ReadOptions) -> Recording:
    # Mapped to memory, an array shows its shape before it is loaded.
    _check_shape(np.lib.format.open_memmap(path, "r"), options.transpose)
    return _recording(path, np.load(path), options.transpose)


def read_npz(path: Path, options: ReadOptions) -> Recording:
    variables = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            check_size(member.file_size // 8, 1, "It")
            # A pickled object is never loaded, and does not keep the arrays from being read.
            with archive.open(member) as file, suppress(ValueError):
                variables[member.filename.removesuffix(".npy")] = np.lib.format.read_array(file)
    return _from_variables(path, variables, options)


def read_mat(path: Path, options: ReadOptions) -> Recording:
    import pymatreader

    for _, shape, _ in pymatreader.whosmat(path):
        check_size(math.prod(shape), 1, "It")
    return _from_variables(path, pymatreader.read_mat(path), options)


def read_wav(path: Path, options: ReadOptions) -> Recording:
    import soundfile

    with path.open("rb") as file, soundfile.SoundFile(file) as sound:
        # libsndfile reads what there is of a file that was cut, and notes the fact in its log.
        if re.search(r"^data : \d+ \(should be", sound.extra_info, re.MULTILINE):
            warnings.warn(f"{path} is shorter than its header says.", stacklevel=2)
        check_size(sound.frames, sound.channels, "It")
        recording = _recording(path, sound.read(always_2d=True), is_flipped=False)
        recording.sample_rate, recording.row_word = sound.samplerate, "sample"
    recording.roles = dict.fromkeys(recording.table, "channel")
    return recording


def _flattened(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[NDArray]]]:
    """What a struct holds, by names such as EEG.data. A cell of matrices has one for each trial."""
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray | np.number | int | float):
            yield prefix + name, [np.asarray(value)]
        elif isinstance(value, list) and all(isinstance(each, str) for each in value):
            yield prefix + name, [np.array(value, str)]
        elif isinstance(value, list) and _are_trials(value):
            yield prefix + name, value


def _are_trials(cell: list[Any]) -> bool:
    """Whether they are matrices whose shorter sides are alike."""
    if not all(isinstance(each, np.ndarray) and each.ndim == 2 for each in cell):
        return False
    return len({(min(each.shape), np.argmin(each.shape)) for each in cell}) == 1


def _from_variables(path: Path, variables: dict[str, Any], options: ReadOptions) -> Recording:
    """The matrix, with the names, the rate and the times that are saved beside it."""
    parts = dict(_flattened(variables))
    arrays = {name: trials[0] for name, trials in parts.items()}
    name = _choose(arrays, options.variable)
    matrix, trials = arrays.pop(name), parts[name]
    matrix = np.concatenate(trials, int(np.argmax(matrix.shape))) if trials[1:] else matrix
    # Those in the matrix's own struct come first. Those in another describe something else.
    folder = name[: name.rfind(".") + 1]
    keys = [key for key in arrays if folder and key.startswith(folder)]
    beside = [(k.rpartition(".")[2], arrays[k]) for k in keys + [k for k in arrays if "." not in k]]
    # Names for the long side are those of the samples.
    lists = (
        array.astype(str)
        for word, array in beside
        if array.dtype.kind in "SU"
        and NAMES_WORD.search(word)
        and array.shape == (min(matrix.shape),)
    )
    names = next(lists, None) if matrix.ndim == 2 else None
    is_flipped = options.transpose or (names is not None and len(names) != matrix.shape[1])
    _check_shape(matrix, is_flipped)
    recording = _recording(path, matrix, is_flipped)
    recording.break_before(1 + np.cumsum([max(trial.shape) for trial in trials[:-1]]))
    table = recording.table
    if names is not None and len(names) == table.shape[1]:
        table.columns, recording.has_names = column_names(names), True
    for word, array in beside:
        values = array.ravel().astype(float) if array.dtype.kind in "iuf" else np.empty(0)
        is_rate = len(values) == 1 and re.fullmatch(RATE_WORDS, word, re.IGNORECASE)
        is_time = len(values) == len(table) and is_named_time(word) and word not in table
        if is_rate and 0 < values[0] < math.inf:
            recording.sample_rate = recording.sample_rate or float(values[0])
        elif is_time and np.mean(np.diff(values) > 0) > 0.9:
            table[word] = values
    return recording


def _choose(arrays: dict[str, NDArray], wanted: str | None) -> str:
    shapes = {name: _shape(each) for name, each in arrays.items() if each.dtype.kind not in "OSU"}
    listing = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape) or "none"
    tables = [name for name, shape in shapes.items() if sum(size > 1 for size in shape) > 1]
    name = wanted or (tables[0] if len(tables) == 1 else None)
    if name is None or name not in shapes:
        lack = f"It has no numeric array {name!r}" if name else "It must have one matrix"
        raise ValueError(f"{lack}. Choose with --variable among its numeric arrays: {listing}.")
    return name


def _shape(array: NDArray) -> tuple[int, ...]:
    return (*array.shape, len(array.dtype.names)) if array.dtype.names else array.shape


def _check_shape(array: NDArray, is_flipped: bool) -> None:
    if len(shape := _shape(array)) not in (1, 2):
        raise ValueError(
            f"Its array has shape {shape}, and must be samples × channels. Save each trial as a "
            "file of its own."
        )
    ReadOptions(transpose=is_flipped).check_size(shape[0], math.prod(shape[1:]))


def _recording(path: Path, array: NDArray, is_flipped: bool) -> Recording:
    fields = array.dtype.names
    if array.dtype.kind not in "biuf" and not fields:
        raise ValueError(f"Its array holds {array.dtype}, and must hold real numbers.")
    if fields and is_flipped:
        raise ValueError("Its named fields are its channels. Leave out --transpose.")
    # pandas takes only this machine's byte order.
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    table = pd.DataFrame(np.atleast_2d(native).T if is_flipped else native, copy=False)
    table.columns = column_names(fields or [""] * table.shape[1])
    table.index += 1
    return Recording(path, table, "sample" if is_flipped else "row", fields is not None)
