import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn.book.experiments import catalogue
from ratiolearn.book.experiments.ivae import IdentifiableVAE
from ratiolearn.datasets import random_mixing, segment_sources
from ratiolearn.metrics import mcc
from ratiolearn.ratios.objectives import Objective
from ratiolearn.ratios.pairs import aligned_pairs
from ratiolearn.ratios.training.engines import choose_engine, start_engine
from ratiolearn.training import Recipe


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


@given(
    d=st.integers(1, 6),
    n_layers=st.integers(1, 4),
    batch_size=st.integers(2, 70),
    loudness=st.sampled_from([0.1, 1, 30]),
)
def test_the_fused_loss_and_gradient_equal_autograd(d, n_layers, batch_size, loudness):
    rng = np.random.default_rng(0)
    X, labels = rng.laplace(size=(200, d)), np.arange(200) // 50
    model = IdentifiableVAE(n_layers=n_layers, max_steps=1).fit(X, labels).model_
    model.prior_log_precision.data.copy_(torch.tensor(rng.normal(3, 2, (4, d))))
    pairs = aligned_pairs(torch.tensor(loudness * X).float(), torch.tensor(labels))
    reference, rows = copy.deepcopy(model).double(), rng.integers(200, size=batch_size)
    name, _ = choose_engine("auto", "cpu", [model], Objective())
    engine = start_engine(name, [model], pairs, Recipe(1, batch_size, n_negatives=1))
    engine.passes[0](rng.integers(200, size=batch_size), None)  # must leave nothing behind
    with torch.random.fork_rng([]):
        loss = engine.passes[0](rows, None)
    expected = reference(pairs.x[rows].double(), pairs.u[rows])
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-4)
    for name, parameter in reference.named_parameters():
        tolerance = 1e-3 * parameter.grad.abs().max().item() + 1e-9
        gradient = engine.optimisers[0].gradients[name]
        np.testing.assert_allclose(gradient, parameter.grad, atol=tolerance, err_msg=name)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_by_the_supplements_recipe_both_rivals_have_the_same_hidden_layers():
    runs = catalogue.plan("literal-segments", "full")
    encoders = {}
    for trial, seed in runs[0], runs[-1]:
        posed = trial.pose(seed, "cpu")
        fitted = posed.estimator.set_params(max_steps=1).fit(posed.X[::16], posed.y[::16])
        encoder = fitted.model_.encoder
        encoders[trial.method] = type(encoder).__name__, [w.shape for w in encoder.layers[:-1]]
    assert encoders["RTCL"] == encoders["iVAE"] == ("ReluEncoder", [(20, 6), (20, 21)])
