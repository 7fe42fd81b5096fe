import copy

import flow_reference
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn import datasets
from ratiolearn.training import Recipe
from ratiolearn.unmixing.maps.flow import PARTS, Flow, FlowUnmixing
from ratiolearn.unmixing.solvers.flow.fused import FusedSteps
from ratiolearn.unmixing.solvers.flow.likelihood import N_WINDOWS, first_beliefs


def random_flow(n_signals, kinds, rng, size=0.2):
    flow = Flow(n_signals, kinds)
    for weights in flow.parameters():
        weights.data += torch.tensor(size * rng.normal(size=weights.shape)).float()
    return flow


@pytest.mark.parametrize(
    ("n_signals", "kinds"),
    [
        (1, ["fixed", "matrix"]),
        (3, ["spline", "fixed", "matrix", "kink", "matrix"]),
        (7, ["fixed", "matrix", "kink", "spline", "matrix", "kink", "matrix"]),
    ],
)
@pytest.mark.parametrize("model", ["robust", "plain", "changing"])
def test_the_fused_gradient_is_autograds(n_signals, kinds, model):
    rng = np.random.default_rng(0)
    sources = datasets.autoregressive_sources(2000, n_signals, contamination=0.1, random_state=0)
    signals, has_past = np.ascontiguousarray(sources.values.T, np.float32), rng.random(2000) < 0.9
    flow = random_flow(n_signals, kinds, rng, 0.1)
    beliefs = None if model == "changing" else first_beliefs(n_signals, model == "robust")
    fused = FusedSteps(copy.deepcopy(flow), signals, has_past, Recipe(10), copy.deepcopy(beliefs))
    for starts in rng.integers(0, 1900, (4, N_WINDOWS)):
        ours = np.concatenate([part.ravel() for part in fused.gradient(starts).values()])
        expected, beliefs = flow_reference.gradient(flow, signals, has_past, starts, beliefs)
        np.testing.assert_allclose(ours, expected, atol=2e-4)
        for mine, theirs in zip(fused.beliefs or (), beliefs or (), strict=True):
            np.testing.assert_allclose(mine, theirs, atol=2e-4)


@given(st.integers(1, 4), st.lists(st.sampled_from(sorted(PARTS)), max_size=5), st.integers(0, 99))
def test_a_flow_has_an_exact_inverse_and_determinant(n_signals, kinds, seed):
    rng = np.random.default_rng(seed)
    unmixing = FlowUnmixing(random_flow(n_signals, kinds, rng))
    X = 3 * rng.standard_t(2, (20, n_signals))
    np.testing.assert_allclose(unmixing.inverse(unmixing(X)), X, atol=1e-7)
    moves = [unmixing(X + step) - unmixing(X - step) for step in 1e-6 * np.eye(n_signals)]
    numerical = np.linalg.slogdet(np.stack(moves, axis=-1) / 2e-6)[1]
    np.testing.assert_allclose(unmixing.log_determinants(X), numerical, atol=1e-4)
