import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from ratiolearn.ratios.image_encoder import ImageEncoder


@pytest.mark.parametrize("pooled", [False, True])
@given(shape=st.tuples(st.integers(1, 3), st.integers(1, 14), st.integers(1, 14)))
def test_any_image_is_encoded_flat_or_not(pooled, shape):
    rng = np.random.default_rng(0)
    encoder = ImageEncoder(shape, 3, rng, pooled=pooled)
    images = torch.tensor(rng.standard_normal((4, *shape)), dtype=torch.float32)
    assert encoder(images).shape == (4, 3)
    torch.testing.assert_close(encoder(images.flatten(1)), encoder(images))


def test_the_pooled_encoder_is_the_papers():
    rng = np.random.default_rng(0)
    encoder = ImageEncoder((1, 14, 28), 5, rng, pooled=True)
    first, second = nn.Conv2d(1, 64, 5, 2, 2, bias=False), nn.Conv2d(64, 128, 5, 2, 2, bias=False)
    for layer, matrix in zip((first, second), encoder.kernels, strict=True):
        layer.weight.data = matrix.detach().view(len(matrix), 5, 5, -1).permute(0, 3, 1, 2)
    stages = [first, nn.ReLU(), second, nn.ReLU(), nn.GroupNorm(1, 128), nn.AdaptiveAvgPool2d(1)]
    images = torch.tensor(rng.standard_normal((4, 1, 14, 28)), dtype=torch.float32)
    expected = nn.Sequential(*stages)(images).flatten(1) @ encoder.output.T
    torch.testing.assert_close(encoder(images), expected)
