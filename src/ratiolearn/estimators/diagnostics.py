"""What a fitted model says of a set of pairs, and whether the fit deserves trust."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
import torch
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from ratiolearn.contrastive.models import Model
from ratiolearn.contrastive.pairs import Pairs
from ratiolearn.estimators.inputs import chunks
from ratiolearn.estimators.outputs import GROSS_SPIKE, trimmed
from ratiolearn.estimators.whitening import Array
from ratiolearn.metrics import correlations, match_components
from ratiolearn.training.held_out import pair_ranks, shuffled_batches

N_RIVALS = 16
N_STRETCHES = 20
LARGEST_SCORED = 20_480
# The smallest eigenvalue of the components' correlation matrix: two at 0.98 give 0.02.
COLLAPSED_EIGENVALUE = 0.02
SATURATED_ACCURACY = 0.997


def scored_ranks(model: Model, pairs: Pairs) -> Array:
    """In time order, how often each true pair outscores its x with a shuffled u; ties are half."""
    if len(pairs) < 2:
        raise ValueError(f"A score needs at least 2 pairs, but the data gives {len(pairs)}.")
    in_order = torch.cat(shuffled_batches(pairs, LARGEST_SCORED)).argsort()
    return pair_ranks(model, pairs, LARGEST_SCORED, N_RIVALS)[in_order].numpy()


@torch.no_grad()
def pair_logits(model: Model, pairs: Pairs) -> Array:
    """The critic's logit for the true pair at each anchor."""
    logits = np.empty(len(pairs))
    for rows in chunks(len(pairs)):
        logits[rows] = model.logits(*pairs.take(torch.as_tensor(pairs.anchors[rows])), 0)[0].numpy()
    return logits


def stability(components: Array, others: Sequence[Array]) -> Array:
    """Each component's mean absolute correlation with its match in the other restarts."""
    if not others:
        return np.full(components.shape[1], np.nan)
    matches = [match_components(trimmed(components), trimmed(other)) for other in others]
    return np.mean([np.abs(match.correlations) for match in matches], axis=0)


def standard_error(ranks: Array) -> float:
    """Of their mean. Neighbouring pairs are not independent, so it comes from whole stretches."""
    means = [stretch.mean() for stretch in np.array_split(ranks, min(len(ranks), N_STRETCHES))]
    return float(np.std(means, ddof=1)) / math.sqrt(len(means))


def is_at_chance(ranks: Array) -> bool:
    return len(ranks) < N_STRETCHES or bool(ranks.mean() <= 0.5 + 3.5 * standard_error(ranks))


def warn_if_at_chance(ranks: Array) -> None:
    accuracy, n_pairs = ranks.mean(), len(ranks)
    if is_at_chance(ranks):
        _warn(
            f"The fit is no better than chance, as far as can be told: it ranks {accuracy:.1%} of "
            f"true pairs above shuffled ones, judged on {n_pairs} pairs. The data may be too short "
            "or lack the dependence that this method needs. The components should not be trusted."
        )


def warn_if_clipped(table: Tensor) -> None:
    share = float((torch.linalg.vector_norm(table, math.inf, dim=1) >= GROSS_SPIKE).float().mean())
    if share > 0.01:
        _warn(
            f"{share:.0%} of the samples are over {GROSS_SPIKE:.0f} times the size of the rest, "
            "and were taken for gross spikes. If they are the signal, cut out the silence and pass "
            "the pieces as a list."
        )


def warn_if_too_easy(accuracy: float) -> None:
    if accuracy > SATURATED_ACCURACY:
        _warn(
            f"The pairs are too easy: {accuracy:.2%} of true ones outscore shuffled ones, so many "
            "unmixings fit equally well and the nonlinear layers are not pinned down. Use "
            "n_layers=1, or a longer lag such as lags=[10], and check stability_ with n_init > 1."
        )


def warn_if_collapsed(components: Array) -> None:
    # By rank, because distinct components of a heartbeat or a blink all peak together.
    ranks = rankdata(components, axis=0)
    if np.linalg.eigvalsh(correlations(ranks, ranks))[0] < COLLAPSED_EIGENVALUE:
        _warn(
            "The fit has collapsed: a component is constant or nearly a combination of the "
            "others. Try fewer components, fewer layers or more restarts."
        )


def _warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=4)
