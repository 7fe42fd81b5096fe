"""A recording less some of its components."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from ratiolearn.estimators.base import Estimator
from ratiolearn.recordings.cleaning.choice import components_to_remove
from ratiolearn.unmixing.maps.linear import LinearUnmixing
from ratiolearn.unmixing.preparation.mne_objects import (
    as_tables,
    is_mne,
    positions_of,
    with_channels,
)
from ratiolearn.unmixing.preparation.samples import Samples, is_several, read_values, recordings_in
from ratiolearn.unmixing.preparation.whitening import Array

MAX_INVERSE_ERROR = 0.3


@dataclass(frozen=True)
class Removal:
    """For each recording: the ``change`` to subtract from it, and all its ``components``.

    In a gap the change is zero and the components are NaN. ``inverse_error`` is zero if the model
    is linear.
    """

    changes: list[Array]
    components: list[Array]
    inverse_error: float


def clean(
    model: Any,
    X: Any,
    exclude: Any = None,
    *,
    keep: Any = None,
    max_inverse_error: float = MAX_INVERSE_ERROR,
) -> Any:
    """A copy of a recording without some of its components, in the same form and units.

    Only what those components add to the channels is subtracted. All else stays as it was,
    including whatever a model with fewer components than channels does not describe. A row with NaN
    in one of the model's channels is left unchanged.

    Parameters
    ----------
    model : estimator
        A fitted ICA estimator, or one from `load`.
    X : array, DataFrame, MNE Raw or Epochs, or a list of these
        In a DataFrame or an MNE object, the model's channels are found by name, and the other
        columns or channels come through unchanged.
    exclude : int, str or a list of them
        The components to remove. An integer counts from 0, like the columns of ``transform`` and
        like MNE. A name counts from 1, like the report and the command: ``"component 1"`` is ``0``.
        With a model from ``ratiolearn separate``, a kind of artefact such as ``"blinks"`` stands
        for the components that it marked so. A boolean mask like ``~model.reliable_`` also works.
    keep : int, str or a list of them
        In place of ``exclude``: remove all the components but these.
    max_inverse_error : float
        The way back from a nonlinear model's components to the channels may be approximate. If its
        error is a larger share of the channels' standard deviation than this, that is a ValueError.

    References
    ----------
    :doc:`/book/your-own-data` shows the whole job, and :doc:`/book/reference/cleaning` the method.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiolearn import LinearICA, clean
    >>> wave, hum = np.sin(np.arange(2000) * [[0.05], [1.26]])
    >>> X = np.c_[wave + 0.5 * hum, wave - 0.3 * hum]
    >>> ica = LinearICA().fit(X)
    >>> cleaned = clean(ica, X, exclude="component 2")
    >>> np.allclose(cleaned, np.c_[wave, wave], atol=0.01)
    True
    >>> np.array_equal(cleaned, clean(ica, X, exclude=1))
    True
    """
    check_can_clean(model)
    removed = components_to_remove(model, exclude, keep)
    names = getattr(model, "feature_names_in_", None)
    is_list = isinstance(X, list | tuple) if is_mne(X) else is_several(X)
    given = list(X) if is_list else [X]
    if not is_mne(X):
        tables = [_model_columns(each, names) for each in given]
        values = _values(model, tables)
        changes = remove(model, values, removed, max_inverse_error).changes
        parts = zip(given, tables, values, changes, strict=True)
        cleaned = [_like(whole, table, old - change) for whole, table, old, change in parts]
        return cleaned if is_list else cleaned[0]

    tables = [recordings_in(as_tables(each, names)) for each in given]
    flat = [table if names is not None else table.to_numpy() for part in tables for table in part]
    rest = iter(remove(model, _values(model, flat), removed, max_inverse_error).changes)
    cleaned = [
        with_channels(
            each,
            positions_of(part[0].columns, each.ch_names, "The recording"),
            np.concatenate([table.to_numpy() - next(rest) for table in part]),
        )
        for each, part in zip(given, tables, strict=True)
    ]
    return cleaned if is_list else cleaned[0]


def check_can_clean(model: Any) -> None:
    if not (isinstance(model, Estimator) and model.method):
        raise ValueError(
            f"Cleaning takes one of ratiolearn's ICA estimators, and not a {type(model).__name__}."
        )
    check_is_fitted(model)


def remove(
    model: Any, recordings: Sequence[NDArray], removed: Sequence[int], max_inverse_error: float
) -> Removal:
    """``recordings`` hold the model's channels in its order, and ``removed`` counts from 0."""
    if not isinstance(max_inverse_error, Real) or not max_inverse_error > 0:
        raise ValueError(f"max_inverse_error must be positive, not {max_inverse_error!r}.")
    # A linear unmixing holds at every frequency, so it is applied to the recording as it is, as MNE
    # does. A nonlinear one holds only for data like that which it was fitted to.
    if model.highpass_ and not model.is_linear:
        recordings = [model.highpass_(each) for each in recordings]
    values = np.concatenate(recordings, dtype=np.float64)
    kept = np.isfinite(values).all(axis=1)
    if not kept.any():
        raise ValueError("Every row has a NaN or infinity. Is a whole column missing?")
    samples = Samples(values[kept], None, [len(each) for each in recordings], kept)
    changes, edges = np.zeros_like(values), np.cumsum(samples.lengths[:-1], dtype=int)
    if not len(removed):
        return Removal(np.split(changes, edges), [], 0.0)

    unmixing, error = model.round_trip(samples)
    if not error <= max_inverse_error:
        raise ValueError(
            "The model cannot be undone well enough to clean this recording: the way back from its "
            f"components misses the channels by {error:.0%} of their standard deviation, and "
            f"max_inverse_error={max_inverse_error:g} allows {max_inverse_error:.0%}. Fit a model "
            "with more components, or a linear one."
        )
    components = unmixing(samples.values)
    if isinstance(unmixing, LinearUnmixing):
        changes[kept] = components[:, removed] @ unmixing.mixing[:, removed].T
    else:
        others = components.copy()
        others[:, removed] = 0
        changes[kept] = unmixing.inverse(components) - unmixing.inverse(others)
    return Removal(np.split(changes, edges), samples.spread(components), error)


def _model_columns(recording: Any, names: Sequence[str] | None) -> Any:
    if names is None or not isinstance(recording, pd.DataFrame):
        return recording
    columns = [str(name) for name in recording.columns]
    if repeated := [name for name in names if columns.count(name) > 1]:
        raise ValueError(f"X has several columns called {repeated[0]!r}.")
    return recording.iloc[:, positions_of(names, columns, "X")]


def _values(model: Any, tables: Sequence[Any]) -> list[Array]:
    """Checked against the model, as `transform` would check them."""
    names = getattr(model, "feature_names_in_", None)
    values = []
    for table in tables:
        if names is not None and isinstance(table, pd.DataFrame):
            table = table.set_axis(names, axis=1)
        values.append(read_values(model, table, reset=False))
    return values


def _like(whole: Any, table: Any, values: Array) -> Any:
    if not isinstance(whole, pd.DataFrame):
        return values
    cleaned = whole.copy()
    cleaned[table.columns] = values
    return cleaned
