"""Mutual information, from the InfoNCE bound on pairs that the critic has not seen."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.utils import check_array
from torch import Tensor

from ratiolearn.estimators.copula import GaussianCritic, normal_scores
from ratiolearn.estimators.folds import apart_from, distinct_rows, shared_span
from ratiolearn.ratios.gated_encoder import GatedEncoder
from ratiolearn.ratios.models import RatioModel
from ratiolearn.ratios.objectives import Objective
from ratiolearn.ratios.pairs import Pairs, Rows
from ratiolearn.ratios.training.trainer import Run, train
from ratiolearn.ratios.view_critics import BilinearCritic
from ratiolearn.training import Recipe
from ratiolearn.unmixing.preparation.samples import check_count, plain
from ratiolearn.unmixing.preparation.whitening import Array, gamma_whitening

FEWEST_SAMPLES = 100
N_FOLDS = 4
MOST_CANDIDATES = 2_500
# The bound falls short by about half the probability that the critic gives the true partner.
SATURATED_PROBABILITY = 0.05
# Whitened inputs stop here. Beyond, the normal scores tell the samples apart.
LARGEST_INPUT = 20.0

# From n rows to the (n, n) logits of each x against each u.
Scorer = Callable[[Rows], Tensor]


@dataclass(frozen=True)
class MutualInformation:
    """What `mutual_information` returns."""

    estimate: float
    stderr: float
    ceiling: float
    saturated: bool


def mutual_information(
    X: ArrayLike,
    U: ArrayLike,
    *,
    max_steps: int | None = None,
    device: str = "auto",
    random_state: Any = 0,
    progress: bool | None = None,
) -> MutualInformation:
    """Estimate the mutual information of X and U from 100 or more pairs of rows.

    Each of X and U has shape (n,) or (n, n_columns). A critic learns to pick the partner of each
    row of X from many rows of U, and its success gives the InfoNCE lower bound on the information.

    The pairs are cut into four folds, and each is scored by a critic fitted to the others, so
    overfitting can only lower the estimate. The critic is a network or a Gaussian copula,
    whichever does better on a tenth of those other folds that neither was fitted to.
    Copies of a pair count once. If both views are time series, each fold is one stretch of time,
    and its neighbours are kept from its critic too. ``max_steps`` overrides the length of the
    network's training, and the other options are those of `TemporalICA`.

    The result is a lower bound in nats, with the attributes below. It comes with a warning when it
    is saturated, since the mutual information may then be much larger.

    Attributes
    ----------
    estimate : float
        The InfoNCE bound on held-out pairs, or 0 where that is negative.
    stderr : float
        Its sampling error. It does not cover the dependence that the critic failed to learn.
    ceiling : float
        The most that the bound can show: the logarithm of a quarter of the rows, or of 2,500 if
        that is less.
    saturated : bool
        Whether the ceiling is near enough to hold the estimate down. That is so when the critic
        gives the true partner a mean probability more than 0.05 above chance.

    References
    ----------
    van den Oord, Li and Vinyals (2018) introduced the bound, and Poole et al. (2019) analyse its
    ceiling.

    Examples
    --------
    >>> from ratiolearn import datasets, mutual_information
    >>> data = datasets.subspace_sources(2000, n_sources=1, correlation=0.8, random_state=0)
    >>> result = mutual_information(data.sources, data.auxiliary, max_steps=50)
    >>> round(result.estimate, 1), round(data.information, 1), result.saturated
    (0.5, 0.5, False)
    """
    x, u = _check_views(X, U)
    kept = distinct_rows(x, u)
    x, u = x[kept], u[kept]
    rng = np.random.default_rng(random_state)
    scores_x, scores_u = normal_scores(x), normal_scores(u)
    inputs_x, inputs_u = _network_inputs(x, scores_x), _network_inputs(u, scores_u)
    n_features = min(x.shape[1] + 3, u.shape[1] + 3, 32)

    span = shared_span(scores_x, scores_u)
    folds = np.array_split(np.arange(len(x)) if span else rng.permutation(len(x)), N_FOLDS)
    runs = []
    for k, run_rng in enumerate(np.random.default_rng(rng.integers(2**63)).spawn(N_FOLDS)):
        others = Pairs(inputs_x, np.concatenate(folds[:k] + folds[k + 1 :]), inputs_u)
        model = _network(inputs_x.shape[1], inputs_u.shape[1], max(8, n_features), run_rng)
        parts = _split_in_time(others, folds[k], span) if span else others.split(0.1)
        runs.append(Run(model, *parts, run_rng))
    train(runs, Objective("infonce"), _recipe(len(x), max_steps), device=device, progress=progress)

    contests, order = [], []
    for run, fold in zip(runs, folds, strict=True):
        copula = GaussianCritic.fit(scores_x[run.pairs.anchors], scores_u[run.pairs.anchors])
        scorers: list[Scorer] = [partial(_copula_logits, copula, scores_x, scores_u)]
        if not run.diverged:
            scorers.append(partial(_network_logits, run))
        bounds = [_Contest.of(each(run.held_out.anchors[:MOST_CANDIDATES])) for each in scorers]
        best = scorers[int(np.argmax([contest.terms.mean() for contest in bounds]))]
        n_blocks = -(-len(fold) // MOST_CANDIDATES)
        blocks = [fold[start::n_blocks] for start in range(n_blocks)]
        contests += [_Contest.of(best(block)) for block in blocks]
        order += blocks
    return _summary(contests, np.concatenate(order) // (2 * span + 1))


def _split_in_time(others: Pairs, fold: Rows, span: int) -> tuple[Pairs, Pairs]:
    rows = apart_from(others.anchors, fold, span)
    last = rows[-len(rows) // 10 :]
    return replace(others, anchors=apart_from(rows, last, span)), replace(others, anchors=last)


@dataclass(frozen=True)
class _Contest:
    """Each x picks its partner among all the u of a block.

    ``terms`` average to J eq 44. ``popularity`` is the total probability that each u draws.
    """

    terms: Array
    popularity: Array

    @classmethod
    def of(cls, logits: Tensor) -> "_Contest":
        log_posterior = logits.log_softmax(1)
        terms = log_posterior.diagonal().double() + math.log(len(logits))
        return cls(terms.numpy(), log_posterior.exp_().sum(0).double().numpy())


def _summary(contests: list[_Contest], stretches: Rows) -> MutualInformation:
    """``stretches`` numbers each pair's stretch of time. Different ones are nearly independent."""
    terms = np.concatenate([contest.terms for contest in contests])
    # A pair sways the bound twice: by its own term, and as a rival in all the others.
    influence = terms - np.concatenate([contest.popularity for contest in contests])
    totals = np.bincount(stretches, influence - influence.mean())
    n_candidates = max(len(contest.terms) for contest in contests)
    result = MutualInformation(
        estimate=max(0.0, float(terms.mean())),
        stderr=float(totals.std(ddof=1)) * math.sqrt(len(totals)) / len(terms),
        ceiling=math.log(n_candidates),
        saturated=bool((np.exp(terms).mean() - 1) / n_candidates > SATURATED_PROBABILITY),
    )
    if result.saturated:
        warnings.warn(
            f"The bound is saturated: it is {result.estimate:.2f} nats, and with {n_candidates} "
            f"candidates cannot pass {result.ceiling:.2f}. The mutual information may be much "
            "larger, or infinite if a column of U is a function of X.",
            stacklevel=3,
        )
    return result


def _check_views(X: ArrayLike, U: ArrayLike) -> tuple[Array, Array]:
    views = []
    for name, view in (("X", plain(X)), ("U", plain(U))):
        columns = np.asarray(view)[:, None] if np.ndim(view) == 1 else view
        columns = check_array(columns, dtype=np.float64, input_name=name)
        if len(columns) < max(FEWEST_SAMPLES, 2 * columns.shape[1]):
            raise ValueError(
                f"{name} has shape {columns.shape}, and needs at least {FEWEST_SAMPLES} samples "
                "and twice as many samples as columns. Rows must be samples."
            )
        if (columns == columns[0]).all():
            raise ValueError(f"{name} is constant, so it shares no information with anything.")
        views.append(columns)
    x, u = views
    if len(x) != len(u):
        raise ValueError(f"X and U need a row for each pair, but have {len(x)} and {len(u)}.")
    return x, u


def _network_inputs(values: Array, scores: Array) -> Tensor:
    """Whitening keeps a linear mixture linear, and the normal scores tame heavy tails."""
    white = gamma_whitening(values)(values).clip(-LARGEST_INPUT, LARGEST_INPUT)
    return torch.from_numpy(np.hstack([white, scores], dtype=np.float32))


def _network(n_x: int, n_u: int, n_features: int, rng: np.random.Generator) -> RatioModel:
    h_x, h_u = (GatedEncoder(n, n_features, n_layers=3, n_units=12, rng=rng) for n in (n_x, n_u))
    return RatioModel(h_x, BilinearCritic(n_features, n_features, rng, n_side_units=4), h_u)


def _recipe(n_pairs: int, max_steps: int | None) -> Recipe:
    default = min(max(n_pairs // 8, 150), 4_000)
    return Recipe(
        n_steps=default if max_steps is None else check_count(max_steps, "max_steps"),
        batch_size=128,
        n_negatives=127,
        learning_rate=0.03,
        warmup_steps=50,
        l2=1e-3,
    )


def _copula_logits(critic: GaussianCritic, x: Array, u: Array, rows: Rows) -> Tensor:
    return torch.from_numpy(critic(x[rows], u[rows]))


@torch.no_grad()
def _network_logits(run: Run, rows: Rows) -> Tensor:
    model = run.model
    assert isinstance(model.critic, BilinearCritic)
    assert isinstance(model.context_encoder, GatedEncoder)
    x, u = run.pairs.take(torch.from_numpy(rows))
    left, right = model.critic.factors(model.encoder(x), model.context_encoder(u))
    return left @ right.T
