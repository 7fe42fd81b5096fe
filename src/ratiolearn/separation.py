"""Fitting a recording with no more layers than it gives evidence for."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from ratiolearn.estimators.base import ContrastiveEstimator
from ratiolearn.estimators.diagnostics import SATURATED_ACCURACY, standard_error

# A nonlinear fit must remove this share of the linear fit's mistakes, and surely so.
SMALLEST_GAIN, N_STANDARD_ERRORS = 0.05, 3.0


@dataclass(frozen=True)
class Fit:
    """A fitted estimator, and the warnings that fitting gave."""

    estimator: Any
    warnings: list[str]

    @property
    def score(self) -> float:
        return self.estimator.held_out_score_

    @property
    def score_error(self) -> float:
        return standard_error(self.estimator.held_out_ranks_)


@dataclass(frozen=True)
class Separation:
    """``chosen`` is one of the other two. ``nonlinear`` is None if it was not tried."""

    chosen: Fit
    linear: Fit
    nonlinear: Fit | None

    @property
    def nonlinearity_helps(self) -> bool:
        return self.nonlinear is not None and _is_better(self.nonlinear, self.linear)


def separate(estimator: ContrastiveEstimator, X: Any, y: Any, *, choose_depth: bool) -> Separation:
    """Fit ``estimator``, and a linear twin to compare it with on the same held-out pairs.

    With ``choose_depth`` the linear fit stands unless the other is clearly better. If the linear
    fit already ranks nearly every pair rightly, nothing could be, and the other is not run.
    """
    is_reference_only = estimator.n_layers > 1 and not choose_depth
    twin = clone(estimator).set_params(n_layers=1)
    linear = _fit(twin.set_params(n_init=1) if is_reference_only else twin, X, y)
    if estimator.n_layers == 1 or (choose_depth and linear.score > SATURATED_ACCURACY):
        return Separation(linear, linear, None)
    nonlinear = _fit(clone(estimator), X, y)
    is_kept = not choose_depth or _is_better(nonlinear, linear)
    return Separation(nonlinear if is_kept else linear, linear, nonlinear)


def _fit(estimator: ContrastiveEstimator, X: Any, y: Any) -> Fit:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        estimator.fit(X, y)
    return Fit(estimator, [str(w.message) for w in caught if issubclass(w.category, UserWarning)])


def _is_better(fit: Fit, other: Fit) -> bool:
    lead = fit.estimator.held_out_ranks_ - other.estimator.held_out_ranks_
    needed = max(
        SMALLEST_GAIN * min(1 - other.score, abs(fit.score - 0.5)),
        N_STANDARD_ERRORS * standard_error(lead),
    )
    return bool(np.mean(lead) > needed)
