"""The forward and backward pass of a `MaxoutEncoder` or a `ReluEncoder`."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from ratiolearn.ratios.pairs import Rows
from ratiolearn.ratios.training.fused import products
from ratiolearn.ratios.training.fused.optimiser import FusedOptimiser
from ratiolearn.ratios.training.fused.simd import Floats, at, buffer, kernel, padded, prefetch


class FusedNetwork:
    """The twin of the network ``name``, for ``n`` samples, each of which is a column.

    Fill ``inputs``, and `propagate` fills ``features``. Then fill ``feature_errors`` and call
    `backward`.
    """

    def __init__(self, optimiser: FusedOptimiser, name: str, n: int) -> None:
        keys = [key for key in optimiser.values if key.startswith(f"{name}.")]
        layers = [optimiser.values[key] for key in keys]
        gradients = [optimiser.gradients[key] for key in keys]
        self._n, inputs = n, [buffer(layer.shape[1], n) for layer in layers]
        for values in inputs:
            values[-1] = 1
        errors = [buffer(len(layer), n) for layer in layers]
        self.inputs, self.features = inputs[0][:-1], buffer(len(layers[-1]), n)
        self.feature_errors = errors[-1]

        has_pieces = len(layers[0]) != len(inputs[-1]) - 1
        self._up = products.maxout if has_pieces else products.relu
        self._down = products.through_maxout if has_pieces else products.through_relu
        self._hidden = list(zip(layers[:-1], inputs, inputs[1:], errors, strict=False))
        self._first, self._last = (layers[0][:, :-1].T, errors[0]), (layers[-1], inputs[-1])
        self._downwards = list(zip(layers[1:], errors[1:], errors, strict=False))[::-1]
        self._gradients = list(zip(errors, inputs, gradients, strict=True))

    def propagate(self) -> None:
        for weights, inputs, outputs, gaps in self._hidden:
            self._up(weights, inputs, outputs, gaps, self._n)
        products.linear(*self._last, self.features, self._n)

    def backward(self, input_errors: Floats | None = None) -> None:
        for weights, errors, below in self._downwards:
            self._down(weights, errors, below, self._n)
        for errors, inputs, gradient in self._gradients:
            products.weight_gradient(errors, inputs, gradient, self._n)
        if input_errors is not None:
            products.linear(*self._first, input_errors, self._n)


class FusedEncoder(FusedNetwork):
    """One that reads a table. A batch and its rows at each lag are blocks side by side."""

    def __init__(
        self,
        optimiser: FusedOptimiser,
        name: str,
        table: Tensor,
        batch_size: int,
        lags: Sequence[int] = (),
    ) -> None:
        self._table, self._lags = table.contiguous().numpy(), np.array([0, *lags])
        self.block = padded(batch_size)
        super().__init__(optimiser, name, len(self._lags) * self.block)

    def forward(self, rows: Rows) -> None:
        _gather(self._table, rows, self._lags, self.inputs, self.block)
        self.propagate()


@kernel
def _gather(table: Floats, rows: Rows, lags: Rows, inputs: Floats, block: int) -> None:
    # Asking for all the rows first overlaps the cache misses of a long recording.
    for row in rows:
        for lag in lags:
            for i in range(0, table.shape[1], 8):
                prefetch(table, row - lag, i)
    for k, lag in enumerate(lags):
        for t, row in enumerate(rows):
            for i in range(table.shape[1]):
                inputs[i, np.uintp(k * block + t)] = at(table, row - lag, i)
