"""What the estimators that take an auxiliary variable do alike."""

from typing import Any

from numpy.typing import NDArray
from sklearn.utils import Tags
from torch import Tensor

from ratiolearn.estimators.contrastive import ContrastiveEstimator
from ratiolearn.ratios.pairs import Pairs, aligned_pairs
from ratiolearn.unmixing.preparation.categories import (
    Categories,
    coded,
    context_whitening,
    find_categories,
    with_indicators,
)
from ratiolearn.unmixing.preparation.samples import (
    Samples,
    is_several,
    numeric_columns,
    recordings_in,
)
from ratiolearn.unmixing.preparation.tables import whitened_table
from ratiolearn.unmixing.preparation.whitening import Whitening


class PairedEstimator(ContrastiveEstimator):
    """Pairs each sample with its row of u, which comes as ``y`` and has its own whitening."""

    _reads_y = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    def _samples(self, X: Any, y: Any, fit: bool) -> Samples:
        if y is None:
            return super()._samples(X, None, fit)
        parts = y if is_several(X) else [y]
        if fit:
            self.context_names_ = _column_names(y)
            self.context_categories_: Categories = find_categories(parts)
        self._check_context_names(y)
        parts = [coded(part, self.context_categories_) for part in parts]
        return super()._samples(X, parts if is_several(X) else parts[0], fit)

    def _pairs(self, table: Tensor, samples: Samples, fit: bool) -> Pairs:
        if samples.y is None:
            raise ValueError(
                "This estimator requires y to be passed, but the target y is None: the auxiliary "
                "variable."
            )
        u = with_indicators(numeric_columns(samples.y), self.context_categories_)
        if fit:
            if (u == u[0]).all():
                raise ValueError("The auxiliary variable is constant, so it says nothing of X.")
            self.context_whitening_ = self._context_whitening(u)
        self._check_context_width(u)
        return aligned_pairs(table, whitened_table(u, self.context_whitening_))

    def _context_whitening(self, u: NDArray) -> Whitening:
        return context_whitening(u, self.context_categories_)

    def _check_context_names(self, given: Any) -> None:
        names = _column_names(given)
        if names and self.context_names_ and names != self.context_names_:
            raise ValueError(
                f"The auxiliary variable has the columns {names}, but had {self.context_names_} "
                "in fit."
            )

    def _check_context_width(self, u: NDArray) -> None:
        if u.shape[1] != len(self.context_whitening_.mean):
            raise ValueError(
                f"The auxiliary variable has {u.shape[1]} columns, but had "
                f"{len(self.context_whitening_.mean)} in fit."
            )


def _column_names(u: Any) -> list[str]:
    return [str(name) for name in getattr(recordings_in(u)[0], "columns", ())]
