"""The flow's costs in plain torch, to which the tests hold its compiled kernels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ratiolearn.unmixing.solvers.flow.likelihood import (
    FIRST_SCORED,
    LEAST_DOUBT,
    MOST_OUTLIERS,
    N_WINDOWS,
    NOISE_FLOOR,
    ORDER,
    QUIETEST,
    SHARE_MEMORY,
    TAIL,
    WINDOW,
    Beliefs,
)


def gradient(flow, signals, has_past, starts, beliefs):
    """Of the batch whose windows begin at ``starts``, with the beliefs that it leaves."""
    rows = (np.arange(ORDER + WINDOW)[:, None] + starts).ravel()
    components, log_determinants = flow(torch.from_numpy(signals[:, rows]))
    shares = torch.from_numpy(has_past[rows[FIRST_SCORED:]]).float()
    shares = shares / shares.sum()
    if beliefs is None:
        cost = _changing_cost(components, shares)
    else:
        cost, beliefs = _cost(components, shares, Beliefs(*map(torch.as_tensor, beliefs)))
    trained = [each for each in flow.parameters() if each.requires_grad]
    parts = torch.autograd.grad(cost - log_determinants[FIRST_SCORED:] @ shares, trained)
    return torch.cat([each.flatten() for each in parts]), beliefs


def _changing_cost(components: Tensor, shares: Tensor) -> Tensor:
    values, weights = (
        components[:, FIRST_SCORED:].unflatten(1, (WINDOW, -1)),
        shares.view(WINDOW, -1),
    )
    totals = weights.sum(0)
    deviations = values - (values * weights).sum(1, keepdim=True) / totals
    powers = (deviations.square() * weights).sum(1)
    return (powers / totals + QUIETEST * powers.sum(1, keepdim=True)).log().sum(0) @ totals / 2


def _cost(components: Tensor, shares: Tensor, last: Beliefs) -> tuple[Tensor, Beliefs]:
    """The mean negative log density of the components, up to a constant."""
    lagged = components.unfold(1, len(shares), N_WINDOWS).flip(1)
    with torch.no_grad():
        both = torch.stack([(last.taps[:, None] @ lagged)[:, 0], lagged[:, 0]])
        squares = ((both - last.centres[..., None]) / last.scales[..., None]).square()
        costs = (_t_cost(squares) + last.scales[..., None].log()).sum(1)
        chances = (1 - LEAST_DOUBT) * (costs[1] - costs[0] - last.outlier_share.logit()).sigmoid()
        inliers = shares * chances
        taps = _least_squares(lagged, inliers / (TAIL + squares[0]))
        share = (1 - inliers.sum()).clamp(max=MOST_OUTLIERS) * (last.outlier_share > 0)
        share = share.lerp(last.outlier_share, SHARE_MEMORY)
    outlier_cost, *outlier_law = _fitted_t(lagged[:, 0], shares - inliers, 0)
    floors = NOISE_FLOOR * outlier_law[1].square()
    inlier_cost, *inlier_law = _fitted_t((taps[:, None] @ lagged)[:, 0], inliers, floors)
    centres, scales = (torch.stack(p).detach() for p in zip(inlier_law, outlier_law, strict=True))
    return inlier_cost + outlier_cost, Beliefs(taps, centres, scales, share)


def _t_cost(squares: Tensor) -> Tensor:
    return (TAIL + 1) / 2 * (squares / TAIL).log1p()


def _fitted_t(values: Tensor, weights: Tensor, floors: Any) -> tuple[Tensor, Tensor, Tensor]:
    """The weighted cost under Student t laws, with the centres and scales that were found."""
    centres = values @ weights / weights.sum()
    deviations = values - centres[:, None]
    scales = ((deviations.abs() @ weights / weights.sum()).square() + floors).sqrt()
    costs = _t_cost((deviations / scales[:, None]).square()) + scales[:, None].log()
    return costs.sum(0) @ weights, centres, scales


def _least_squares(lagged: Tensor, weights: Tensor) -> Tensor:
    weights = (weights / weights.sum(1, keepdim=True)).double()[:, None]
    centred = lagged - (lagged * weights).sum(2, keepdim=True)
    moments = (centred * weights) @ centred.mT
    ridge = NOISE_FLOOR * moments[:, :1, :1] * torch.eye(ORDER, device=lagged.device)
    solved = torch.linalg.solve_ex(moments[:, 1:, 1:] + ridge, moments[:, 1:, 0]).result
    return torch.nn.functional.pad(-solved.float(), (1, 0), value=1.0)
