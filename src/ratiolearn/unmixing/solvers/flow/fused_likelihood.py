"""The gradient of the cost in `ratiolearn.unmixing.solvers.flow.likelihood`, as a kernel."""

import math
from typing import Any

import numpy as np

from ratiolearn.ratios.training.fused.simd import (
    LANES,
    Floats,
    absolute,
    add_to,
    at,
    exp,
    fill,
    helper,
    kernel,
    load,
    log1p,
    maximum,
    sign,
    store,
    total,
)
from ratiolearn.unmixing.solvers.flow.likelihood import (
    FIRST_SCORED,
    LEAST_DOUBT,
    MOST_OUTLIERS,
    N_COLUMNS,
    N_WINDOWS,
    NOISE_FLOOR,
    ORDER,
    QUIETEST,
    SHARE_MEMORY,
    TAIL,
    Beliefs,
)

# The rows of the scratch buffer. Those from CENTRED on hold a component at each delay.
INLIERS, OUTLIERS, WEIGHTS, VALUES, CENTRED = range(5)
N_SCRATCH_ROWS = CENTRED + ORDER + 1


@kernel
def component_errors(
    components: Floats, shares: Floats, beliefs: Beliefs, scratch: Floats, errors: Floats
) -> None:
    """Fill ``errors`` with the gradient, and bring ``beliefs`` up to date in place."""
    taps, centres, scales, outlier_share = beliefs
    inlier_total = _weigh(components, shares, beliefs, scratch)
    share = min(1 - inlier_total, MOST_OUTLIERS) * (outlier_share[0] > 0)
    outlier_share[0] = share + SHARE_MEMORY * (outlier_share[0] - share)
    moments = np.empty((ORDER + 1, ORDER + 1))
    for i in range(len(taps)):
        _refit_taps(components, i, beliefs, scratch, moments)
        for t in range(0, N_COLUMNS, LANES):
            store(errors, i, t, fill(0))
        for t in range(FIRST_SCORED, N_COLUMNS, LANES):
            store(scratch, VALUES, t, _innovations(components, taps, i, t))
            store(scratch, CENTRED, t, load(components, i, t))
        centres[1, i], spread = _centre(scratch, CENTRED, OUTLIERS, 1 - inlier_total)
        centres[0, i], size = _centre(scratch, VALUES, INLIERS, inlier_total)
        scale = math.sqrt(size**2 + NOISE_FLOOR * spread**2)
        scales[0, i], scales[1, i] = scale, spread

        by_scale = _by_scale(scratch, VALUES, INLIERS, scale)
        by_spread = _by_scale(scratch, CENTRED, OUTLIERS, spread)
        by_spread += by_scale * NOISE_FLOOR * spread / scale
        _to_errors(scratch, VALUES, INLIERS, inlier_total, scale, by_scale * size / scale)
        _to_errors(scratch, CENTRED, OUTLIERS, 1 - inlier_total, spread, by_spread)
        for t in range(FIRST_SCORED, N_COLUMNS, LANES):
            add_to(errors, i, t, load(scratch, CENTRED, t))
            for lag in range(ORDER + 1):
                add_to(errors, i, t - lag * N_WINDOWS, load(scratch, VALUES, t) * at(taps, i, lag))


@kernel
def changing_errors(components: Floats, shares: Floats, scratch: Floats, errors: Floats) -> None:
    """Fill ``errors`` with the gradient for changing sources. A lane holds one window."""
    for i in range(len(errors)):
        power = pull = fill(0)
        for w in range(0, N_WINDOWS, LANES):
            weight = level = own = fill(0)
            for t in range(FIRST_SCORED + w, N_COLUMNS, N_WINDOWS):
                weight += load(shares, 0, t)
                level += load(shares, 0, t) * load(components, i, t)
            for t in range(FIRST_SCORED + w, N_COLUMNS, N_WINDOWS):
                deviation = load(components, i, t) - level / weight
                store(errors, i, t, deviation * load(shares, 0, t))
                own += deviation * load(errors, i, t)
            store(scratch, WEIGHTS, w, weight)
            store(scratch, VALUES, w, own / weight)
            power += own
        for w in range(0, N_WINDOWS, LANES):
            add_to(scratch, VALUES, w, QUIETEST * total(power))
            pull += load(scratch, WEIGHTS, w) / load(scratch, VALUES, w)
        for w in range(0, N_WINDOWS, LANES):
            slope = 1 / load(scratch, VALUES, w) + QUIETEST * total(pull)
            for t in range(w, N_COLUMNS, N_WINDOWS):
                store(errors, i, t, load(errors, i, t) * slope if t >= FIRST_SCORED else fill(0))


@helper
def _innovations(components: Floats, taps: Floats, i: int, t: int) -> Any:
    value = fill(0)
    for lag in range(ORDER + 1):
        value += load(components, i, t - lag * N_WINDOWS) * at(taps, i, lag)
    return value


@helper
def _weigh(components: Floats, shares: Floats, beliefs: Beliefs, scratch: Floats) -> float:
    """Split each sample's share between inlier and outlier, and return the inliers' total."""
    taps, centres, scales, outlier_share = beliefs
    prior = math.log(outlier_share[0] / (1 - outlier_share[0]))
    for i in range(len(taps)):
        prior += math.log(scales[0, i] / scales[1, i])
    inliers = fill(0)
    for t in range(FIRST_SCORED, N_COLUMNS, LANES):
        against = fill(0)
        for i in range(len(taps)):
            error = (_innovations(components, taps, i, t) - centres[0, i]) * (1 / scales[0, i])
            value = (load(components, i, t) - centres[1, i]) * (1 / scales[1, i])
            against += log1p(error * error * (1 / TAIL)) - log1p(value * value * (1 / TAIL))
        odds = exp(-maximum(-(against * ((TAIL + 1) / 2) + prior), -30))
        inlier = load(shares, 0, t) * (1 - LEAST_DOUBT) / (1 + odds)
        store(scratch, INLIERS, t, inlier)
        store(scratch, OUTLIERS, t, load(shares, 0, t) - inlier)
        inliers += inlier
    return total(inliers)


@helper
def _refit_taps(
    components: Floats, i: int, beliefs: Beliefs, scratch: Floats, moments: Any
) -> None:
    taps, centres, scales, _ = beliefs
    weights = fill(0)
    for t in range(FIRST_SCORED, N_COLUMNS, LANES):
        error = (_innovations(components, taps, i, t) - centres[0, i]) * (1 / scales[0, i])
        store(scratch, WEIGHTS, t, load(scratch, INLIERS, t) / (TAIL + error * error))
        weights += load(scratch, WEIGHTS, t)
    for lag in range(ORDER + 1):
        for t in range(FIRST_SCORED, N_COLUMNS, LANES):
            store(scratch, CENTRED + lag, t, load(components, i, t - lag * N_WINDOWS))
        _centre(scratch, CENTRED + lag, WEIGHTS, total(weights))
        for other in range(lag + 1):
            products = fill(0)
            for t in range(FIRST_SCORED, N_COLUMNS, LANES):
                both = load(scratch, CENTRED + lag, t) * load(scratch, CENTRED + other, t)
                products += both * load(scratch, WEIGHTS, t)
            moments[lag, other] = moments[other, lag] = total(products)
    # Gauss-Jordan elimination, with column 0 as the right side. The ridge makes pivoting needless.
    for k in range(1, ORDER + 1):
        moments[k, k] += NOISE_FLOOR * moments[0, 0]
    for k in range(1, ORDER + 1):
        for row in range(1, ORDER + 1):
            factor = moments[row, k] / moments[k, k] * (row != k)
            for column in range(ORDER + 1):
                moments[row, column] -= factor * moments[k, column]
    for k in range(1, ORDER + 1):
        taps[i, k] = -moments[k, 0] / moments[k, k]


@helper
def _centre(scratch: Floats, row: int, by: int, weight: float) -> tuple[float, float]:
    """Take a row's weighted mean out of it. Return that, and the mean magnitude that is left."""
    sums = sizes = fill(0)
    for t in range(FIRST_SCORED, N_COLUMNS, LANES):
        sums += load(scratch, row, t) * load(scratch, by, t)
    centre = total(sums) / weight
    for t in range(FIRST_SCORED, N_COLUMNS, LANES):
        add_to(scratch, row, t, -centre)
        sizes += absolute(load(scratch, row, t)) * load(scratch, by, t)
    return centre, total(sizes) / weight


@helper
def _by_scale(scratch: Floats, row: int, by: int, scale: float) -> float:
    sums = fill(0)
    for t in range(FIRST_SCORED, N_COLUMNS, LANES):
        square = load(scratch, row, t) * load(scratch, row, t)
        sums += load(scratch, by, t) * (1 - (TAIL + 1) * square / (TAIL * scale**2 + square))
    return total(sums) / scale


@helper
def _to_errors(
    scratch: Floats, row: int, by: int, weight: float, scale: float, by_size: float
) -> None:
    """Replace a row of deviations by the cost's gradient at the values before their centring."""
    sums = fill(0)
    for t in range(FIRST_SCORED, N_COLUMNS, LANES):
        x = load(scratch, row, t)
        pull = (TAIL + 1) * x / (TAIL * scale**2 + x * x) + sign(x) * (by_size / weight)
        store(scratch, row, t, pull * load(scratch, by, t))
        sums += load(scratch, row, t)
    mean = total(sums) / weight
    for t in range(FIRST_SCORED, N_COLUMNS, LANES):
        add_to(scratch, row, t, load(scratch, by, t) * -mean)
