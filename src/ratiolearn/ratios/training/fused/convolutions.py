"""The two strided convolutions of the pooled image encoder, and their gradients, on the CPU.

Images go through in *tiles*, one image to each lane of a vector, so that a tile's activations stay
in the cache and no patch is copied. The taps that fall on the padding, a quarter of all, are
skipped. Only the sums that the normalisation and the pooling need leave the second convolution.

A tile's rows are one vector long. The inner loops reach row r as column r · LANES of row 0, which
spares them a multiplication.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from ratiolearn.ratios.training.fused.simd import (
    LANES,
    REGISTER,
    Floats,
    add_to,
    at,
    fill,
    fill_register,
    helper,
    kernel,
    load,
    load_register,
    maximum,
    store,
    total,
    where_positive,
)

SIDE, STRIDE = 5, 2


class Geometry(NamedTuple):
    """``sources[p, t]`` is the input position that tap t reads for output position p, or −1.

    An input has the channels of each position side by side. Channel c of output position p is at
    row p · ``position_step`` + c · ``channel_step``.
    """

    sources: NDArray[np.int64]
    position_step: int
    channel_step: int


@cache
def _geometries(height: int, width: int, n_hidden: int) -> tuple[Geometry, Geometry]:
    tables = []
    for _ in range(2):
        places = np.pad(
            np.arange(height * width).reshape(height, -1), SIDE // 2, constant_values=-1
        )
        patches = np.lib.stride_tricks.sliding_window_view(places, (SIDE, SIDE))[::STRIDE, ::STRIDE]
        height, width = patches.shape[:2]
        tables.append(patches.reshape(height * width, -1).copy())
    return Geometry(tables[0], n_hidden, 1), Geometry(tables[1], 1, len(tables[1]))


def convolved_sums(images: Tensor, *weights: Tensor) -> Tensor:
    """For each image, each channel's sum over the positions, and last the sum of all squares.

    ``weights`` are the kernel and the bias of each layer in turn. Both layers must have a multiple
    of four channels.
    """
    return _ConvolvedSums.apply([], images, *weights)


class _ConvolvedSums(torch.autograd.Function):
    """Its first argument is a list, in which the forward pass leaves its activations."""

    @staticmethod
    def forward(kept: list[Any], images: Tensor, *weights: Tensor) -> Tensor:
        first, second = _geometries(*images.shape[2:], len(weights[0]))
        inputs = _tiles(images.permute(0, 2, 3, 1).flatten(1))
        hidden, outputs, sums = (
            images.new_empty(len(inputs), n_rows, LANES).numpy()
            for n_rows in (
                len(first.sources) * len(weights[0]),
                len(second.sources) * len(weights[2]),
                len(weights[2]) + 1,
            )
        )
        arrays = [each.detach().contiguous().numpy() for each in weights]
        for k in range(len(inputs)):
            _convolve(*arrays[:2], *first, inputs[k], hidden[k])
            _convolve(*arrays[2:], *second, hidden[k], outputs[k])
            _sum(outputs[k], sums[k])
        kept += first, second, arrays, inputs, hidden, outputs
        return torch.from_numpy(sums).mT.flatten(0, 1)[: len(images)].clone()

    @staticmethod
    def setup_context(context: Any, arguments: Any, output: Tensor) -> None:
        context.kept = arguments[0]

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> Any:
        first, second, arrays, inputs, hidden, outputs = context.kept
        gradients, transposed = [np.zeros_like(each) for each in arrays], arrays[2].T.copy()
        below, errors = (slopes.new_empty(each.shape[1:]).numpy() for each in (hidden, outputs))
        for k, tile in enumerate(_tiles(slopes)):
            _through_sums(tile, outputs[k], errors)
            _add_gradients(errors, hidden[k], *second, *gradients[2:])
            _through_convolution(transposed, errors, second.sources, hidden[k], below)
            _add_gradients(below, inputs[k], *first, *gradients[:2])
        return None, None, *map(torch.from_numpy, gradients)

    @staticmethod
    def vmap(info: Any, axes: Any, _: Any, *tensors: Tensor) -> tuple[Tensor, int]:
        """Stacked models go through one at a time."""
        parts = [
            [tensor] * info.batch_size if axis is None else tensor.unbind(axis)
            for tensor, axis in zip(tensors, axes[1:], strict=True)
        ]
        return torch.stack([convolved_sums(*each) for each in zip(*parts, strict=True)]), 0


def _tiles(rows: Tensor) -> Floats:
    whole = pad(rows.detach(), (0, 0, 0, -len(rows) % LANES))
    return whole.unflatten(0, (-1, LANES)).mT.contiguous().numpy()


@helper
def _four_sums(weights: Floats, row: int, column: int, values: Floats, span: Any, sums: Any) -> Any:
    """Add to each of ``sums`` a row of weights, from ``column`` on, times some rows of values."""
    a, b, c, d = sums
    start, step, count = span
    for i in range(count):
        x = load(values, 0, (start + i * step) * LANES)
        a += x * at(weights, row, column + i)
        b += x * at(weights, row + 1, column + i)
        c += x * at(weights, row + 2, column + i)
        d += x * at(weights, row + 3, column + i)
    return a, b, c, d


@kernel
def _convolve(
    weights: Floats,
    biases: Floats,
    sources: Any,
    position_step: int,
    channel_step: int,
    inputs: Floats,
    outputs: Floats,
) -> None:
    """With a ReLU. The taps of one row of the kernel read consecutive rows of the inputs."""
    n_in, runs = weights.shape[1] // SIDE**2, np.empty((SIDE, 3), np.int64)
    for p in range(len(sources)):
        for row in range(SIDE):
            first, count = 0, 0
            for tap in range(row * SIDE + SIDE - 1, row * SIDE - 1, -1):
                if sources[p, tap] >= 0:
                    first, count = tap, count + 1
            runs[row] = first * n_in, sources[p, first] * n_in, count * n_in
        for o in range(0, len(weights), 4):
            sums = fill(biases[o]), fill(biases[o + 1]), fill(biases[o + 2]), fill(biases[o + 3])
            for row in range(SIDE):
                span = runs[row, 1], 1, runs[row, 2]
                sums = _four_sums(weights, o, runs[row, 0], inputs, span, sums)
            for k in range(4):
                store(outputs, p * position_step + (o + k) * channel_step, 0, maximum(0, sums[k]))


@kernel
def _sum(outputs: Floats, sums: Floats) -> None:
    n_positions, squares = len(outputs) // (len(sums) - 1), fill(0)
    for o in range(len(sums) - 1):
        level = power = fill(0)
        for p in range(n_positions):
            value = load(outputs, o * n_positions + p, 0)
            level, power = level + value, power + value * value
        store(sums, o, 0, level)
        squares += power
    store(sums, len(sums) - 1, 0, squares)


@kernel
def _through_sums(slopes: Floats, outputs: Floats, errors: Floats) -> None:
    n_positions, curving = len(outputs) // (len(slopes) - 1), 2 * load(slopes, len(slopes) - 1, 0)
    for o in range(len(slopes) - 1):
        for row in range(o * n_positions, (o + 1) * n_positions):
            value = load(outputs, row, 0)
            store(errors, row, 0, where_positive(value, load(slopes, o, 0) + curving * value, 0))


@kernel
def _through_convolution(
    transposed: Floats, errors: Floats, sources: Any, hidden: Floats, below: Floats
) -> None:
    """From the errors of the second layer to those of the first, before its ReLU."""
    n_in, zeros = len(transposed) // SIDE**2, (fill(0), fill(0), fill(0), fill(0))
    below[:] = 0
    for p in range(len(sources)):
        span = p, len(sources), transposed.shape[1]
        for tap in range(SIDE**2):
            for c in range(0, n_in if sources[p, tap] >= 0 else 0, 4):
                sums = _four_sums(transposed, tap * n_in + c, 0, errors, span, zeros)
                for k in range(4):
                    add_to(below, sources[p, tap] * n_in + c + k, 0, sums[k])
    for row in range(len(below)):
        store(below, row, 0, where_positive(load(hidden, row, 0), load(below, row, 0), 0))


@helper
def _add_totals(gradient: Floats, row: int, column: int, sums: Any) -> None:
    for k in range(4):
        gradient[np.uintp(row + k), np.uintp(column)] += total(sums[k])


@kernel
def _add_gradients(
    errors: Floats,
    inputs: Floats,
    sources: Any,
    position_step: int,
    channel_step: int,
    gradient: Floats,
    bias_gradient: Floats,
) -> None:
    n_in, rows = gradient.shape[1] // SIDE**2, np.empty((len(sources), 2), np.int64)
    step = channel_step * LANES
    for tap in range(SIDE**2):
        count = 0
        for p in range(len(sources)):
            if sources[p, tap] >= 0:
                rows[count] = p * position_step * LANES, sources[p, tap] * n_in * LANES
                count += 1
        for o in range(0, len(gradient), 4):
            for i in range(0, n_in, 2):
                j = min(i + 1, n_in - 1)
                ai = aj = bi = bj = ci = cj = di = dj = fill_register(0)
                for k in range(count):
                    out, source = rows[k, 0] + o * step, rows[k, 1]
                    for lane in range(0, LANES, REGISTER):
                        x = load_register(inputs, 0, source + i * LANES + lane)
                        y = load_register(inputs, 0, source + j * LANES + lane)
                        error = load_register(errors, 0, out + lane)
                        ai, aj = ai + error * x, aj + error * y
                        error = load_register(errors, 0, out + step + lane)
                        bi, bj = bi + error * x, bj + error * y
                        error = load_register(errors, 0, out + 2 * step + lane)
                        ci, cj = ci + error * x, cj + error * y
                        error = load_register(errors, 0, out + 3 * step + lane)
                        di, dj = di + error * x, dj + error * y
                _add_totals(gradient, o, tap * n_in + i, (ai, bi, ci, di))
                if j > i:
                    _add_totals(gradient, o, tap * n_in + j, (aj, bj, cj, dj))
    for o in range(len(gradient)):
        summed = fill(0)
        for p in range(len(sources)):
            summed += load(errors, p * position_step + o * channel_step, 0)
        bias_gradient[o] += total(summed)
