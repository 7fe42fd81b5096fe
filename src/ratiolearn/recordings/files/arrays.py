"""Files that hold typed arrays: NumPy, MATLAB, Parquet, Feather and WAV."""

import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ratiolearn.recordings.files.recording import ReadOptions, Recording, column_names
from ratiolearn.recordings.files.units import RATE_WORDS
from ratiolearn.support.limits import check_size
from ratiolearn.unmixing.preparation.columns import is_named_time

Shape = tuple[int, ...]
Headers = dict[str, tuple[Shape, np.dtype]]
NAMES_WORD = re.compile(r"label|name|chan|column|electrode", re.IGNORECASE)


def read_npy(path: Path, options: ReadOptions) -> Recording:
    with path.open("rb") as file:
        _check_shape(_header(file)[0], options.transpose)
    return _recording(path, np.load(path), options.transpose)


def read_npz(path: Path, options: ReadOptions) -> Recording:
    with zipfile.ZipFile(path) as archive:
        headers = {}
        for member in archive.namelist():
            with archive.open(member) as file:
                headers[member.removesuffix(".npy")] = _header(file)
    with np.load(path) as arrays:
        matrix = _choose(headers, options.variable)
        return _from_variables(path, matrix, headers, arrays.__getitem__, options)


def read_mat(path: Path, options: ReadOptions) -> Recording:
    import pymatreader

    for _, shape, _ in pymatreader.whosmat(path):
        check_size(math.prod(shape), 1, "It")
    parts = dict(_flattened(pymatreader.read_mat(path)))
    arrays = {name: _joined(each) for name, each in parts.items()}
    headers = {name: (array.shape, array.dtype) for name, array in arrays.items()}
    matrix = _choose(headers, options.variable)
    recording = _from_variables(path, matrix, headers, arrays.__getitem__, options)
    recording.break_before(1 + np.cumsum([max(trial.shape) for trial in parts[matrix][:-1]]))
    return recording


def read_arrow(path: Path, options: ReadOptions) -> Recording:
    """Parquet, as one file or a folder of them, or Feather."""
    from pyarrow import dataset

    stored = dataset.dataset(path, format="feather" if path.suffix.lower() == ".feather" else None)
    options.check_size(stored.count_rows(), len(stored.schema))
    table = stored.to_table().to_pandas()
    table = table.reset_index(drop=isinstance(table.index, pd.RangeIndex), allow_duplicates=True)
    table.columns = column_names(table.columns)
    for name, column in table.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            table[name] = column.astype(object).infer_objects()
        elif column.dtype.kind in "biuf" and not isinstance(column.dtype, np.dtype):
            table[name] = column.astype(float)  # the types that hold pd.NA
    table.index += 1
    return Recording(path, table)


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


def _joined(trials: list[NDArray]) -> NDArray:
    return np.concatenate(trials, int(np.argmax(trials[0].shape))) if trials[1:] else trials[0]


def _from_variables(
    path: Path, matrix: str, headers: Headers, load: Callable[[str], NDArray], options: ReadOptions
) -> Recording:
    """The matrix, with the names, the rate and the times that are saved beside it."""
    numeric = _numeric(headers)
    shape = numeric[matrix]
    # Those in the matrix's own struct come first. Those in another describe something else.
    folder = matrix[: matrix.rfind(".") + 1]
    beside = [key for key in headers if key.startswith(folder) and (folder or "." not in key)]
    beside += [key for key in headers if folder and "." not in key]
    lists = [
        key
        for key in beside
        if headers[key][1].kind in "SU"
        and NAMES_WORD.search(key.rpartition(".")[2])
        and headers[key][0] in (shape[:1], shape[1:])
    ]
    names = load(lists[0]).astype(str) if lists else None
    # Names for the long side are those of the samples.
    names = names if names is not None and len(shape) == 2 and len(names) == min(shape) else None
    is_flipped = options.transpose or (names is not None and len(names) != shape[1])
    _check_shape(shape, is_flipped)
    recording = _recording(path, load(matrix), is_flipped)
    table = recording.table
    if names is not None and len(names) == table.shape[1]:
        table.columns, recording.has_names = column_names(names), True
    for key in (key for key in beside if key in numeric and key != matrix):
        word, size = key.rpartition(".")[2], math.prod(numeric[key])
        if size == 1 and re.fullmatch(RATE_WORDS, word, re.IGNORECASE):
            rate = float(load(key).real.item())
            recording.sample_rate = recording.sample_rate or (rate if 0 < rate < math.inf else None)
        elif size == len(table) and is_named_time(word) and word not in table:
            times = load(key).ravel().astype(float)
            if (np.diff(times) > 0).mean() > 0.9:
                table[word] = times
    return recording


def _header(file: IO[bytes]) -> tuple[Shape, np.dtype]:
    """The shape of an NPY file's array, with its fields as columns, and its type."""
    npy = np.lib.format
    is_old = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0)(file)
    return (*shape, len(dtype.names)) if dtype.names else shape, dtype


def _numeric(headers: Headers) -> dict[str, Shape]:
    return {name: shape for name, (shape, dtype) in headers.items() if dtype.kind not in "OSU"}


def _choose(headers: Headers, wanted: str | None) -> str:
    shapes = _numeric(headers)
    listing = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape) or "none"
    tables = [name for name, shape in shapes.items() if sum(size > 1 for size in shape) > 1]
    name = wanted or (tables[0] if len(tables) == 1 else None)
    if name is None or name not in shapes:
        lack = f"It has no numeric array {name!r}" if name else "It must have one matrix"
        raise ValueError(f"{lack}. Choose with --variable among its numeric arrays: {listing}.")
    return name


def _check_shape(shape: Shape, is_flipped: bool) -> None:
    if len(shape) not in (1, 2):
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
