"""How well `ContrastiveSubspace` and `mutual_information` do with their default settings."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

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
    "independent 5+5": (5, 0.0, lambda z, rng: z),
    "Gaussian 1+1": (1, 2.0, lambda z, rng: z),
    "Gaussian 5+5": (5, 2.0, lambda z, rng: z),
    "elementwise warp": (5, 2.0, lambda z, rng: np.exp(z) + z**3),
    "mixing network": (5, 2.0, lambda z, rng: random_mixing(5, 2, random_state=rng)(z)),
    "rotated cubic": (5, 2.0, lambda z, rng: _rotated(z + z**3 / 3, rng)),
    "quadratic shear": (5, 2.0, _sheared),
}


def table() -> Iterator[Row]:
    groups = defaultdict(list)
    for row in itertools.chain(*on_all_cores(measure, [([seed],) for seed in SEEDS])):
        groups[row["task"], row["metric"]].append(row["value"])
    for (task, metric), values in groups.items():
        yield {"Task": task, "Metric": metric, "Value": spread(values)}


def measure(seeds: Iterable[int]) -> list[dict[str, Any]]:
    """A row for each task, seed and metric. ``seconds`` is the wall time of the fit."""
    rows = []
    for seed in seeds:
        results = {"subspace": _subspace(seed)}
        for name, task in INFORMATION_TASKS.items():
            results[f"mutual information, {name}"] = _information(*task, seed)
        rows += [
            {"task": task, "seed": seed, "metric": metric, "value": value, "seconds": seconds}
            for task, (metrics, seconds) in results.items()
            for metric, value in metrics.items()
        ]
    return rows


def _subspace(seed: int) -> tuple[dict[str, float], float]:
    """The regression is fitted on one half of the test data and judged on the other."""
    rng = np.random.default_rng(seed)
    data = subspace_sources(N_TRAINING + N_TEST, random_state=rng)
    X = random_mixing(10, 2, random_state=rng)(data.values)
    model = ContrastiveSubspace(2, n_layers=2, device="cpu", random_state=seed, progress=False)
    start = time.perf_counter()
    model.fit(X[:N_TRAINING], data.auxiliary[:N_TRAINING])
    seconds = time.perf_counter() - start

    features, truth = np.split(model.transform(X[N_TRAINING:]), 2), data.values[N_TRAINING:]
    known, unknown = np.split(truth, 2)
    predicted = KNeighborsRegressor(50).fit(features[0], known).predict(features[1])
    explained = r2_score(unknown, predicted, multioutput="raw_values")
    return {
        "R2 of the worst source": float(explained[:2].min()),
        "R2 of the best explained nuisance": float(explained[2:].max()),
    }, seconds


def _information(
    n_columns: int, nats: float, warp: Warp, seed: int
) -> tuple[dict[str, float], float]:
    rng = np.random.default_rng(seed)
    noise_variance = np.exp(-2 * nats / n_columns)
    x, noise = rng.standard_normal((2, N_PAIRS, n_columns))
    u = np.sqrt(1 - noise_variance) * x + np.sqrt(noise_variance) * noise
    X, U = (warp(_rotated(view, rng), rng) for view in (x, u))
    start = time.perf_counter()
    result = mutual_information(X, U, device="cpu", random_state=seed)
    seconds = time.perf_counter() - start
    return {"error in nats": result.estimate - nats, "stderr": result.stderr}, seconds
