"""The likelihood that a flow maximises, and its training step in plain torch.

Each component is an autoregression with Student t innovations. The coefficients are not learned by
descent but solved for on each batch, since smooth signals make them far too sensitive for that. A
sample may instead be an outlier, in all components at once, and then owes nothing to its past. Each
step is one of expectation-maximisation: the last step's model says how likely each sample is to be
an inlier, and the gradient takes those chances as given.

Sources that *change* have another model. Within each window a component is Gaussian noise, with a
level and a loudness that are those of that window alone.

A batch is N_WINDOWS windows of consecutive samples. Its columns hold the first sample of every
window, then the second, and so on, so that a delay is a shift by whole blocks of columns.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ratiolearn.ratios.training.optimiser import Optimiser
from ratiolearn.ratios.training.recipe import Recipe
from ratiolearn.unmixing.maps.flow import Flow

ORDER, WINDOW, N_WINDOWS = 3, 16, 64
FIRST_SCORED, N_COLUMNS = ORDER * N_WINDOWS, (ORDER + WINDOW) * N_WINDOWS
TAIL = 4.0
# The share of a component's power that counts as noise, so that a sinusoid has a finite likelihood.
NOISE_FLOOR = 1e-5
# Every sample is an outlier to this degree, so that there are always some to fit a scale to.
LEAST_DOUBT = 0.01
MOST_OUTLIERS, SHARE_MEMORY = 0.6, 0.9
# This share of a changing source's mean power is added to that of each window.
QUIETEST = 1e-3


class Beliefs(NamedTuple):
    """What a step leaves for the next. ``taps`` weigh a sample and those before it, newest first.

    ``centres`` and ``scales`` have a row for the innovations, and one for the outliers' values.
    An ``outlier_share`` of zero stays zero.
    """

    taps: Any
    centres: Any
    scales: Any
    outlier_share: Any


def first_beliefs(n_signals: int, expects_outliers: bool) -> Beliefs:
    arrays = np.eye(1, ORDER + 1).repeat(n_signals, 0), np.zeros((2, n_signals))
    share = np.array([0.1 * expects_outliers])
    return Beliefs(*(a.astype(np.float32) for a in (*arrays, arrays[1] + 1, share)))


class TorchSteps:
    """``has_past`` marks the samples of the (n_signals, n_samples) ``signals`` that are scored.

    Without ``beliefs``, the sources are taken to change.
    """

    def __init__(
        self,
        flow: Flow,
        signals: NDArray,
        has_past: NDArray,
        recipe: Recipe,
        beliefs: Beliefs | None,
        device: torch.device,
    ) -> None:
        self._flow, self._device = flow.to(device), device
        self._optimiser = Optimiser([flow], recipe)
        self._signals = torch.from_numpy(signals).to(device)
        self._counts = torch.from_numpy(has_past).to(device, torch.float32)
        self.beliefs = beliefs and Beliefs(*(torch.tensor(a, device=device) for a in beliefs))
        self._n_steps = 0

    def gradient(self, starts: NDArray) -> Tensor:
        """Of the batch whose windows begin at ``starts``."""
        rows = torch.from_numpy((np.arange(ORDER + WINDOW)[:, None] + starts).ravel())
        rows = rows.to(self._device)
        with torch.enable_grad():
            components, log_determinants = self._flow(self._signals[:, rows])
            shares = self._counts[rows[FIRST_SCORED:]]
            shares = shares / shares.sum()
            if self.beliefs is None:
                cost = _changing_cost(components, shares)
            else:
                cost, self.beliefs = _cost(components, shares, self.beliefs)
            trained = [each for each in self._flow.parameters() if each.requires_grad]
            parts = torch.autograd.grad(cost - log_determinants[FIRST_SCORED:] @ shares, trained)
        self._optimiser.set_gradient(parts)
        return self._optimiser.gradient[0]

    def run(self, starts: NDArray, rates: NDArray) -> None:
        for batch, rate in zip(starts, torch.tensor(rates, device=self._device), strict=True):
            self.gradient(batch)
            self._optimiser.step(rate.float())
        self._n_steps += len(rates)
        self._optimiser.refresh(self._n_steps)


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
