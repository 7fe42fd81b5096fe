"""What the estimators that take an auxiliary variable do alike."""

from typing import Any

from numpy.typing import NDArray
from sklearn.utils import Tags
from torch import Tensor

from ratiolearn.contrastive.pairs import Pairs, aligned_pairs
from ratiolearn.estimators.base import ContrastiveEstimator
from ratiolearn.estimators.inputs import joined, numeric_columns, per_recording, whitened_table
from ratiolearn.estimators.whitening import Whitening, gamma_whitening


class PairedEstimator(ContrastiveEstimator):
    """Pairs each sample with its row of u, which comes as ``y`` and has its own whitening."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    def _pairs(self, table: Tensor, X: Any, recordings: list[NDArray], y: Any, fit: bool) -> Pairs:
        parts = per_recording(y, X, recordings, "the auxiliary variable")
        u = joined([numeric_columns(part) for part in parts])
        if fit:
            if (u == u[0]).all():
                raise ValueError("The auxiliary variable is constant, so it says nothing of X.")
            self.context_whitening_ = self._context_whitening(u)
            self.context_names_ = _column_names(y)
        self._check_context_columns(u, y)
        return aligned_pairs(table, whitened_table(u, self.context_whitening_))

    def _context_whitening(self, u: NDArray) -> Whitening:
        return gamma_whitening(u)

    def _check_context_columns(self, u: NDArray, given: Any) -> None:
        names = _column_names(given)
        if names and self.context_names_ and names != self.context_names_:
            raise ValueError(
                f"The auxiliary variable has the columns {names}, but had {self.context_names_} "
                "in fit."
            )
        if u.shape[1] != len(self.context_whitening_.mean):
            raise ValueError(
                f"The auxiliary variable has {u.shape[1]} columns, but had "
                f"{len(self.context_whitening_.mean)} in fit."
            )


def _column_names(u: Any) -> list[str]:
    return [str(name) for name in getattr(u, "columns", ())]
