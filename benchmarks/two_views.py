"""How well `ContrastiveSubspace` and `mutual_information` do with their default settings."""

import time
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.stats import ortho_group
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor

from benchmarks.tasks import Row, on_all_cores, spread
from ratiolearn import ContrastiveSubspace, mutual_information
from ratiolearn.datasets import random_mixing, subspace_sources

Array = NDArray[np.float64]
Warp = Callable[[Array, np.random.Generator], Array]

# These two were tuned on seeds below 100.
SEEDS = range(100, 105)
N_TRAINING, N_TEST, N_PAIRS = 20_000, 10_000, 10_000


def _rotated(z: Array, rng: np.random.Generator) -> Array:
    return z @ ortho_group.rvs(z.shape[1], random_state=rng) if z.shape[1] > 1 else z


def _sheared(z: Array, rng: np.random.Generator) -> Array:
    return np.hstack([z[:, :1], z[:, 1:] + z[:, :-1] ** 2 / 2])


# Columns in each view, true nats, and the invertible map that each view goes through.
INFORMATION_TASKS: dict[str, tuple[int, float, Warp]] = {
    "Independent": (5, 0.0, lambda z, rng: z),
    "Gaussian, 1 + 1 columns": (1, 2.0, lambda z, rng: z),
    "Gaussian": (5, 2.0, lambda z, rng: z),
    "Each column through $e^z + z^3$": (5, 2.0, lambda z, rng: np.exp(z) + z**3),
    "Through a two-layer mixing network": (
        5,
        2.0,
        lambda z, rng: random_mixing(5, 2, random_state=rng)(z),
    ),
    "Through $z + z^3/3$, then rotated": (5, 2.0, lambda z, rng: _rotated(z + z**3 / 3, rng)),
    "Through $z_i + z_{i-1}^2/2$": (5, 2.0, _sheared),
}


def subspace() -> Iterator[Row]:
    source, nuisance, seconds = zip(*on_all_cores(_subspace, [[s] for s in SEEDS]), strict=True)
    yield {
        "R² of the less well explained source": spread(source),
        "R² of the best explained nuisance variable": spread(nuisance),
        "Seconds": f"{np.mean(seconds):.0f}",
    }


def information() -> Iterator[Row]:
    for name, (n_columns, nats, warp) in INFORMATION_TASKS.items():
        results = on_all_cores(_information, [(n_columns, nats, warp, seed) for seed in SEEDS])
        estimates, errors, seconds = zip(*results, strict=True)
        yield {
            "Views": name,
            "True nats": f"{nats:g}",
            "Estimate": spread(estimates),
            "stderr": f"{np.mean(errors):.3f}",
            "Seconds": f"{np.mean(seconds):.0f}",
        }


def _subspace(seed: int) -> tuple[float, float, float]:
    """The regression is fitted on one half of the test data and judged on the other."""
    rng = np.random.default_rng(seed)
    data = subspace_sources(N_TRAINING + N_TEST, random_state=rng)
    X = random_mixing(10, 2, random_state=rng)(data.values)
    model = ContrastiveSubspace(2, n_layers=2, device="cpu", random_state=seed, progress=False)
    start = time.process_time()
    model.fit(X[:N_TRAINING], data.auxiliary[:N_TRAINING])
    seconds = time.process_time() - start

    features, truth = np.split(model.transform(X[N_TRAINING:]), 2), data.values[N_TRAINING:]
    known, unknown = np.split(truth, 2)
    predicted = KNeighborsRegressor(50).fit(features[0], known).predict(features[1])
    explained = r2_score(unknown, predicted, multioutput="raw_values")
    return explained[:2].min(), explained[2:].max(), seconds


def _information(n_columns: int, nats: float, warp: Warp, seed: int) -> tuple[float, float, float]:
    rng = np.random.default_rng(seed)
    noise_variance = np.exp(-2 * nats / n_columns)
    x, noise = rng.standard_normal((2, N_PAIRS, n_columns))
    u = np.sqrt(1 - noise_variance) * x + np.sqrt(noise_variance) * noise
    X, U = (warp(_rotated(view, rng), rng) for view in (x, u))
    start = time.process_time()
    result = mutual_information(X, U, device="cpu", random_state=seed)
    return result.estimate, result.stderr, time.process_time() - start
