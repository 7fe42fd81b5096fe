"""Fitting a recording with no more layers than it gives evidence for."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from ratiolearn.unmixing.assessment.chance import SATURATED_ACCURACY, standard_error
from ratiolearn.unmixing.assessment.findings import Finding, FindingWarning

# A nonlinear fit must remove this share of the linear fit's mistakes, and surely so.
SMALLEST_GAIN, N_STANDARD_ERRORS = 0.05, 3.0


@dataclass(frozen=True)
class Separation:
    """Fitted estimators: ``chosen`` is one of the other two, of which one may not have been tried.

    ``verdict`` says how the two compare. An `AutoICA` comes alone, with a verdict of its own.
    """

    chosen: Any
    linear: Any | None
    nonlinear: Any | None
    verdict: Finding | None

    @property
    def findings(self) -> list[Finding]:
        """The comparison means nothing for a fit that is no better than chance."""
        is_void = any(finding.kind == "at_chance" for finding in self.chosen.findings_)
        return self.chosen.findings_ + ([] if is_void or self.verdict is None else [self.verdict])


def searched(auto: Any, X: Any) -> Separation:
    return Separation(_fit(auto, X, None), None, None, None)


def separate(estimator: Any, X: Any, y: Any, *, choose_depth: bool) -> Separation:
    """Fit ``estimator`` and, if it is deep, a linear twin to compare on the same held-out pairs.

    With ``choose_depth`` the linear fit stands unless the other is clearly better. If the linear
    fit already ranks nearly every pair rightly, the score cannot choose, and the other is not run.
    """
    if estimator.n_layers == 1:
        linear = _fit(clone(estimator), X, y)
        return Separation(linear, linear, None, Finding("linear_as_asked"))
    twin = clone(estimator).set_params(n_layers=1)
    linear = _fit(twin if choose_depth else twin.set_params(n_init=1), X, y)
    scores = {"linear": linear.held_out_score_}
    if choose_depth and linear.held_out_score_ > SATURATED_ACCURACY:
        return Separation(linear, linear, None, Finding("linear_saturates", scores))
    nonlinear = _fit(clone(estimator), X, y)
    scores["nonlinear"] = nonlinear.held_out_score_
    if _is_better(nonlinear, linear):
        return Separation(nonlinear, linear, nonlinear, Finding("nonlinear_wins", scores))
    if choose_depth:
        return Separation(linear, linear, nonlinear, Finding("linear_kept", scores))
    return Separation(nonlinear, linear, nonlinear, Finding("linear_would_do", scores))


def _fit(estimator: Any, X: Any, y: Any) -> Any:
    """Without the warnings, which the caller has as findings."""
    with warnings.catch_warnings(action="ignore", category=FindingWarning):
        return estimator.fit(X, y)


def _is_better(fit: Any, other: Any) -> bool:
    lead = fit.held_out_ranks_ - other.held_out_ranks_
    needed = max(
        SMALLEST_GAIN * min(1 - other.held_out_score_, abs(fit.held_out_score_ - 0.5)),
        N_STANDARD_ERRORS * standard_error(lead),
    )
    return bool(np.mean(lead) > needed)
