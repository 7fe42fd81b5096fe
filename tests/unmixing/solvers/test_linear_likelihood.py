import numpy as np
import pytest
from scipy.linalg import expm
from scipy.signal import lfilter

from ratiolearn.unmixing.solvers.linear.descent import Likelihood, Stopping, descend
from ratiolearn.unmixing.solvers.linear.laws import HEAVY, LIGHT, Counted
from ratiolearn.unmixing.solvers.linear.sources import fit_source

rng = np.random.default_rng(0)
N = 4096
INNOVATIONS = np.array([rng.laplace(size=N), rng.uniform(-1, 1, N), rng.exponential(size=N) - 1])
SOURCES = lfilter([1], [1, -0.6], INNOVATIONS).astype(np.float32)
MASK = rng.random(N) < 0.9


@pytest.mark.parametrize("law", [HEAVY, LIGHT])
def test_weights_and_curvatures_are_the_derivatives_of_the_cost(law):
    innovations, counted = rng.normal(size=64), Counted.of(np.ones(64, bool))
    nudges = 1e-4 * np.eye(64)
    up, down = ([law.cost((innovations + s * e) ** 2, counted) for e in nudges] for s in (1, -1))
    slopes = law.weights(innovations**2, counted) * innovations
    np.testing.assert_allclose(slopes, np.subtract(up, down) / 2e-4, atol=1e-5)
    second = (np.add(up, down) - 2 * law.cost(innovations**2, counted)) / 1e-8
    np.testing.assert_allclose(law.curvatures(innovations**2, counted), second, atol=1e-4)


@pytest.mark.parametrize("order", [0, 3])
def test_the_gradient_is_that_of_the_cost(order):
    likelihood = Likelihood(SOURCES[:, :-5], MASK[:-5], order)
    matrix = np.eye(3) + 0.2 * np.random.default_rng(1).normal(size=(3, 3))
    gradient = likelihood.refit(matrix)[1]
    steps = 1e-2 * np.eye(9).reshape(9, 3, 3)
    up, down = ([likelihood.evaluate(expm(s * D) @ matrix)[0] for D in steps] for s in (1, -1))
    np.testing.assert_allclose(gradient.ravel(), np.subtract(up, down) / 2e-2, atol=2e-3)


def test_each_source_gets_its_own_filter_and_law():
    counted = Counted.of(np.arange(N) >= 2)
    models = [fit_source(source, 2, counted).model.innovations for source in SOURCES]
    assert [model.law for model in models] == [HEAVY, LIGHT, HEAVY]
    for model in models:
        np.testing.assert_allclose(model.taps / model.taps[0], [1, -0.6, 0], atol=0.06)
    assert models[2].offset < -0.1


def test_only_the_free_pairs_move():
    start = np.eye(3) + 0.3 * (1 - np.eye(3))
    free = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]], bool)
    found = descend(Likelihood(SOURCES, MASK, 2, free), start, Stopping(0.1, 50)).matrix
    step = found @ np.linalg.inv(start)
    assert np.abs(step[free]).min() > 0.05
    np.testing.assert_allclose(step[~free & ~np.eye(3, dtype=bool)], 0, atol=1e-12)
