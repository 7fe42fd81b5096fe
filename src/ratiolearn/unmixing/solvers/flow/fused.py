"""The flow's training step, with hand-written gradients in compiled kernels.

It runs on the CPU whatever the device. A step is too little work to pay for a GPU's launches.
"""

import numpy as np
from numpy.typing import NDArray

from ratiolearn.ratios.training.fused import products
from ratiolearn.ratios.training.fused.optimiser import FusedOptimiser
from ratiolearn.ratios.training.fused.simd import Floats, buffer, kernel
from ratiolearn.ratios.training.recipe import Recipe
from ratiolearn.unmixing.maps.flow import Flow
from ratiolearn.unmixing.solvers.flow import fused_bends
from ratiolearn.unmixing.solvers.flow.fused_likelihood import (
    N_SCRATCH_ROWS,
    changing_errors,
    component_errors,
)
from ratiolearn.unmixing.solvers.flow.likelihood import (
    FIRST_SCORED,
    N_COLUMNS,
    N_WINDOWS,
    ORDER,
    WINDOW,
    Beliefs,
)

BENDS = {
    "kink": (fused_bends.kink, fused_bends.through_kink),
    "spline": (fused_bends.spline, fused_bends.through_spline),
}


class FusedSteps:
    """``has_past`` marks the samples of the (n_signals, n_samples) ``signals`` that are scored.

    Without ``beliefs``, the sources are taken to change.
    """

    def __init__(
        self,
        flow: Flow,
        signals: Floats,
        has_past: NDArray,
        recipe: Recipe,
        beliefs: Beliefs | None,
    ) -> None:
        n_signals = len(signals)
        self._optimiser = optimiser = FusedOptimiser(flow, recipe)
        self._table, self._has_past = np.ascontiguousarray(signals.T), has_past
        self.beliefs = beliefs
        self._values = [buffer(n_signals + 1, N_COLUMNS) for _ in range(len(flow.kinds) + 1)]
        for each in self._values:
            each[-1] = 1
        self._errors = buffer(n_signals, N_COLUMNS), buffer(n_signals, N_COLUMNS)
        self._shares, self._scratch = buffer(1, N_COLUMNS), buffer(N_SCRATCH_ROWS, N_COLUMNS)
        self._parts = [
            (kind, part.weights.detach().numpy(), optimiser.gradients.get(f"parts.{k}.weights"))
            for k, (kind, part) in enumerate(zip(flow.kinds, flow.parts, strict=True))
        ]
        self._first_trained = next(k for k, kind in enumerate(flow.kinds) if kind != "fixed")

    def gradient(self, starts: NDArray) -> dict[str, Floats]:
        values, (errors, spare) = self._values, self._errors
        _gather(self._table, self._has_past, starts, values[0], self._shares)
        for k, (kind, weights, _) in enumerate(self._parts):
            if kind in BENDS:
                BENDS[kind][0](weights, values[k], values[k + 1])
            else:
                products.linear(weights, values[k], values[k + 1], N_COLUMNS)
        if self.beliefs is None:
            changing_errors(values[-1], self._shares, self._scratch, errors)
        else:
            component_errors(values[-1], self._shares, self.beliefs, self._scratch, errors)
        for k in range(len(self._parts) - 1, self._first_trained - 1, -1):
            kind, weights, gradient = self._parts[k]
            if kind in BENDS:
                BENDS[kind][1](weights, values[k], errors, self._shares, gradient)
                continue
            if gradient is not None:
                products.weight_gradient(errors, values[k], gradient, N_COLUMNS)
                _less_inverse(weights, gradient)
            if k > self._first_trained:
                products.linear(weights[:, :-1].T, errors, spare, N_COLUMNS)
                errors, spare = spare, errors
        return self._optimiser.gradients

    def run(self, starts: NDArray, rates: NDArray) -> None:
        self._optimiser.read_state()
        for batch, rate in zip(starts, rates.tolist(), strict=True):
            self.gradient(batch)
            self._optimiser.step(rate)
        self._optimiser.refresh()


@kernel
def _gather(table: Floats, has_past: NDArray, starts: NDArray, x: Floats, shares: Floats) -> None:
    count = 0
    for window, start in enumerate(starts):
        for place in range(ORDER + WINDOW):
            row, column = np.uintp(start + place), np.uintp(place * N_WINDOWS + window)
            for i in range(table.shape[1]):
                x[i, column] = table[row, i]
            shares[0, column] = is_scored = place >= ORDER and has_past[row]
            count += is_scored
    for t in range(FIRST_SCORED, N_COLUMNS):
        shares[0, t] /= count


@kernel
def _less_inverse(weights: Floats, gradient: Floats) -> None:
    """Take away the gradient of log |det|, which Gauss-Jordan elimination gives."""
    n = len(weights)
    both = np.zeros((n, 2 * n))
    for row in range(n):
        both[row, n + row] = 1
        for column in range(n):
            both[row, column] = weights[column, row]
    for k in range(n):
        best = k
        for row in range(k + 1, n):
            best = row if abs(both[row, k]) > abs(both[best, k]) else best
        pivot = 1 / both[best, k]
        for column in range(2 * n):
            both[best, column], both[k, column] = both[k, column], both[best, column] * pivot
        for row in range(n):
            factor = both[row, k] * (row != k)
            for column in range(2 * n):
                both[row, column] -= factor * both[k, column]
    for row in range(n):
        for column in range(n):
            gradient[row, column] -= both[row, n + column]
