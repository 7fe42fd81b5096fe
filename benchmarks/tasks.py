"""The papers' synthetic problems, and what the tables share."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from tqdm import tqdm

from ratiolearn import datasets
from ratiolearn.metrics import mcc

Row = dict[str, str]

# The defaults were tuned on seeds below 200.
SEEDS = range(200, 205)
N_TEST = 50_000


@dataclass
class Task:
    """``truth`` is what a perfect method returns for ``test``, which has no outliers."""

    X: NDArray
    test: NDArray
    truth: NDArray
    y: NDArray | None = None
    is_outlier: NDArray | None = None

    def solve(self, estimator: Any) -> tuple[float, float]:
        """The MCC on the test data, and the seconds that the fit took."""
        start = time.perf_counter()
        estimator.fit(self.X, self.y)
        seconds = time.perf_counter() - start
        return mcc(self.truth, estimator.transform(self.test)), seconds


def temporal(
    seed: int,
    n_layers: int,
    contamination: float = 0.0,
    n_samples: int = 100_000,
    n_sources: int = 10,
    generator: Callable[..., datasets.Contaminated] = datasets.autoregressive_sources,
) -> Task:
    rng = np.random.default_rng(seed)
    mixing = datasets.random_mixing(n_sources, n_layers, random_state=rng)
    test = generator(N_TEST, n_sources, random_state=rng).values
    data = generator(n_samples, n_sources, contamination=contamination, random_state=rng)
    return Task(mixing(data.values), mixing(test), test, is_outlier=data.is_outlier)


def segments(
    seed: int, n_layers: int, n_sources: int, contamination: float = 0.0, **law: Any
) -> Task:
    """The test data is a fresh draw, with other scales, through the same mixing."""
    rng = np.random.default_rng(seed)
    mixing = datasets.random_mixing(n_sources, n_layers, random_state=rng)
    test = datasets.segment_sources(256, 200, n_sources, random_state=rng).values
    data = datasets.segment_sources(
        n_sources=n_sources, contamination=contamination, random_state=rng, **law
    )
    return Task(mixing(data.values), mixing(test), np.abs(test), data.labels, data.is_outlier)


def auxiliary(seed: int, n_layers: int, n_sources: int = 5) -> Task:
    rng = np.random.default_rng(seed)
    mixing = datasets.random_mixing(n_sources, n_layers, random_state=rng)
    sources, u = datasets.auxiliary_sources(N_TEST + 100_000, n_sources, 10, random_state=rng)
    test = sources[:N_TEST]
    return Task(mixing(sources[N_TEST:]), mixing(test), test, u[N_TEST:])


def on_all_cores(function: Callable[..., Any], calls: Sequence[Iterable[Any]]) -> list[Any]:
    jobs = Parallel(n_jobs=-1, return_as="generator")(delayed(function)(*call) for call in calls)
    return list(tqdm(jobs, total=len(calls), leave=False))


def spread(values: Iterable[float], digits: int = 3) -> str:
    """The mean, then the range."""
    array = np.fromiter(values, float)
    return f"{array.mean():.{digits}f} ({array.min():.{digits}f} to {array.max():.{digits}f})"
