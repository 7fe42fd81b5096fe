"""NumPy and MATLAB files, and WAV."""

import math
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import io

from ratiolearn.files.recording import ReadOptions, Recording, column_names
from ratiolearn.limits import check_size

Shape = tuple[int, ...]


def read_npy(path: Path, options: ReadOptions) -> Recording:
    with path.open("rb") as file:
        _check_shape(_header(file)[0], options)
    return _recording(path, np.load(path))


def read_npz(path: Path, options: ReadOptions) -> Recording:
    with zipfile.ZipFile(path) as archive:
        shapes = {}
        for member in archive.namelist():
            with archive.open(member) as file:
                shape, dtype = _header(file)
                if dtype.kind not in "OSU":
                    shapes[member.removesuffix(".npy")] = shape
    with np.load(path) as arrays:
        return _recording(path, arrays[_choose(shapes, options)])


def read_mat(path: Path, options: ReadOptions) -> Recording:
    with path.open("rb") as file:
        if io.matlab.matfile_version(file)[0] == 2:
            raise ValueError("It is a MATLAB 7.3 file. Save it again with save(..., '-v7').")
        for _, shape, _ in io.whosmat(file):
            check_size(math.prod(shape), 1, "It")
        arrays = dict(_numeric_arrays(io.loadmat(file, simplify_cells=True)))
    name = _choose({name: array.shape for name, array in arrays.items()}, options)
    return _recording(path, arrays[name])


def _numeric_arrays(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _numeric_arrays(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            yield prefix + name, value


def read_wav(path: Path, options: ReadOptions) -> Recording:
    import soundfile

    with path.open("rb") as file, soundfile.SoundFile(file) as sound:
        # libsndfile reads what there is of a file that was cut, and notes the fact in its log.
        if re.search(r"^data : \d+ \(should be", sound.extra_info, re.MULTILINE):
            warnings.warn(f"{path} is shorter than its header says.", stacklevel=2)
        check_size(sound.frames, sound.channels, "It")
        recording = _recording(path, sound.read(always_2d=True))
        recording.sample_rate, recording.row_word = sound.samplerate, "sample"
    recording.roles = dict.fromkeys(recording.table, "channel")
    return recording


def _header(file: IO[bytes]) -> tuple[Shape, np.dtype]:
    """The shape of an NPY file's array, with its fields as columns, and its type."""
    npy = np.lib.format
    is_old = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0)(file)
    return (*shape, len(dtype.names)) if dtype.names else shape, dtype


def _choose(shapes: dict[str, Shape], options: ReadOptions) -> str:
    listing = ", ".join(f"{name} {shape}" for name, shape in shapes.items()) or "none"
    tables = [name for name, shape in shapes.items() if sum(size > 1 for size in shape) > 1]
    name = options.variable or (tables[0] if len(tables) == 1 else None)
    if name not in shapes:
        wanted = f"It has no numeric array {name!r}" if name else "It must have one matrix"
        raise ValueError(f"{wanted}. Choose with --variable among its numeric arrays: {listing}.")
    assert name is not None
    _check_shape(shapes[name], options)
    return name


def _check_shape(shape: Shape, options: ReadOptions) -> None:
    if len(shape) not in (1, 2):
        raise ValueError(
            f"Its array has shape {shape}, and must be samples × channels. Save each trial as a "
            "file of its own."
        )
    options.check_size(shape[0], math.prod(shape[1:]))


def _recording(path: Path, array: NDArray) -> Recording:
    if array.dtype.kind not in "biuf" and not array.dtype.names:
        raise ValueError(f"Its array holds {array.dtype}, and must hold real numbers.")
    # pandas takes only this machine's byte order.
    table = pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False), copy=False)
    table.columns = column_names(array.dtype.names or [""] * table.shape[1])
    table.index += 1
    return Recording(path, table, has_names=array.dtype.names is not None)
