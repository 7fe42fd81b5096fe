"""The loss of `ratiolearn.book.experiments.ivae` and its gradient, for the fused engine."""

from typing import Any

import torch

from ratiolearn.ratios.pairs import Pairs, Rows
from ratiolearn.ratios.training.fused.encoder import FusedEncoder, FusedNetwork
from ratiolearn.ratios.training.fused.optimiser import FusedOptimiser
from ratiolearn.ratios.training.fused.simd import (
    LANES,
    Floats,
    absolute,
    buffer,
    exp,
    fill,
    first_lanes,
    helper,
    kernel,
    load,
    log1p,
    sign,
    sqrt,
    store,
    total,
)
from ratiolearn.training import Recipe

# On the logarithm of the encoder's sharpness, which an outlier could make overflow.
BOUND = 8


class AutoencoderPass:
    """Calling it returns the loss on a batch and writes the gradient into the optimiser."""

    def __init__(self, model: Any, pairs: Pairs, recipe: Recipe, optimiser: FusedOptimiser) -> None:
        assert pairs.u is not None
        self._labels, self._noise, self._n = pairs.u.numpy(), model.noise, recipe.batch_size
        self._encoder = FusedEncoder(optimiser, "encoder", pairs.x, self._n)
        self._decoder = FusedNetwork(optimiser, "decoder", self._encoder.block)
        self._priors, self._draws, self._errors = (
            buffer(pairs.x.shape[1], self._n) for _ in range(3)
        )
        self._table = optimiser.values["prior_log_precision"]
        self._gradient = optimiser.gradients["prior_log_precision"]

    def __call__(self, rows: Rows, _: Any) -> float:
        encoder, decoder, labels, n = self._encoder, self._decoder, self._labels[rows], self._n
        encoder.forward(rows)
        self._priors[:, :n] = self._table.take(labels, axis=0).T
        self._draws[:, :n] = torch.randn(len(self._draws), n).numpy()
        shared = encoder.features, self._priors, self._draws, self._noise**-2, n
        _sample(*shared, decoder.inputs)
        decoder.propagate()
        loss = _misfit(decoder.features, encoder.inputs, self._noise**-2, n, decoder.feature_errors)
        decoder.backward(self._errors)
        loss += _divergence(*shared, self._errors, encoder.feature_errors, labels, self._gradient)
        encoder.backward()
        return loss


@helper
def _posterior(features: Floats, priors: Floats, sharpness: float, i: int, t: int) -> Any:
    """For latent i: the tanh that bounds the evidence, then the precisions of the evidence and of
    the prior, and the posterior's mean and variance."""
    raw = load(features, len(priors) + i, t)
    small = exp(-2 / BOUND * absolute(raw))
    tanh = sign(raw) * (1 - small) / (1 + small)
    evidence, prior = sharpness * exp(BOUND * tanh), exp(load(priors, i, t))
    variance = 1 / (evidence + prior)
    return tanh, evidence, prior, load(features, i, t) * evidence * variance, variance


@kernel
def _sample(
    features: Floats, priors: Floats, draws: Floats, sharpness: float, n: int, latents: Floats
) -> None:
    for i in range(len(priors)):
        for t in range(0, n, LANES):
            _, _, _, mean, variance = _posterior(features, priors, sharpness, i, t)
            store(latents, i, t, mean + load(draws, i, t) * sqrt(variance))


@kernel
def _misfit(rebuilt: Floats, x: Floats, sharpness: float, n: int, errors: Floats) -> float:
    loss = fill(0)
    for i in range(len(x)):
        for t in range(0, n, LANES):
            gap = first_lanes(n - t, load(rebuilt, i, t) - load(x, i, t), 0)
            store(errors, i, t, sharpness / n * gap)
            loss += gap * gap
    return total(loss) * sharpness / (2 * n)


@kernel
def _divergence(
    features: Floats,
    priors: Floats,
    draws: Floats,
    sharpness: float,
    n: int,
    errors: Floats,
    feature_errors: Floats,
    labels: Rows,
    gradient: Floats,
) -> float:
    """Of the posterior from the prior. Its derivatives join the latents' ``errors``, which it uses
    up, and go back to the encoder's features and the priors' ``gradient``."""
    gradient[:] = 0
    loss = fill(0)
    for i in range(len(priors)):
        for t in range(0, n, LANES):
            tanh, evidence, prior, mean, variance = _posterior(features, priors, sharpness, i, t)
            weight, error = first_lanes(n - t, 1 / n, 0), load(errors, i, t)
            trust, shrinkage, cost = evidence * variance, prior * variance, prior * mean * mean
            loss += weight * (cost - trust + log1p(evidence / prior))
            by_mean = error + weight * prior * mean
            by_spread = error * load(draws, i, t) * sqrt(variance) / 2
            # The evidence and the prior move the balance between them in opposite directions.
            by_balance = by_mean * mean * shrinkage + weight * trust * trust / 2
            by_evidence = (by_balance - by_spread * trust) * (1 - tanh * tanh)
            store(feature_errors, i, t, by_mean * trust)
            store(feature_errors, len(priors) + i, t, by_evidence)
            store(errors, i, t, weight * cost / 2 - by_balance - by_spread * shrinkage)
        for t in range(n):
            gradient[labels[t], i] += errors[i, t]
    return total(loss) / 2
