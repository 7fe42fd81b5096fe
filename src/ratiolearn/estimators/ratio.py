"""The ratio of the densities of two samples."""

import copy
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from scipy.special import logsumexp
from scipy.stats import binom
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ratiolearn.estimators.model_files.estimators import save_estimator
from ratiolearn.measuring import blend, difference
from ratiolearn.measuring.coding import Coding, encode, fit_coding
from ratiolearn.measuring.densities import Densities
from ratiolearn.measuring.evidence import FEWEST_EXPECTED, column_p_values, combined, radius_p_value
from ratiolearn.measuring.folds import N_FOLDS, Folds, two_sample_folds
from ratiolearn.measuring.network import fit_networks
from ratiolearn.measuring.samples import aligned, two_samples
from ratiolearn.measuring.table import Table, generator
from ratiolearn.ratios.objectives import Objective, ObjectiveName
from ratiolearn.ratios.training.devices import resolve_device
from ratiolearn.support.arrays import Array, Mask
from ratiolearn.support.progress import progress_bar
from ratiolearn.support.threads import blas_threads_for
from ratiolearn.unmixing.assessment.findings import Finding, warn_of
from ratiolearn.unmixing.preparation.categories import label_text

# Enough that one wrong row can neither bend the network nor veto a candidate.
GAMMA = 0.2
SIGNIFICANT = 0.05
MOST_BEYOND_REACH, FEWEST_EFFECTIVE = 0.05, 0.02
LARGEST_EXPONENT = 700.0


class DensityRatio(BaseEstimator):
    """The ratio p(x) / q(x) of the laws behind two samples, and how those samples differ.

    Five candidates are fitted on each of four folds: a pair of densities, a linear and a curved
    logistic regression, boosted trees, and a network trained by the γ-cross entropy. The rows that
    were held out decide their weights in a blend, and give the divergence and the p-value.

    Parameters
    ----------
    objective : {"auto", "gamma", "logistic", "dv", "nwj", "infonce"}
        Name one to have the network alone, trained by that objective.
    gamma : float, optional
        Give one to have the network alone, trained by the γ-cross entropy with this γ. It is 1 if
        only ``objective="gamma"`` is given.
    device, random_state, progress
        As for `TemporalICA`. Only the network uses the device.

    Attributes
    ----------
    divergence_ : Divergence
        KL(p ‖ q) in nats, as its ``estimate`` and ``stderr``.
    p_value_ : float
        Of the hypothesis that both samples come from one law. If it is above 0.05, the blend
        is shrunk towards a ratio of 1.
    effective_sample_size_ : float
        How many rows of equal weight the weighted denominator is worth.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's share of the difference. All are zero if ``p_value_`` is above 0.05.
    candidates_ : DataFrame
        Each candidate's ``name``, its held-out ``loss``, and its ``weight`` in the blend.
    findings_ : list of Finding
        Whether the samples differ, and any reason to doubt the ratio.

    References
    ----------
    Sugiyama, Suzuki and Kanamori (2012) survey the field. :doc:`/book/reference/density-ratio`
    gives the method and its limits.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiolearn import DensityRatio
    >>> p, q = np.random.default_rng(0).normal(size=(2, 1000, 2))
    >>> p[:, 1] += 1
    >>> ratio = DensityRatio(random_state=0).fit(p, q)
    >>> round(ratio.divergence_.estimate, 1), int(ratio.feature_importances_.argmax())
    (0.5, 1)
    >>> round(float(np.average(q[:, 1], weights=ratio.weights(q))))
    1
    """

    def __init__(
        self,
        *,
        objective: ObjectiveName | Literal["auto"] = "auto",
        gamma: float | None = None,
        device: str = "auto",
        random_state: Any = None,
        progress: bool | None = None,
    ) -> None:
        self.objective = objective
        self.gamma = gamma
        self.device = device
        self.random_state = random_state
        self.progress = progress

    def fit(self, numerator: Any, denominator: Any) -> Self:
        """Fit to two tables with the same columns, of any two lengths from 20 rows up.

        A column may hold numbers in any units, dates, text or categories, with missing values.
        """
        fitted = copy.copy(self)
        fitted.__dict__.pop("feature_names_in_", None)
        fitted._fit(*two_samples(numerator, denominator))
        self.__dict__ = fitted.__dict__
        warn_of(self.findings_)
        return self

    def log_ratio(self, X: Any) -> Array:
        """log p(x) / q(x) for each row. The columns of a DataFrame are matched by name.

        It warns if more labels or missing values are new to the fit than chance can explain.
        """
        check_is_fitted(self)
        frame = aligned(X, self.columns_, [each.labels is not None for each in self.codings_])
        warn_of(_unknown_values(frame, self.codings_))
        return self.blend_(encode(frame, self.codings_))

    def weights(self, X: Any) -> Array:
        """The ratio, scaled to a mean of 1 over the denominator's rows.

        With these weights, a mean over rows of the denominator stands for one over the numerator.
        """
        return np.exp(np.minimum(self.log_ratio(X) - self.log_mean_ratio_, LARGEST_EXPONENT))

    def score(self, numerator: Any, denominator: Any) -> float:
        """Minus the logistic loss on two fresh samples. A ratio of 1 everywhere gets −2 log 2."""
        p, q = self.log_ratio(numerator), self.log_ratio(denominator)
        return -float(np.logaddexp(0, -p).mean() + np.logaddexp(0, q).mean())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted estimator to one file, for `ratiolearn.load`. It replaces ``path``."""
        check_is_fitted(self)
        save_estimator(self, Path(path))

    def _fit(self, p: pd.DataFrame, q: pd.DataFrame) -> None:
        objective = self._objective()
        resolve_device(self.device)
        rng = generator(self.random_state)
        self.columns_, self.n_features_in_ = list(p.columns), p.shape[1]
        if all(isinstance(name, str) for name in p):
            self.feature_names_in_ = np.array(self.columns_, object)
        self.codings_ = [fit_coding(p[name], q[name]) for name in p]
        pooled = pd.concat([p, q], ignore_index=True)
        table, is_numerator = encode(pooled, self.codings_), np.arange(len(pooled)) < len(p)
        folds = two_sample_folds(table, len(p), rng)
        with blas_threads_for(p.shape[1]):
            members = self._candidates(table, is_numerator, folds, objective, rng)
            logits = np.array([[blend.in_pieces(m, table) for m in ms] for ms in members.values()])
            held = np.array([folds.held_out(each) for each in logits])
            gamma = GAMMA if self._is_automatic else objective.effective_gamma
            self.blend_ = blend.Blend(
                list(members.values()), *blend.weigh(held, is_numerator, gamma)
            )
            losses = [blend.held_out_loss(torch.from_numpy(h), is_numerator, gamma) for h in held]
            self.candidates_ = pd.DataFrame(
                {
                    "name": list(members),
                    "loss": np.array(losses) / len(table),
                    "weight": self.blend_.weights,
                }
            )
            by_column = column_p_values(table, is_numerator, folds.units)
            by_radius = radius_p_value(table, is_numerator, folds.units)
            by_model = [difference.ranking_p_value(each, is_numerator, folds) for each in held]
            self.p_value_ = combined([combined(by_column), combined(by_model), by_radius])
            self.feature_importances_ = np.zeros(p.shape[1])
            if self.p_value_ < SIGNIFICANT:
                self.feature_importances_ = difference.column_shares(
                    self.blend_, table, is_numerator, folds, by_column, rng
                )
        lacking = _lacking_labels(p, table, is_numerator)
        self.findings_ = self._measure(logits, table, is_numerator, folds, bool(lacking)) + lacking
        self.findings_ += [
            Finding("rare_labels", {"name": name, "share": share})
            for name, coding, codes in zip(p, self.codings_, table.labels.T, strict=True)
            if coding.labels is not None and (share := np.mean(codes == len(coding.labels))) > 0.5
        ]

    @property
    def _is_automatic(self) -> bool:
        return self.objective == "auto" and self.gamma is None

    def _objective(self) -> Objective:
        if self._is_automatic:
            return Objective("gamma", GAMMA)
        name = "gamma" if self.objective == "auto" else self.objective
        objective = Objective(name, 1.0 if self.gamma is None else self.gamma)
        if name != "gamma" and self.gamma is not None:
            raise ValueError(f'gamma goes with objective="gamma", and not with {name!r}.')
        return objective

    def _candidates(
        self,
        table: Table,
        is_numerator: Mask,
        folds: Folds,
        objective: Objective,
        rng: np.random.Generator,
    ) -> dict[str, list[blend.LogRatio]]:
        members: dict[str, list[blend.LogRatio]] = {}
        tasks = [(rows, np.ones(len(table.sizes), bool)) for rows in folds.is_fitted]
        if self._is_automatic:
            with progress_bar(
                self.progress, total=N_FOLDS, desc="Simple models", unit="fold"
            ) as bar:
                for rows, columns in tasks:
                    p_values = column_p_values(
                        table.rows(rows), is_numerator[rows], folds.units[rows]
                    )
                    fits = blend.fit_simple_models(
                        table.rows(rows), is_numerator[rows], p_values, rng
                    )
                    for name, model in fits.items():
                        members.setdefault(name, []).append(model)
                    if (differs := blend.differing(p_values)).any():
                        columns &= differs
                    bar.update()
        options = {"device": self.device, "progress": self.progress}
        members["network"] = [*fit_networks(table, is_numerator, tasks, objective, rng, **options)]
        return members

    def _measure(
        self, each: Array, table: Table, is_numerator: Mask, folds: Folds, lacks_labels: bool
    ) -> list[Finding]:
        """From each candidate's logits on each fold, the divergence and the weights' scale."""
        logits = self.blend_.of(each)
        if self._is_automatic and self.p_value_ >= SIGNIFICANT:
            # Such a ratio is mostly noise, but the order in which it puts the rows may be of use.
            kept = SIGNIFICANT / self.p_value_
            self.blend_ = replace(self.blend_, weights=kept * self.blend_.weights, offset=0.0)
        theirs = self.blend_.of(each.mean(axis=1))[~is_numerator]
        self.log_mean_ratio_ = float(logsumexp(theirs) - math.log(len(theirs)))
        self.effective_sample_size_ = math.exp(2 * logsumexp(theirs) - logsumexp(2 * theirs))
        is_beyond, excess = difference.beyond_reach(folds.held_out(logits), is_numerator)
        are_normal = (
            self.blend_.weights[0] > 0.8
            and not lacks_labels
            and all(
                isinstance(model, Densities) and model.are_normal(table)
                for model in self.blend_.members[0]
            )
        )
        doubt = 0.0 if are_normal else float(excess.mean())
        self.divergence_ = difference.divergence(
            logits, is_numerator, folds, self.effective_sample_size_, doubt
        )
        facts: dict[str, Any] = {"p_value": self.p_value_, **vars(self.divergence_)}
        if self.p_value_ >= SIGNIFICANT:
            return [Finding("no_difference", facts)]
        shares = pd.Series(self.feature_importances_, self.columns_).nlargest(5)
        named = [
            f"{'column ' * isinstance(name, int)}{name} ({share:.0%})"
            for name, share in shares.items()
            if share >= 0.05
        ]
        findings = [
            Finding("samples_differ", facts | {"columns": ", ".join(named) or "many columns"})
        ]
        if is_beyond.mean() > MOST_BEYOND_REACH:
            kind = "ratio_extrapolated" if are_normal else "no_overlap"
            findings.append(Finding(kind, {"share": float(is_beyond.mean())}))
        elif self.effective_sample_size_ < FEWEST_EFFECTIVE * len(theirs):
            facts = {"n_effective": self.effective_sample_size_, "n_rows": len(theirs)}
            findings.append(Finding("few_effective_rows", facts))
        return findings


def _lacking_labels(p: pd.DataFrame, table: Table, is_numerator: Mask) -> list[Finding]:
    """For each column, the commonest label that the denominator lacks by more than chance."""
    findings, n_fewer = [], min(len(p), len(table) - len(p))
    for name, codes in zip(p, table.labels.T, strict=True):
        ours = codes[is_numerator]
        counts = np.bincount(ours, ~np.isin(ours, codes[~is_numerator]))
        if (share := counts.max() / len(p)) * n_fewer >= FEWEST_EXPECTED:
            label = _named(p[name].iloc[np.argmax(ours == counts.argmax())])
            facts = {"name": name, "label": label, "share": float(share)}
            findings.append(Finding("lacking_label", facts))
    return findings


def _unknown_values(frame: pd.DataFrame, codings: list[Coding]) -> list[Finding]:
    findings = []
    for name, coding in zip(frame, codings, strict=True):
        unknown = frame[name][coding.is_unknown(frame[name])]
        p_value = binom.sf(len(unknown) - 1, len(frame), coding.unknown_by_chance)
        if p_value < SIGNIFICANT / frame.shape[1]:
            label = _named(unknown.value_counts(dropna=False).index[0])
            facts = {"name": name, "label": label, "share": len(unknown) / len(frame)}
            findings.append(Finding("unknown_values", facts))
    return findings


def _named(value: Any) -> str:
    return "a missing value" if pd.isna(value) else repr(label_text(value))
