"""Convolutional encoders, for views that are images."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import (
    adaptive_avg_pool2d,
    conv2d,
    layer_norm,
    linear,
    max_pool2d,
)

from ratiolearn.ratios.encoders import parameter
from ratiolearn.ratios.training.fused.convolutions import convolved_sums


class ImageEncoder(nn.Module):
    """Two convolutions with ReLU, a normalisation, an average over positions and a linear layer.

    By default the kernels are 3 × 3, with a 4 × 4 max-pooling between them,
    and the average is over each quarter of the image. ``pooled`` gives the encoder of J section
    5.2, after Tschannen et al. (2019): 5 × 5 kernels of stride 2, and one average over the whole
    image. The first convolution has ``n_hidden`` channels, and the second 128.

    A kernel is stored as a matrix, with a row for each output, so that the optimiser can rotate it.
    """

    def __init__(
        self,
        image_shape: tuple[int, ...],
        n_outputs: int,
        rng: np.random.Generator,
        *,
        n_hidden: int,
        pooled: bool = False,
    ) -> None:
        super().__init__()
        self.image_shape, self.pooled = image_shape, pooled
        first, second, (self.side, n_regions) = n_hidden, 128, (5, 1) if pooled else (3, 4)
        self.pool = min(4, max(1, min(image_shape[1:]) // 3))  # less where it would leave no shape
        # One step of many features at full size could push every logit to one side, for good.
        self.gain = 1.0 if pooled else min(1.0, math.sqrt(8 / n_outputs))

        def draw(gain: float, n_rows: int, n_inputs: int) -> nn.Parameter:
            return parameter(rng.normal(0, math.sqrt(gain / n_inputs), (n_rows, n_inputs)))

        self.kernels = nn.ParameterList(
            [draw(2, first, image_shape[0] * self.side**2), draw(2, second, first * self.side**2)]
        )
        self.biases = nn.ParameterList(parameter(np.zeros(size)) for size in (first, second))
        self.output = draw(1, n_outputs, second * n_regions)
        self.output_bias = parameter(np.zeros(n_outputs))

    def arguments(self) -> dict[str, Any]:
        return {
            "image_shape": self.image_shape,
            "n_outputs": len(self.output),
            "n_hidden": len(self.biases[0]),
            "pooled": self.pooled,
        }

    def forward(self, x: Tensor) -> Tensor:
        """Map n images, flattened or not, to (n, n_outputs)."""
        x = x.reshape(len(x), *self.image_shape)
        # No normalisation has a scale or shift of its own: the linear layer has them.
        if self.pooled:
            x = self._normalised_means(x)
        else:
            x = max_pool2d(self._convolve(x, 0), self.pool, ceil_mode=True).relu()
            x = adaptive_avg_pool2d(self._convolve(x, 1).relu(), 2).permute(0, 2, 3, 1).flatten(1)
            x = layer_norm(x, x.shape[1:])
        return self.gain * linear(x, self.output, self.output_bias)

    def _normalised_means(self, x: Tensor) -> Tensor:
        """Normalising and then averaging needs only a few sums, and no normalised image."""
        (first, second), is_plain = self.kernels, x.dtype == torch.float32 and not x.requires_grad
        if x.is_cpu and is_plain and len(first) % 4 == 0:
            both = convolved_sums(x, first, self.biases[0], second, self.biases[1])
            sums, squares = both[:, :-1], both[:, -1:]
        else:
            y = self._convolve(self._convolve(x, 0, stride=2).relu(), 1, stride=2).relu()
            sums, squares = y.sum((2, 3)), y.square().sum((1, 2, 3))[:, None]
        n_positions = math.prod(-(-size // 4) for size in self.image_shape[1:])
        means = sums / n_positions
        centre = means.mean(1, keepdim=True)
        variance = (squares / (n_positions * len(second)) - centre.square()).relu()
        return (means - centre) * (variance + 1e-5).rsqrt()

    def _convolve(self, x: Tensor, layer: int, stride: int = 1) -> Tensor:
        """Channels come last in the kernel's memory, which makes the CPU twice as fast."""
        matrix = self.kernels[layer]
        kernel = matrix.view(len(matrix), self.side, self.side, -1).permute(0, 3, 1, 2)
        return conv2d(x, kernel, self.biases[layer], stride, self.side // 2)
