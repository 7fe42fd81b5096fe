"""Encoders. They draw their first weights from a NumPy generator, never from global state."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn
from torch.nn.functional import linear

PIECE_SEPARATION = 0.1


def parameter(values: ArrayLike) -> nn.Parameter:
    return nn.Parameter(torch.from_numpy(np.array(values, dtype=np.float32, order="C")))


class MaxoutEncoder(nn.Module):
    """``n_layers − 1`` hidden layers of two-piece maxout units, then a linear one (J 5.1.1).

    It starts close to an orthogonal linear map, with the two pieces of each unit slightly apart,
    so training begins with linear ICA and bends the map only as far as the data asks.

    Each of ``layers`` is one matrix with the bias as its last column. A hidden layer has all its
    first pieces above all its second pieces.
    """

    def __init__(
        self, n_inputs: int, n_outputs: int, n_layers: int, width: int, rng: np.random.Generator
    ) -> None:
        super().__init__()
        if min(n_inputs, n_outputs, n_layers, width) < 1:
            raise ValueError("An encoder needs at least one input, output, layer and hidden unit.")
        matrices, so_far = [], np.eye(n_inputs)
        for _ in range(n_layers - 1):
            shared = _orthogonal(width, len(so_far), rng)
            apart = rng.normal(0, PIECE_SEPARATION / np.sqrt(width), shared.shape)
            matrices.append(np.concatenate([shared + apart, shared - apart]))
            so_far = shared @ so_far
        self._embedding = so_far
        matrices.append(_orthogonal(n_outputs, n_inputs, rng) @ so_far.T)
        self.layers = nn.ParameterList(parameter(np.pad(m, [(0, 0), (0, 1)])) for m in matrices)

    def arguments(self) -> dict[str, Any]:
        first, last = self.layers[0], self.layers[-1]
        sizes = {"n_inputs": first.shape[1] - 1, "n_outputs": len(last)}
        return sizes | {"n_layers": len(self.layers), "width": last.shape[1] - 1}

    @torch.no_grad()
    def start_from(self, unmixing: NDArray[np.float64]) -> None:
        """Before training: be close to this (n_outputs, n_inputs) linear map instead."""
        self.layers[-1][:, :-1] = torch.from_numpy(unmixing @ self._embedding.T)

    def forward(self, x: Tensor) -> Tensor:
        """Map (..., n_inputs) to (..., n_outputs), in the precision of x."""
        *hidden, last = (layer.to(x.dtype) for layer in self.layers)
        for layer in hidden:
            x = torch.maximum(*linear(x, layer[:, :-1], layer[:, -1]).chunk(2, dim=-1))
        return linear(x, last[:, :-1], last[:, -1])


class ReluEncoder(nn.Module):
    """``n_layers − 1`` hidden layers of ReLU units, then a linear one (S G.1).

    ``layers`` are stored as in `MaxoutEncoder`, and drawn from the law of torch's own linear layer.
    """

    def __init__(
        self, n_inputs: int, n_outputs: int, n_layers: int, width: int, rng: np.random.Generator
    ) -> None:
        super().__init__()
        sizes = n_inputs, *[width] * (n_layers - 1), n_outputs
        self.layers = nn.ParameterList(
            parameter(rng.uniform(-1, 1, (above, below + 1)) / np.sqrt(below))
            for below, above in pairwise(sizes)
        )

    def forward(self, x: Tensor) -> Tensor:
        for k, layer in enumerate(self.layers):
            x = linear(x.relu() if k else x, layer[:, :-1], layer[:, -1])
        return x


def _orthogonal(n_rows: int, n_columns: int, rng: np.random.Generator) -> NDArray[np.float64]:
    left, _, right = np.linalg.svd(rng.standard_normal((n_rows, n_columns)), full_matrices=False)
    return left @ right
