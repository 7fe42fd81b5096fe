import pytest
import torch

from ratiolearn.book.experiments.ivae import IdentifiableVAE
from ratiolearn.datasets import random_mixing, segment_sources
from ratiolearn.metrics import mcc


def test_unmixes_sources_that_whitening_alone_does_not():
    sources = segment_sources(30, 200, 3, random_state=0)
    X = random_mixing(3, 1, random_state=0)(sources.values)
    state = torch.get_rng_state()
    vae = IdentifiableVAE(n_layers=1, max_steps=2500, learning_rate=0.03, noise=0.3)
    vae.fit(X, sources.labels)
    assert mcc(sources.values, vae.transform(X)) > 0.97 > mcc(sources.values, vae.whitening_(X))
    assert torch.equal(state, torch.get_rng_state())


def test_refuses_a_noise_of_zero():
    sources = segment_sources(3, 20, 2, random_state=0)
    with pytest.raises(ValueError, match="noise must be positive"):
        IdentifiableVAE(noise=0).fit(sources.values, sources.labels)
