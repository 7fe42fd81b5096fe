"""Objectives that fit a log density ratio by telling true pairs from shuffled ones.

Every objective is a loss to minimise. ``positive`` holds the critic's logits on true pairs, with
shape (n,), and ``negative`` its logits on shuffled pairs. The two empirical forms of J section 4
differ only in what is passed as ``negative``:

- shuffled negatives: ``critic(x, u[permutation])``, or k shuffles with shape (n, k);
- all pairs: the whole (n, n) matrix of logits, whose diagonal is ``positive``.

Weights, shaped like the logits, replace a sample mean by a weighted sum. With the probabilities
of a table or a quadrature rule as weights, the same functions give population values. Weights
are used as they are and never normalised.

J is Sasaki and Takenouchi (2022); S is the supplement to Sasaki et al. (2020).
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

ObjectiveName = Literal["gamma", "logistic", "dv", "nwj", "infonce"]

# Below this the γ objectives equal their limit to rounding error, and 1/γ may overflow.
NEGLIGIBLE_GAMMA = 1e-12
# exp(75) times a logit of 1e4 still fits in float32.
NWJ_LARGEST_EXPONENT = 75.0


def logistic(
    positive: Tensor,
    negative: Tensor,
    *,
    positive_weights: Tensor | None = None,
    negative_weights: Tensor | None = None,
) -> Tensor:
    """Cross entropy of logistic regression, J eq 5. Chance is 2 log 2."""
    positive, negative = _widened(positive), _widened(negative)
    return -_mean(logsigmoid(positive), positive_weights) - _mean(
        logsigmoid(-negative), negative_weights
    )


def gamma_cross_entropy(
    positive: Tensor,
    negative: Tensor,
    gamma: float,
    *,
    positive_weights: Tensor | None = None,
    negative_weights: Tensor | None = None,
) -> Tensor:
    """Binary γ-cross entropy: 2 (J_γ + log(2) / γ), where J_γ is J eq 22.

    The shift restores the class probabilities that eq 22 drops, and the factor matches eq 5.
    Neither moves the minimiser, and together they make γ → 0 meet `logistic`.
    """
    check_gamma(gamma)
    if gamma < NEGLIGIBLE_GAMMA:
        return logistic(
            positive, negative, positive_weights=positive_weights, negative_weights=negative_weights
        )
    positive, negative = _widened(positive), _widened(negative)
    margins = torch.cat([positive.flatten(), -negative.flatten()])
    weights = torch.cat([_flat(positive, positive_weights), _flat(negative, negative_weights)]) / 2
    exponents = gamma / (1 + gamma) * logsigmoid((1 + gamma) * margins)
    sums_to_one = positive_weights is None and negative_weights is None
    return -2 / gamma * _log_mean_exp(exponents, weights, sums_to_one)


def multiclass_gamma_cross_entropy(
    logits: Tensor, labels: Tensor, gamma: float, *, weights: Tensor | None = None
) -> Tensor:
    """Multiclass γ-cross entropy, S eq 54, for (n, n_classes) logits and (n,) integer labels.

    At γ = 0 it is the cross entropy of multinomial logistic regression.
    """
    check_gamma(gamma)
    # Centring first keeps small differences between large logits from being rounded away.
    centred = _widened(logits) - logits.detach().amax(-1, keepdim=True)
    log_posterior = ((1 + gamma) * centred).log_softmax(-1).gather(-1, labels[:, None])[:, 0]
    if gamma < NEGLIGIBLE_GAMMA:
        return -_mean(log_posterior, weights)
    exponents = gamma / (1 + gamma) * log_posterior
    return -_log_mean_exp(exponents, _flat(exponents, weights), weights is None) / gamma


def donsker_varadhan(
    positive: Tensor,
    negative: Tensor,
    *,
    positive_weights: Tensor | None = None,
    negative_weights: Tensor | None = None,
) -> Tensor:
    """Minus the Donsker-Varadhan bound on mutual information, J eq 7 and 23."""
    negative = _widened(negative)
    weights = _flat(negative, negative_weights)
    log_partition = _log_mean_exp(negative.flatten(), weights, negative_weights is None)
    return log_partition - _mean(positive, positive_weights)


def nwj(
    positive: Tensor,
    negative: Tensor,
    *,
    positive_weights: Tensor | None = None,
    negative_weights: Tensor | None = None,
) -> Tensor:
    """Minus the Nguyen-Wainwright-Jordan bound on mutual information, J eq 6.

    No float holds exp(1e4), so past an exponent of 75 the exponential continues along its
    tangent. The loss stays finite and convex, and still pushes such logits down.
    """
    exponents = _widened(negative) - 1
    capped = exponents.clamp(max=NWJ_LARGEST_EXPONENT)
    ratios = capped.exp() * (1 + (exponents - NWJ_LARGEST_EXPONENT).relu())
    return _mean(ratios, negative_weights) - _mean(positive, positive_weights)


def infonce(positive: Tensor, negative: Tensor, *, weights: Tensor | None = None) -> Tensor:
    """Minus the InfoNCE bound on mutual information, J eq 44.

    Row i of ``negative``, (n,) or (n, k), holds the rivals of true pair i and must not hold that
    pair itself: for a matrix of all pairs, pass its `off_diagonal`. The bound is at most
    log(k + 1).
    """
    margins = _widened(negative).reshape(len(positive), -1) - positive[:, None]
    contest = torch.cat([torch.zeros_like(margins[:, :1]), margins], dim=1)
    return _mean(contest.logsumexp(1) - math.log(contest.shape[1]), weights)


def off_diagonal(logits: Tensor) -> Tensor:
    """The (n, n − 1) logits of the mismatched pairs in an (n, n) matrix, row by row."""
    n = len(logits)
    return logits.flatten()[1:].reshape(n - 1, n + 1)[:, :-1].reshape(n, n - 1)


@dataclass(frozen=True)
class Objective:
    """A binary objective chosen by name. Only "gamma" reads ``gamma``."""

    name: ObjectiveName = "gamma"
    gamma: float = 1.0

    def __post_init__(self) -> None:
        if self.name not in get_args(ObjectiveName):
            raise ValueError(
                f"objective must be one of {get_args(ObjectiveName)}, not {self.name!r}."
            )
        check_gamma(self.gamma)

    @property
    def effective_gamma(self) -> float:
        return float(self.gamma) if self.name == "gamma" and self.gamma >= NEGLIGIBLE_GAMMA else 0.0

    def __call__(self, positive: Tensor, negative: Tensor) -> Tensor:
        if self.name in ("gamma", "logistic"):
            return gamma_cross_entropy(positive, negative, self.effective_gamma)
        bound = {"dv": donsker_varadhan, "nwj": nwj, "infonce": infonce}[self.name]
        return bound(positive, negative)  # type: ignore[operator]


def check_gamma(gamma: float) -> None:
    if not (isinstance(gamma, Real) and 0 <= float(gamma) < math.inf):
        raise ValueError(f"gamma must be a finite number of at least 0, not {gamma!r}.")


def _widened(values: Tensor) -> Tensor:
    """At least float32: the weight of one pair in a large batch is too small for float16."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def _flat(values: Tensor, weights: Tensor | None) -> Tensor:
    """Weights for the flattened values: uniform unless given."""
    if weights is None:
        return values.new_full((values.numel(),), 1 / values.numel())
    if weights.shape != values.shape:
        raise ValueError(
            f"Weights of shape {tuple(weights.shape)} do not match logits of shape "
            f"{tuple(values.shape)}."
        )
    return weights.flatten()


def _mean(values: Tensor, weights: Tensor | None) -> Tensor:
    values = _widened(values)
    return (values.flatten() * _flat(values, weights)).sum()


def _log_mean_exp(exponents: Tensor, weights: Tensor, sums_to_one: bool) -> Tensor:
    """log Σ w exp(a), accurate also when the sum is so near 1 that a plain log would return 0.

    The γ objectives divide this by γ, which magnifies any rounding error as γ → 0.
    """
    exponents = exponents.masked_fill(weights == 0, -math.inf)
    peak = exponents.detach().max()
    total = (weights * (exponents - peak).exp()).sum()
    excess = (weights * (exponents - peak).expm1()).sum()
    if not sums_to_one:
        excess = excess + (weights.sum() - 1)
    # The clamp keeps the gradient of the branch that is not taken finite.
    return peak + torch.where(total > 0.5, excess.clamp(min=-0.75).log1p(), total.log())
