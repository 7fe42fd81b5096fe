"""The step of `ratiolearn.ratios.training.optimiser.Optimiser`, on that optimiser's own memory."""

import math

import numpy as np
from numba import njit
from torch import nn

from ratiolearn.ratios.training.fused.products import linear
from ratiolearn.ratios.training.fused.simd import Floats, at, buffer, kernel
from ratiolearn.ratios.training.optimiser import (
    EPSILON,
    MOMENTUM,
    NORM_MEMORY,
    VARIANCE_MEMORY,
    Optimiser,
)
from ratiolearn.ratios.training.recipe import Recipe


class FusedOptimiser:
    """``values`` and ``gradients`` map the names of the model's parameters to arrays."""

    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        self._state = state = Optimiser([model], recipe)
        self.values, self.gradients = (
            {name: view[0].numpy() for name, view in state.views(flat).items()}
            for flat in (state.values, state.gradient)
        )
        self._values, self._gradient = state.values[0].numpy(), state.gradient[0].numpy()
        self._mean, self._variance = state.mean[0].numpy(), state.variance[0].numpy()
        self._penalties = state.penalty[0].numpy(), state.pull[0].numpy()
        self._norm, self._movable = state.typical_norm[0].numpy(), state.movable[0].numpy()
        self.state = state.state
        self._rotations = []
        for rotation in state.rotations:
            gradient = self.gradients[rotation.name]
            n = gradient.shape[1]
            scratch = buffer(max(gradient.shape), n), buffer(max(gradient.shape), n)
            scatter = rotation.scatter[0].numpy()
            self._rotations.append((gradient, buffer(n, n), buffer(n, n), scatter, *scratch))
        self.read_state()

    def step(self, learning_rate: float) -> None:
        self._n_steps += 1
        _penalise_and_clip(
            self._gradient, self._values, *self._penalties, self._norm, float(self._state.clip)
        )
        for gradient, basis, _, scatter, copy, product in self._rotations:
            _add_scatter(gradient, scatter, copy, product)
            _rotate(gradient, basis, product)
        _adam(self._gradient, self._mean, self._variance, self._n_steps, learning_rate)
        for gradient, _, inverse, _, _, product in self._rotations:
            _rotate(gradient, inverse, product)
        _move(self._values, self._gradient, self._movable)

    def refresh(self) -> None:
        self._state.n_steps.fill_(self._n_steps)
        self._state.refresh(self._n_steps)

    def read_state(self) -> None:
        """Before a chunk of steps: copy what the kernels keep in a form of their own."""
        self._n_steps = int(self._state.n_steps)
        for rotation, (_, basis, inverse, *_) in zip(
            self._state.rotations, self._rotations, strict=True
        ):
            basis[:, : len(basis)] = rotation.basis[0].numpy()
            inverse[:, : len(basis)] = rotation.basis[0].numpy().T


@kernel
def _penalise_and_clip(
    gradient: Floats,
    values: Floats,
    penalty: Floats,
    pull: Floats,
    typical_norm: Floats,
    clip: float,
) -> None:
    for i in range(len(gradient)):
        gradient[i] += penalty[i] * values[i] - pull[i]
    if clip:
        norm = math.sqrt(_sum_of_squares(gradient))
        typical = typical_norm[0] if typical_norm[0] > 0 else norm
        allowed = min(norm, clip * typical)
        if allowed < norm:
            for i in range(len(gradient)):
                gradient[i] *= np.float32(allowed / norm)
        typical_norm[0] = NORM_MEMORY * typical + (1 - NORM_MEMORY) * allowed


@njit(fastmath={"reassoc"})
def _sum_of_squares(values: Floats) -> float:
    squares = np.float32(0)
    for i in range(len(values)):
        squares += values[i] * values[i]
    return squares  # type: ignore[return-value]


@kernel
def _add_scatter(gradient: Floats, scatter: Floats, copy: Floats, product: Floats) -> None:
    n = gradient.shape[1]
    for row in range(len(gradient)):
        for i in range(n):
            copy[row, i] = at(gradient, row, i)
    linear(gradient.T, copy, product, n)
    for row in range(n):
        for i in range(n):
            scatter[row, i] += at(product, row, i)


@kernel
def _rotate(gradient: Floats, basis: Floats, product: Floats) -> None:
    linear(gradient, basis, product, len(basis))
    for row in range(len(gradient)):
        for i in range(len(basis)):
            gradient[row, i] = at(product, row, i)


@kernel
def _move(values: Floats, step: Floats, movable: Floats) -> None:
    for i in range(len(values)):
        values[i] -= step[i] * movable[i]


@kernel
def _adam(gradient: Floats, mean: Floats, variance: Floats, step: int, rate: float) -> None:
    """Replace the gradient by the step to take."""
    single = np.float32
    mean_scale = single(rate / (1 - MOMENTUM**step))
    variance_scale = single(1 / (1 - VARIANCE_MEMORY**step))
    # Without it the moments of a dead unit decay into subnormal numbers, which are slow.
    floor = single(1e-25)
    for i in range(len(gradient)):
        moved = mean[i] + single(1 - MOMENTUM) * (gradient[i] - mean[i])
        mean[i] = single(0) if abs(moved) < floor else moved
        variance[i] += single(1 - VARIANCE_MEMORY) * (gradient[i] ** 2 - variance[i]) + floor
        spread = np.sqrt(variance_scale * variance[i]) + single(EPSILON)
        gradient[i] = mean_scale * mean[i] / spread
