"""A convolutional encoder, for views that are images."""

import math

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import conv2d, group_norm, linear

from ratiolearn.contrastive.encoders import parameter

KERNEL, STRIDE = 5, 2


class ImageEncoder(nn.Module):
    """Two 5 × 5 convolutions of stride 2 with ReLU, then a linear layer.

    By default they have 16 and 32 channels, and the linear layer sees every position. ``pooled``
    gives the costlier encoder of J section 5.2, after Tschannen et al. (2020): 64 and 128
    channels, layer normalisation, and an average over the positions.
    """

    def __init__(
        self,
        image_shape: tuple[int, ...],
        n_outputs: int,
        rng: np.random.Generator,
        *,
        pooled: bool = False,
    ) -> None:
        super().__init__()
        self.image_shape, self.pooled = image_shape, pooled
        n_colours, *sides = image_shape
        first, second = (64, 128) if pooled else (16, 32)
        n_positions = 1 if pooled else math.prod(-(-side // STRIDE**2) for side in sides)

        def draw(gain: float, *shape: int) -> nn.Parameter:
            return parameter(rng.normal(0, math.sqrt(gain / math.prod(shape[1:])), shape))

        self.kernels = nn.ParameterList(
            [draw(2, first, n_colours, KERNEL, KERNEL), draw(2, second, first, KERNEL, KERNEL)]
        )
        self.biases = nn.ParameterList(parameter(np.zeros(size)) for size in (first, second))
        self.output = draw(1, n_outputs, second * n_positions)
        self.output_bias = parameter(np.zeros(n_outputs))

    def forward(self, x: Tensor) -> Tensor:
        """Map n images, flattened or not, to (n, n_outputs)."""
        x = x.reshape(len(x), *self.image_shape)
        for kernel, bias in zip(self.kernels, self.biases, strict=True):
            x = conv2d(x, kernel, bias, STRIDE, KERNEL // 2).relu()
        if self.pooled:
            # The normalisation needs no scale or shift of its own: the linear layer has them.
            x = group_norm(x, 1).mean((2, 3))
        return linear(x.flatten(1), self.output, self.output_bias)
