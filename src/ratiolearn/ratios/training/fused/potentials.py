"""The potentials of `ratiolearn.ratios.critics`, and their derivatives.

p and q are the lines of the features and of the contexts, with row j · d + i for line j of
component i. A forward kernel adds to row k of ``logits`` the potential of p at t and q at t + k.
A backward kernel reads the loss's derivative from ``logits`` and adds to dp and dq.
"""

import math
from typing import Any

from ratiolearn.ratios.training.fused.simd import (
    LANES,
    Floats,
    absolute,
    add_to,
    exp,
    fill,
    helper,
    kernel,
    load,
    log1p,
    sign,
    sqrt,
    store,
    total,
)


@helper
def _summed_over_shifts(logits: Floats, t: int) -> Any:
    error = fill(0)
    for k in range(len(logits)):
        error += load(logits, k, t)
    return error


@kernel
def ridge(p: Floats, q: Floats, logits: Floats, n: int, d: int, smooth: bool, side: float) -> None:
    """`ElementwiseCritic`."""
    for k in range(len(logits)):
        for t in range(0, n, LANES):
            potential = fill(0)
            for i in range(d):
                size = absolute(load(p, i, t) + load(q, i, t + k))
                if smooth:
                    size += log1p(exp(-2 * size)) - math.log(2)
                marginal = load(p, d + i, t)
                potential += marginal * marginal - size
            add_to(logits, k, t, side * potential)


@kernel
def ridge_backward(
    p: Floats,
    q: Floats,
    logits: Floats,
    n: int,
    d: int,
    smooth: bool,
    side: float,
    dp: Floats,
    dq: Floats,
) -> None:
    for k in range(len(logits)):
        for i in range(d):
            for t in range(0, n, LANES):
                error = side * load(logits, k, t)
                residual = load(p, i, t) + load(q, i, t + k)
                slope = -error * sign(residual)
                if smooth:
                    small = exp(-2 * absolute(residual))
                    slope *= (1 - small) / (1 + small)
                add_to(dp, i, t, slope)
                add_to(dq, i, t + k, slope)
                add_to(dp, d + i, t, 2 * error * load(p, d + i, t))


@kernel
def student(p: Floats, q: Floats, logits: Floats, n: int, weights: Floats, logs: Floats) -> None:
    """`StudentCritic`. ``logs`` keeps the logarithms for the backward pass:
    d rows for the feature's marginal, d for the context's, and d for each shift."""
    d = weights.shape[1]
    for i in range(d):
        for t in range(0, n, LANES):
            marginal = load(p, d + i, t)
            store(logs, i, t, log1p(marginal * marginal))
        for t in range(0, n + len(logits) - 1, LANES):
            marginal = load(q, 2 * d + i, t)
            store(logs, d + i, t, log1p(marginal * marginal))
    for k in range(len(logits)):
        for t in range(0, n, LANES):
            potential = fill(0)
            for i in range(d):
                residual = load(p, i, t) + load(q, i, t + k)
                loudness = load(q, d + i, t + k)
                joint = log1p(residual * residual + loudness * loudness)
                store(logs, (2 + k) * d + i, t, joint)
                potential += (
                    weights[1, i] * load(logs, i, t)
                    + weights[2, i] * load(logs, d + i, t + k)
                    - weights[0, i] * joint
                )
            add_to(logits, k, t, potential)


@kernel
def student_backward(
    p: Floats,
    q: Floats,
    logits: Floats,
    n: int,
    weights: Floats,
    logs: Floats,
    dp: Floats,
    dq: Floats,
    gradient: Floats,
) -> None:
    d = weights.shape[1]
    for i in range(d):
        joint_sum = feature_sum = context_sum = fill(0)
        for t in range(0, n, LANES):
            error, marginal = _summed_over_shifts(logits, t), load(p, d + i, t)
            feature_sum += error * load(logs, i, t)
            add_to(dp, d + i, t, weights[1, i] * error * _log_slope(marginal))
        for k in range(len(logits)):
            for t in range(0, n, LANES):
                error = load(logits, k, t)
                residual = load(p, i, t) + load(q, i, t + k)
                loudness, marginal = load(q, d + i, t + k), load(q, 2 * d + i, t + k)
                joint_sum -= error * load(logs, (2 + k) * d + i, t)
                context_sum += error * load(logs, d + i, t + k)
                slope = -2 * weights[0, i] * error / (1 + residual * residual + loudness * loudness)
                add_to(dp, i, t, slope * residual)
                add_to(dq, i, t + k, slope * residual)
                add_to(dq, d + i, t + k, slope * loudness)
                add_to(dq, 2 * d + i, t + k, weights[2, i] * error * _log_slope(marginal))
        gradient[0, i], gradient[1, i] = total(joint_sum), total(feature_sum)
        gradient[2, i] = total(context_sum)


@helper
def _log_slope(x: Any) -> Any:
    """The derivative of log(1 + x²)."""
    return 2 * x / (1 + x * x)


@kernel
def learned(p: Floats, q: Floats, logits: Floats, n: int, weights: Floats) -> None:
    """`LearnedCritic`. Its weights, read row by row, match the rows of p."""
    for k in range(len(logits)):
        for t in range(0, n, LANES):
            potential = fill(0)
            for row, weight in enumerate(weights.flat):
                z = load(p, row, t) + load(q, row, t + k)
                potential += weight * sqrt(1 + z * z)
            add_to(logits, k, t, potential)


@kernel
def learned_backward(
    p: Floats,
    q: Floats,
    logits: Floats,
    n: int,
    weights: Floats,
    dp: Floats,
    dq: Floats,
    gradient: Floats,
) -> None:
    for row, weight in enumerate(weights.flat):
        weight_sum = fill(0)
        for k in range(len(logits)):
            for t in range(0, n, LANES):
                error, z = load(logits, k, t), load(p, row, t) + load(q, row, t + k)
                unit = sqrt(1 + z * z)
                weight_sum += error * unit
                slope = weight * error * z / unit
                add_to(dp, row, t, slope)
                add_to(dq, row, t + k, slope)
        gradient.flat[row] = total(weight_sum)
