"""The identifiable variational autoencoder (Khemakhem et al. 2020), the baseline of S G.1."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor, nn

from ratiolearn.book.experiments.ivae_pass import BOUND, AutoencoderPass
from ratiolearn.ratios.encoders import ReluEncoder, parameter
from ratiolearn.ratios.pairs import aligned_pairs
from ratiolearn.ratios.training.fused.engine import PASSES
from ratiolearn.ratios.training.stint import Stint
from ratiolearn.ratios.training.trainer import minimise
from ratiolearn.training import Recipe
from ratiolearn.unmixing.preparation.samples import check_count
from ratiolearn.unmixing.preparation.tables import whitened_table
from ratiolearn.unmixing.preparation.whitening import gamma_whitening


@dataclass(eq=False, repr=False, kw_only=True)
class IdentifiableVAE(TransformerMixin, BaseEstimator):
    """A VAE whose prior gives each latent its own variance in each segment.

    `transform` returns the signed posterior means. As in S G.1 the networks have ReLU layers four
    times as wide as the data, and the data is whitened as it is for `SegmentICA`. It trains on the
    CPU, by Adam with a warm-up and a decay.

    Parameters
    ----------
    n_layers : int
        Depth of the encoder and of the decoder.
    noise : float
        The decoder's standard deviation, in whitened units.
    decay : bool
        False keeps the learning rate constant, as S G.1 does.
    max_steps, learning_rate, random_state
    """

    n_layers: int = 3
    noise: float = 0.1
    max_steps: int = 20_000
    learning_rate: float = 2e-2
    decay: bool = True
    random_state: Any = 0

    def fit(self, X: Any, y: Any, stint: Stint | None = None) -> Self:
        """Fit to (n_samples, n_channels) data and each sample's segment label."""
        X, y = validate_data(self, X, y, dtype=np.float64)
        if not self.noise > 0:
            raise ValueError(f"noise must be positive, not {self.noise!r}.")
        segments, labels = np.unique(y, return_inverse=True)
        self.whitening_ = gamma_whitening(X)
        x, u = whitened_table(X, self.whitening_), torch.as_tensor(labels)
        n_steps = check_count(self.max_steps, "max_steps")
        recipe = Recipe(n_steps, learning_rate=self.learning_rate, precondition=False, clip=0)
        if not self.decay:
            recipe = replace(recipe, warmup_steps=0, decay_fraction=0.0)
        rng = np.random.default_rng(self.random_state)
        n_layers = check_count(self.n_layers, "n_layers")
        self.model_ = _Networks(x.shape[1], len(segments), n_layers, self.noise, rng)
        run = minimise(self.model_, aligned_pairs(x, u), recipe, rng, stint)
        self.loss_curve_ = np.array(list(run.losses.values()))
        return self

    @torch.no_grad()
    def transform(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        x = whitened_table(validate_data(self, X, reset=False), self.whitening_)
        return self.model_.encoder(x).chunk(2, dim=1)[0].double().numpy()


class _Networks(nn.Module):
    """The posterior multiplies a Gaussian that depends on x alone by the segment's prior.

    That is the form of the exact posterior when the decoder is linear, and it lets `transform`
    work without labels.
    """

    def __init__(
        self, d: int, n_segments: int, n_layers: int, noise: float, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self.noise = noise
        self.encoder, self.decoder = (ReluEncoder(d, n, n_layers, 4 * d, rng) for n in (2 * d, d))
        self.prior_log_precision = parameter(np.zeros((n_segments, d)))

    def forward(self, x: Tensor, u: Tensor, *_: Any) -> Tensor:
        """The negative evidence lower bound."""
        estimate, log_sharpness = self.encoder(x).chunk(2, dim=1)
        # Centred where a unit decoder would put it.
        evidence = BOUND * torch.tanh(log_sharpness / BOUND) - 2 * math.log(self.noise)
        prior = self.prior_log_precision[u]
        log_precision = torch.logaddexp(evidence, prior)
        mean = estimate * (evidence - log_precision).exp()
        latent = mean + torch.randn(mean.T.shape).T * (-log_precision / 2).exp()
        misfit = ((self.decoder(latent) - x) / self.noise).square()
        shrinkage = prior - log_precision
        divergence = shrinkage.exp() + prior.exp() * mean.square() - 1 - shrinkage
        return (misfit + divergence).sum(1).mean() / 2


PASSES[_Networks] = AutoencoderPass
