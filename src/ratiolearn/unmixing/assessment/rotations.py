"""Whether the data could have shown a component wrong.

Gaussian sources with one spectrum fit as well in any rotation, and yet two halves of the data may
agree on one by chance. So each component is turned halfway towards those most like it, and is
*pinned* only if that surely lowers the likelihood. Signals are (n_signals, n_samples) throughout.
"""

import numpy as np
from scipy.stats import norm, rankdata

from ratiolearn.unmixing.assessment.chance import N_STRETCHES, standard_error
from ratiolearn.unmixing.assessment.dynamics import (
    DITHER,
    changing_densities,
    dithered,
    log_densities,
)
from ratiolearn.unmixing.preparation.faults import Mask
from ratiolearn.unmixing.preparation.innovations import innovations
from ratiolearn.unmixing.preparation.whitening import Array

N_NEIGHBOURS, STRETCH = 2, 200
# The fit chose its rotation on these samples, which is worth about one standard error. The loss is
# in nats a sample.
N_STANDARD_ERRORS, LEAST_LOSS = 4.0, 0.004


def pinned(components: Array, has_past: Mask, inlier_chance: Array, may_bend: bool) -> Mask:
    """A fit that ``may_bend`` each component could have hidden Gaussian ones that way, so its
    components must be pinned also after they are bent to be Gaussian."""
    weights = has_past * (inlier_chance + 1e-6)
    is_pinned = _pinned(components, has_past, weights)
    if may_bend:
        scores = norm.ppf(rankdata(components, axis=1) / (components.shape[1] + 1))
        is_pinned &= _pinned(scores, has_past, weights)
    return is_pinned


def _pinned(components: Array, has_past: Mask, weights: Array) -> Mask:
    shares, count = weights / weights.sum(), len(components)
    centred = components - (components @ shares)[:, None]
    signals = dithered(centred / np.sqrt(centred**2 @ shares + 1e-30)[:, None], has_past, DITHER)
    own, filters = _densities(signals, weights)
    # Like sources are equally predictable, by like filters.
    traits = np.c_[filters[:, 1:-1], 2 * own @ shares]
    distances = np.square(traits[:, None] - traits).sum(axis=2) + np.diag(np.full(count, np.inf))
    nearest = distances.argsort(axis=1)[:, : min(N_NEIGHBOURS, count - 1)]
    is_pinned = np.ones(count, bool)
    for i, j in {(min(i, j), max(i, j)) for i, row in enumerate(nearest) for j in row}:
        turned = np.array([signals[i] + signals[j], signals[i] - signals[j]]) / np.sqrt(2)
        losses = (own[i] + own[j] - _densities(turned, weights)[0].sum(axis=0)) * weights
        # The error comes from whole stretches, so it allows for samples that are much alike.
        losses = losses[has_past] / weights[has_past].mean()
        error = standard_error(losses, max(N_STRETCHES, len(losses) // STRETCH))
        if losses.mean() < max(LEAST_LOSS, N_STANDARD_ERRORS * error):
            is_pinned[[i, j]] = False
    return is_pinned


def _densities(signals: Array, weights: Array) -> tuple[Array, Array]:
    errors, filters = innovations(signals, weights)
    return changing_densities(signals, weights, log_densities(errors, weights)), filters
