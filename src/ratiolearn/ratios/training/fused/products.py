"""Matrix products for layers whose activations are stored as features × samples.

A weight matrix is (n_outputs, n_inputs + 1). Its last column is the bias, which meets a row of
ones below the inputs. A maxout layer holds all its first pieces, then all its second pieces.

Each kernel works on four rows at once. Where fewer are left it repeats the last one, which
writes the same values again and spares a second loop for the remainder.
"""

from typing import Any

from ratiolearn.ratios.training.fused.simd import (
    REGISTER,
    TILE,
    Floats,
    at,
    fill_register,
    fill_tile,
    helper,
    kernel,
    load_register,
    load_tile,
    maximum,
    store,
    total,
    where_positive,
)

Rows = tuple[int, int, int, int]


@helper
def _four(first: int, count: int) -> Rows:
    return first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)


@helper
def _times(weights: Floats, rows: Rows, inputs: Floats, column: int) -> Any:
    a = b = c = d = fill_tile(0)
    for i in range(weights.shape[1]):
        x = load_tile(inputs, i, column)
        a += x * at(weights, rows[0], i)
        b += x * at(weights, rows[1], i)
        c += x * at(weights, rows[2], i)
        d += x * at(weights, rows[3], i)
    return a, b, c, d


@kernel
def linear(weights: Floats, inputs: Floats, outputs: Floats, n: int) -> None:
    """outputs = weights @ inputs, over the first n samples."""
    for column in range(0, n, TILE):
        for first in range(0, len(weights), 4):
            rows = _four(first, len(weights))
            sums = _times(weights, rows, inputs, column)
            for k in range(4):
                store(outputs, rows[k], column, sums[k])


@kernel
def maxout(weights: Floats, inputs: Floats, outputs: Floats, gaps: Floats, n: int) -> None:
    """The larger of two linear pieces. ``gaps`` keeps their difference for the backward pass."""
    width = len(weights) // 2
    for column in range(0, n, TILE):
        for j in range(0, width, 2):
            k = min(j + 1, width - 1)
            a, b, c, d = _times(weights, (j, j + width, k, k + width), inputs, column)
            store(outputs, j, column, maximum(a, b))
            store(outputs, k, column, maximum(c, d))
            store(gaps, j, column, a - b)
            store(gaps, k, column, c - d)


@kernel
def through_maxout(weights: Floats, errors: Floats, below: Floats, n: int) -> None:
    """Send errors back through ``weights`` to the winning pieces of the maxout layer below.

    ``below`` comes in holding that layer's gaps and leaves holding its errors.
    """
    width = weights.shape[1] - 1
    for column in range(0, n, TILE):
        for first in range(0, width, 4):
            rows = _four(first, width)
            sums = _times(weights.T, rows, errors, column)
            for k in range(min(4, width - first)):
                gap = load_tile(below, first + k, column)
                store(below, first + k, column, where_positive(gap, sums[k], 0))
                store(below, first + k + width, column, where_positive(gap, 0, sums[k]))


@kernel
def relu(weights: Floats, inputs: Floats, outputs: Floats, gaps: Floats, n: int) -> None:
    """`maxout` with a second piece of zero."""
    linear(weights, inputs, gaps, n)
    for row in range(len(weights)):
        for column in range(0, n, TILE):
            store(outputs, row, column, maximum(0, load_tile(gaps, row, column)))


@kernel
def through_relu(weights: Floats, errors: Floats, below: Floats, n: int) -> None:
    """`through_maxout` for a layer below that has one piece."""
    for column in range(0, n, TILE):
        for first in range(0, len(below), 4):
            sums = _times(weights.T, _four(first, len(below)), errors, column)
            for k in range(min(4, len(below) - first)):
                gap = load_tile(below, first + k, column)
                store(below, first + k, column, where_positive(gap, sums[k], 0))


@kernel
def weight_gradient(errors: Floats, inputs: Floats, gradient: Floats, n: int) -> None:
    """gradient = errors @ inputs.T. The padding of ``errors`` must be zero."""
    n_outputs, n_inputs = gradient.shape
    for first in range(0, n_outputs, 4):
        a, b, c, d = _four(first, n_outputs)
        for i in range(0, n_inputs, 3):
            j, k = min(i + 1, n_inputs - 1), min(i + 2, n_inputs - 1)
            ai = aj = ak = bi = bj = bk = ci = cj = ck = di = dj = dk = fill_register(0)
            for column in range(0, n, REGISTER):
                x = load_register(inputs, i, column)
                y = load_register(inputs, j, column)
                z = load_register(inputs, k, column)
                error = load_register(errors, a, column)
                ai, aj, ak = ai + error * x, aj + error * y, ak + error * z
                error = load_register(errors, b, column)
                bi, bj, bk = bi + error * x, bj + error * y, bk + error * z
                error = load_register(errors, c, column)
                ci, cj, ck = ci + error * x, cj + error * y, ck + error * z
                error = load_register(errors, d, column)
                di, dj, dk = di + error * x, dj + error * y, dk + error * z
            gradient[a, i], gradient[a, j], gradient[a, k] = total(ai), total(aj), total(ak)
            gradient[b, i], gradient[b, j], gradient[b, k] = total(bi), total(bj), total(bk)
            gradient[c, i], gradient[c, j], gradient[c, k] = total(ci), total(cj), total(ck)
            gradient[d, i], gradient[d, j], gradient[d, k] = total(di), total(dj), total(dk)
