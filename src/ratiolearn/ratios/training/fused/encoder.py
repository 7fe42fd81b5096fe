"""The forward and backward pass of a `MaxoutEncoder`."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from ratiolearn.ratios.pairs import Rows
from ratiolearn.ratios.training.fused import products
from ratiolearn.ratios.training.fused.optimiser import FusedOptimiser
from ratiolearn.ratios.training.fused.simd import Floats, at, buffer, kernel, padded, prefetch


class FusedEncoder:
    """The twin of the encoder ``name``. A batch and its rows at each lag are blocks side by side.

    After `forward`, ``features`` is filled. Fill ``feature_errors`` and call `backward`.
    """

    def __init__(
        self,
        optimiser: FusedOptimiser,
        name: str,
        table: Tensor,
        batch_size: int,
        lags: Sequence[int] = (),
    ) -> None:
        keys = [key for key in optimiser.values if key.startswith(f"{name}.")]
        layers = [optimiser.values[key] for key in keys]
        gradients = [optimiser.gradients[key] for key in keys]
        self._table, self._lags = table.contiguous().numpy(), np.array([0, *lags])
        self.block = padded(batch_size)
        self._n = n = len(self._lags) * self.block
        self._inputs = inputs = [buffer(layer.shape[1], n) for layer in layers]
        for values in inputs:
            values[-1] = 1
        errors = [buffer(len(layer), n) for layer in layers]
        self.features, self.feature_errors = buffer(len(layers[-1]), n), errors[-1]

        self._hidden = list(zip(layers[:-1], inputs, inputs[1:], errors, strict=False))
        self._last = layers[-1], inputs[-1], self.features
        self._downwards = list(zip(layers[1:], errors[1:], errors, strict=False))[::-1]
        self._gradients = list(zip(errors, inputs, gradients, strict=True))

    def forward(self, rows: Rows) -> None:
        _gather(self._table, rows, self._lags, self._inputs[0], self.block)
        for weights, inputs, outputs, gaps in self._hidden:
            products.maxout(weights, inputs, outputs, gaps, self._n)
        products.linear(*self._last, self._n)

    def backward(self) -> None:
        for weights, errors, below in self._downwards:
            products.through_maxout(weights, errors, below, self._n)
        for errors, inputs, gradient in self._gradients:
            products.weight_gradient(errors, inputs, gradient, self._n)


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
