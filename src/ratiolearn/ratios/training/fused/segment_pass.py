"""The loss and gradient of a `SegmentModel`."""

import numpy as np

from ratiolearn.ratios.models import SegmentModel
from ratiolearn.ratios.objectives import Objective
from ratiolearn.ratios.pairs import Pairs, Rows
from ratiolearn.ratios.training.fused import objectives, products
from ratiolearn.ratios.training.fused.encoder import FusedEncoder
from ratiolearn.ratios.training.fused.optimiser import FusedOptimiser
from ratiolearn.ratios.training.fused.simd import buffer
from ratiolearn.ratios.training.recipe import Recipe


class SegmentPass:
    """Calling it returns the loss on a batch and writes the gradient into the optimiser."""

    def __init__(
        self, model: SegmentModel, pairs: Pairs, recipe: Recipe, optimiser: FusedOptimiser
    ) -> None:
        assert pairs.u is not None
        self._labels, self._rates, self._n = pairs.u.numpy(), model.critic.rates, recipe.batch_size
        self._encoder = FusedEncoder(optimiser, "encoder", pairs.x, self._n)
        self._values, self._gradients = optimiser.values, optimiser.gradients
        d, n_segments = self._values["critic.weights"].shape
        # The critic as a linear layer, transposed: a row for each magnitude, then the biases.
        self._head = np.zeros((d + 1, n_segments), np.float32)
        self._head_gradient = np.zeros_like(self._head)
        self._magnitudes = buffer(d + 1, self._n)
        self._magnitudes[-1] = 1
        self._logits, self._sums = buffer(n_segments, self._n), buffer(2, self._n)

    def __call__(self, rows: Rows, objective: Objective) -> float:
        encoder, head, head_gradient, n = self._encoder, self._head, self._head_gradient, self._n
        weights, biases = self._values["critic.weights"], self._values["critic.biases"]
        head[:-1] = -np.exp(weights) if self._rates else weights
        head[-1] = biases + weights.sum(0) if self._rates else biases

        encoder.forward(rows)
        np.abs(encoder.features, out=self._magnitudes[:-1])
        products.linear(head.T, self._magnitudes, self._logits, n)
        loss = objectives.multiclass_gamma_cross_entropy(
            self._logits, self._labels[rows], objective.effective_gamma, n, self._sums
        )
        products.weight_gradient(self._magnitudes, self._logits, head_gradient, encoder.block)
        products.linear(head[:-1], self._logits, encoder.feature_errors, n)
        encoder.feature_errors *= np.sign(encoder.features)
        encoder.backward()

        slopes, intercepts = head_gradient[:-1], head_gradient[-1]
        self._gradients["critic.biases"][:] = intercepts
        self._gradients["critic.weights"][:] = (
            slopes * head[:-1] + intercepts if self._rates else slopes
        )
        return loss
