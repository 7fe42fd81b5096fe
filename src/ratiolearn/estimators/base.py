"""What every estimator has: a model file, and a list of outputs for a list of recordings.

scikit-learn's ``set_output`` wraps each `transform` that a subclass of its mixin defines, and makes
one table of whatever that returns. So the list is taken apart above the wrapper, in a plain class.
"""

import copy
import os
from pathlib import Path
from typing import Any, Self

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ratiolearn.estimators.model_files.estimators import save_estimator
from ratiolearn.unmixing.preparation.mne_objects import as_tables
from ratiolearn.unmixing.preparation.samples import is_several
from ratiolearn.unmixing.preparation.whitening import Array


class _OneRecording(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    def _components(self, X: Any) -> Array:
        raise NotImplementedError

    def transform(self, X: Any) -> Any:
        return self._components(X)


class _EachRecording:
    def _recordings(self, X: Any) -> Any:
        """X as a table or a list of tables, also if it is MNE's Raw or Epochs."""
        check_is_fitted(self)
        return as_tables(X, getattr(self, "feature_names_in_", None))

    def transform(self: Any, X: Any) -> Any:
        """Turn (n_samples, n_channels) data into its (n_samples, n_components) components.

        A list of recordings gives a list of arrays.
        """
        X = self._recordings(X)
        if is_several(X):
            return [_OneRecording.transform(self, recording) for recording in X]
        return _OneRecording.transform(self, X)

    def fit_transform(self: Any, X: Any, y: Any = None) -> Any:
        """`fit`, then `transform` of the same data."""
        return self.fit(X, y).transform(X)


class Estimator(_EachRecording, _OneRecording):
    """A subclass defines `fit`, and ``_components`` for one recording."""

    gaps: bool
    n_components_: int

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted estimator to one file, for `ratiolearn.load`. It replaces ``path``."""
        check_is_fitted(self)
        save_estimator(self, Path(path))

    def _copy_to_fit(self) -> Self:
        """Without what `ratiolearn separate` noted, which would not hold for a new fit."""
        fresh = copy.copy(self)
        for name in ("artefacts_", "highpass_"):
            fresh.__dict__.pop(name, None)
        return fresh

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.gaps
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.n_components_
