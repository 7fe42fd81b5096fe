"""Checking what the user hands in, and turning it into the tables that training reads."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data
from torch import Tensor

from ratiolearn.estimators.whitening import Whitening

CHUNK_ROWS = 4096
FLOATS = [np.float64, np.float32]


def is_several(X: Any) -> bool:
    """Whether X is a list of recordings, and not one recording written as a list of rows."""
    return isinstance(X, list | tuple) and len(X) > 0 and np.ndim(X[0]) == 2


def check_recordings(estimator: BaseEstimator, X: Any, *, reset: bool) -> list[NDArray]:
    """X as a list of finite (n_samples, n_channels) arrays with the same channels."""
    if not is_several(X):
        return [validate_data(estimator, X, reset=reset, dtype=FLOATS)]
    recordings = []
    for k, recording in enumerate(X):
        try:
            recordings.append(
                validate_data(estimator, recording, reset=reset and k == 0, dtype=FLOATS)
            )
        except ValueError as error:
            raise ValueError(f"Recording {k}: {error}") from error
    return recordings


def per_recording(y: Any, X: Any, recordings: Sequence[NDArray], name: str) -> list[NDArray]:
    """What goes with each sample of X, as one array for each of its recordings."""
    if y is None:
        raise ValueError(
            f"This estimator requires y to be passed, but the target y is None: {name}."
        )
    parts = [np.asarray(part) for part in (y if is_several(X) else [y])]
    lengths = [len(part) if part.ndim else 0 for part in parts]
    expected = [len(recording) for recording in recordings]
    if lengths != expected:
        raise ValueError(
            f"{name.capitalize()} must have a row for each sample, in one array for each "
            f"recording: expected lengths {expected[:10]}, got {lengths[:10]}."
        )
    return parts


def numeric_columns(part: NDArray) -> NDArray:
    """(n,) or (n, k) numbers of any type as finite (n, k) floats."""
    columns = part[:, None] if part.ndim == 1 else part
    return check_array(columns, dtype=np.float64, input_name="y")


def check_count(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be an integer of at least 1, not {value!r}.")
    return int(value)


def joined(parts: Sequence[NDArray]) -> NDArray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def chunks(n_rows: int) -> Iterator[slice]:
    return (slice(start, start + CHUNK_ROWS) for start in range(0, n_rows, CHUNK_ROWS))


def whitened_table(values: NDArray, whitening: Whitening) -> Tensor:
    table = np.empty((len(values), whitening(values[:1]).shape[1]), np.float32)
    for rows in chunks(len(values)):
        table[rows] = whitening(values[rows])
    return torch.from_numpy(table)
