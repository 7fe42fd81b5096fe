"""The bends of `ratiolearn.unmixing.maps.flow` as kernels, forwards and backwards.

A backward kernel turns ``errors`` from those of its outputs into those of its inputs, and includes
the bend's own log determinant, of which each column has its entry in ``shares``.
"""

import math
from typing import Any

import numpy as np

from ratiolearn.ratios.training.fused.simd import (
    LANES,
    Floats,
    fill,
    helper,
    kernel,
    load,
    maximum,
    sqrt,
    store,
    total,
    where_positive,
)
from ratiolearn.unmixing.maps.flow import N_PIECES, REACH, SHARPEST_TURN, SPACING
from ratiolearn.unmixing.solvers.flow.likelihood import N_COLUMNS


@helper
def _kink_shape(weights: Floats) -> tuple[float, float]:
    """The turn, and the square of the softness."""
    return SHARPEST_TURN * math.tanh(weights[0]), math.exp(4 * weights[1] - 2)


@kernel
def kink(weights: Floats, inputs: Floats, outputs: Floats) -> None:
    for i in range(len(weights)):
        turn, square = _kink_shape(weights[i, 0])
        for t in range(0, N_COLUMNS, LANES):
            x = load(inputs, i, t)
            store(outputs, i, t, x + turn * sqrt(x * x + square))


@kernel
def through_kink(
    weights: Floats, inputs: Floats, errors: Floats, shares: Floats, gradient: Floats
) -> None:
    for i in range(len(weights)):
        turn, square = _kink_shape(weights[i, 0])
        by_turn = by_square = fill(0)
        for t in range(0, N_COLUMNS, LANES):
            x, error = load(inputs, i, t), load(errors, i, t)
            root = sqrt(x * x + square)
            inverse = 1 / root
            slope = 1 + turn * x * inverse
            by_slope = -load(shares, 0, t) / slope
            by_ratio = by_slope * inverse * inverse * inverse
            by_turn += error * root + by_slope * x * inverse
            by_square += error * inverse - by_ratio * x
            store(errors, i, t, error * slope + by_ratio * (turn * square))
        gradient[i, 0, 0] = total(by_turn) * (SHARPEST_TURN - turn**2 / SHARPEST_TURN)
        gradient[i, 0, 1] = total(by_square) * 2 * turn * square


@helper
def _ramp(place: Any) -> tuple[Any, Any]:
    """A rise from 0 to 1, and its integral. A spline is a sum of these, so it needs no look-up."""
    ramp = -maximum(-maximum(place, 0), -1)
    return ramp, ramp * (place - 0.5 * ramp)


@helper
def _integral_at_zero(piece: int) -> float:
    return max(N_PIECES // 2 - piece - 0.5, 0.0)


@helper
def _slopes(weights: Floats, slopes: Floats) -> None:
    mean = 0.0
    for k in range(N_PIECES + 1):
        mean += weights[k] / (N_PIECES + 1)
    for k in range(N_PIECES + 1):
        slopes[k] = math.exp(weights[k] - mean)


@kernel
def spline(weights: Floats, inputs: Floats, outputs: Floats) -> None:
    slopes = np.empty(N_PIECES + 1, np.float32)
    for i in range(len(weights)):
        _slopes(weights[i, 0], slopes)
        for t in range(0, N_COLUMNS, LANES):
            x = load(inputs, i, t)
            place, area = (x + REACH) * (1 / SPACING), fill(0)
            for k in range(N_PIECES):
                area += (_ramp(place - k)[1] - _integral_at_zero(k)) * (slopes[k + 1] - slopes[k])
            store(outputs, i, t, x * slopes[0] + area * SPACING)


@kernel
def through_spline(
    weights: Floats, inputs: Floats, errors: Floats, shares: Floats, gradient: Floats
) -> None:
    slopes = np.empty(N_PIECES + 1, np.float32)
    by_rise = np.empty((N_PIECES + 2, LANES), np.float32)
    for i in range(len(weights)):
        _slopes(weights[i, 0], slopes)
        for k in range(N_PIECES + 2):
            store(by_rise, k, 0, fill(0))
        for t in range(0, N_COLUMNS, LANES):
            x, error = load(inputs, i, t), load(errors, i, t)
            place, slope, bend = (x + REACH) * (1 / SPACING), fill(slopes[0]), fill(0)
            for k in range(N_PIECES):
                slope += _ramp(place - k)[0] * (slopes[k + 1] - slopes[k])
                bend = where_positive(place - k, slopes[k + 1] - slopes[k], bend)
            bend = where_positive(place - N_PIECES, 0, bend)
            by_slope = -load(shares, 0, t) / slope
            store(errors, i, t, error * slope + by_slope * bend * (1 / SPACING))
            store(by_rise, 0, 0, load(by_rise, 0, 0) + error * x + by_slope)
            for k in range(N_PIECES):
                ramp, area = _ramp(place - k)
                more = (area - _integral_at_zero(k)) * (error * SPACING) + by_slope * ramp
                store(by_rise, k + 1, 0, load(by_rise, k + 1, 0) + more)
        mean = 0.0
        for k in range(N_PIECES + 1):
            gradient[i, 0, k] = total(load(by_rise, k, 0) - load(by_rise, k + 1, 0)) * slopes[k]
            mean += gradient[i, 0, k] / (N_PIECES + 1)
        for k in range(N_PIECES + 1):
            gradient[i, 0, k] -= mean
