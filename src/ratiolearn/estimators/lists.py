"""A transformer that gives a list of outputs for a list of recordings.

scikit-learn's ``set_output`` wraps each `transform` that a subclass of its mixin defines, and makes
one table of whatever that returns. So the list is taken apart above the wrapper, in a plain class.
"""

from typing import Any

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ratiolearn.estimators.inputs import is_several
from ratiolearn.estimators.whitening import Array


class _OneRecording(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    def _components(self, X: Any) -> Array:
        raise NotImplementedError

    def transform(self, X: Any) -> Any:
        return self._components(X)


class _EachRecording:
    def transform(self: Any, X: Any) -> Any:
        """The (n_samples, n_components) components, or a list of them for a list of recordings."""
        if is_several(X):
            return [_OneRecording.transform(self, recording) for recording in X]
        return _OneRecording.transform(self, X)

    def fit_transform(self: Any, X: Any, y: Any = None) -> Any:
        """`fit`, then `transform` of the same data."""
        return self.fit(X, y).transform(X)


class TakesLists(_EachRecording, _OneRecording):
    """A subclass defines ``_components``, for one recording."""
