import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from torch.nn.functional import conv2d, group_norm

from ratiolearn import ContrastiveSubspace
from ratiolearn.estimators.contrastive import fit_together
from ratiolearn.ratios.image_encoder import ImageEncoder


@pytest.mark.parametrize("pooled", [False, True])
@given(shape=st.tuples(st.integers(1, 3), st.integers(1, 14), st.integers(1, 14)))
def test_any_image_is_encoded_flat_or_not(pooled, shape):
    rng = np.random.default_rng(0)
    encoder = ImageEncoder(shape, 3, rng, n_hidden=4, pooled=pooled)
    images = torch.tensor(rng.standard_normal((4, *shape)), dtype=torch.float32)
    assert encoder(images).shape == (4, 3)
    torch.testing.assert_close(encoder(images.flatten(1)), encoder(images))


@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 14), st.integers(1, 28)),
    n_hidden=st.sampled_from([4, 6, 8]),
    n_images=st.integers(1, 40),
)
def test_the_pooled_encoder_is_the_papers_in_value_and_gradient(shape, n_hidden, n_images):
    """Six channels take torch's convolutions, as a GPU does, and the others our own."""
    rng = np.random.default_rng(0)
    encoder = ImageEncoder(shape, 5, rng, n_hidden=n_hidden, pooled=True)
    for bias in encoder.biases:
        bias.data = torch.tensor(rng.normal(0, 0.3, len(bias)), dtype=torch.float32)
    images = x = torch.tensor(rng.standard_normal((n_images, *shape)), dtype=torch.float32)
    for matrix, bias in zip(encoder.kernels, encoder.biases, strict=True):
        x = conv2d(x, matrix.view(len(matrix), 5, 5, -1).permute(0, 3, 1, 2), bias, 2, 2).relu()
    results = []
    for y in encoder(images), group_norm(x, 1).mean((2, 3)) @ encoder.output.T:
        weights = [*encoder.kernels, *encoder.biases]
        results.append([y, *torch.autograd.grad(y.sin().mean(), weights)])
    torch.testing.assert_close(*results, atol=2e-5, rtol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_stacked_pooled_encoders_learn_as_each_does_alone():
    images = np.random.default_rng(0).random((64, 1, 6, 8))
    model = ContrastiveSubspace(2, recipe="paper", max_steps=3)
    alone = [clone(model).set_params(random_state=k).fit(images, images) for k in (0, 1)]
    stacked = [clone(each) for each in alone]
    fit_together(stacked, [(images, images)] * 2)
    for first, second in zip(alone, stacked, strict=True):
        np.testing.assert_allclose(first.loss_curve_, second.loss_curve_, rtol=1e-3)
