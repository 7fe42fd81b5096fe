"""The objectives of `ratiolearn.ratios.objectives`, with their gradients written out.

``logits`` has the true pairs in row 0 and one shuffle in each further row. Each kernel returns the
loss and overwrites the logits with its derivative, zero in the padding.
"""

import math
from typing import Any

import numpy as np

from ratiolearn.ratios.pairs import Rows
from ratiolearn.ratios.training.fused.simd import (
    LANES,
    Floats,
    absolute,
    exp,
    fill,
    first_lanes,
    greatest,
    helper,
    kernel,
    load,
    log1p,
    maximum,
    store,
    total,
    where_positive,
)


@helper
def _log_sigmoid(x: Any) -> Any:
    """log σ(x) and its derivative σ(−x)."""
    small = exp(-absolute(x))
    return -maximum(-x, 0) - log1p(small), where_positive(x, small, 1) / (1 + small)


@helper
def _expm1(x: Any) -> Any:
    """For x ≤ 0."""
    series = x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
    return where_positive(x + 0.1, series, exp(x) - 1)


@helper
def _largest(logits: Floats, first: int, stop: int, side: float, n: int) -> float:
    largest = fill(-math.inf)
    for row in range(first, stop):
        for column in range(0, n, LANES):
            values = first_lanes(n - column, side * load(logits, row, column), -math.inf)
            largest = maximum(values, largest)
    return greatest(largest)


@helper
def _scale(logits: Floats, first: int, factor: float, n: int) -> None:
    for row in range(first, len(logits)):
        for column in range(0, n, LANES):
            store(logits, row, column, factor * load(logits, row, column))


@kernel
def gamma_cross_entropy(logits: Floats, gamma: float, n: int) -> float:
    """γ = 0 is the logistic objective."""
    power = gamma / (1 + gamma)
    best = max(_largest(logits, 0, 1, 1.0, n), _largest(logits, 1, len(logits), -1.0, n))
    peak = power * greatest(_log_sigmoid(fill((1 + gamma) * best))[0])
    log_likelihood = mean = excess = 0.0
    for row in range(len(logits)):
        side, weight = (1.0, 0.5 / n) if row == 0 else (-1.0, 0.5 / (n * (len(logits) - 1)))
        log_sum = term_sum = excess_sum = fill(0)
        for column in range(0, n, LANES):
            log_sigmoid, slope = _log_sigmoid((1 + gamma) * side * load(logits, row, column))
            exponent = power * log_sigmoid - peak
            term = first_lanes(n - column, exp(exponent), 0)
            log_sum += first_lanes(n - column, log_sigmoid, 0)
            term_sum += term
            excess_sum += first_lanes(n - column, _expm1(exponent), 0)
            store(logits, row, column, -2 * side * weight * _flush(term * slope))
        log_likelihood += weight * total(log_sum)
        mean += weight * total(term_sum)
        excess += weight * total(excess_sum)
    if gamma == 0:
        return -2 * log_likelihood
    _scale(logits, 0, 1 / mean, n)
    return -2 / gamma * (peak + (math.log1p(excess) if mean > 0.5 else math.log(mean)))


@kernel
def donsker_varadhan(logits: Floats, n: int) -> float:
    peak = _largest(logits, 1, len(logits), 1.0, n)
    positive_sum = partition = fill(0)
    for column in range(0, n, LANES):
        positive_sum += first_lanes(n - column, load(logits, 0, column) - peak, 0)
        store(logits, 0, column, first_lanes(n - column, -1 / n, 0))
        for row in range(1, len(logits)):
            term = first_lanes(n - column, exp(load(logits, row, column) - peak), 0)
            partition += term
            store(logits, row, column, _flush(term))
    _scale(logits, 1, 1 / total(partition), n)
    return math.log(total(partition) / (n * (len(logits) - 1))) - total(positive_sum) / n


@kernel
def total_error(errors: Floats, n: int) -> float:
    """The derivative in a constant that is added to every logit."""
    summed = fill(0)
    for row in range(len(errors)):
        for column in range(0, n, LANES):
            summed += load(errors, row, column)
    return total(summed)


@kernel
def multiclass_gamma_cross_entropy(
    logits: Floats, labels: Rows, gamma: float, n: int, sums: Floats
) -> float:
    """Here ``logits`` has a row for each class. ``sums`` is scratch space of two rows."""
    log_posteriors = np.empty(n)
    for t in range(n):
        log_posteriors[t] = logits[labels[t], t]
    for column in range(0, n, LANES):
        peak, partition = fill(-math.inf), fill(0)
        for row in range(len(logits)):
            peak = maximum(load(logits, row, column), peak)
        for row in range(len(logits)):
            term = exp((1 + gamma) * (load(logits, row, column) - peak))
            partition += term
            store(logits, row, column, _flush(term))
        store(sums, 0, column, peak)
        store(sums, 1, column, partition)

    best, excess, log_likelihood = -math.inf, 0.0, 0.0
    for t in range(n):
        log_posteriors[t] = (1 + gamma) * (log_posteriors[t] - sums[0, t]) - math.log(sums[1, t])
        best = max(best, log_posteriors[t])
    power = gamma / (1 + gamma)
    for t in range(n):
        log_likelihood += log_posteriors[t] / n
        term_excess = math.expm1(power * (log_posteriors[t] - best))
        excess += term_excess / n
        sums[0, t] = 1 + term_excess

    for column in range(0, n, LANES):
        weight = first_lanes(n - column, _flush(load(sums, 0, column) / (n * (1 + excess))), 0)
        store(sums, 0, column, weight)
        factor = first_lanes(n - column, weight / load(sums, 1, column), 0)
        for row in range(len(logits)):
            store(logits, row, column, factor * load(logits, row, column))
    for t in range(n):
        logits[labels[t], t] -= sums[0, t]
    return -log_likelihood if gamma == 0 else -(power * best + math.log1p(excess)) / gamma


@helper
def _flush(weight: Any) -> Any:
    """Drop negligible weights before they breed subnormal numbers, which are slow."""
    return where_positive(1e-12 - weight, 0, weight)
