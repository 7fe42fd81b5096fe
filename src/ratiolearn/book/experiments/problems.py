"""The papers' synthetic data, each set with its own mixing and with clean test data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ratiolearn import datasets
from ratiolearn.metrics import mcc

N_TEST = 50_000


@dataclass(frozen=True)
class Mixture:
    """``truth`` is what a perfect method returns for ``test``, which has no outliers."""

    X: NDArray
    test: NDArray
    truth: NDArray
    y: NDArray | None = None
    is_outlier: NDArray | None = None

    def recovery(self, estimator: Any) -> float:
        return mcc(self.truth, estimator.transform(self.test))


def temporal(
    seed: int,
    n_layers: int,
    contamination: float = 0.0,
    n_samples: int = 100_000,
    n_sources: int = 10,
    generator: Callable[..., datasets.Contaminated] = datasets.autoregressive_sources,
) -> Mixture:
    """J section 5.1.1. A seed has one mixing and test set at any length or contamination."""
    rng = np.random.default_rng(seed)
    mixing = datasets.random_mixing(n_sources, n_layers, random_state=rng)
    test = generator(N_TEST, n_sources, random_state=rng).values
    data = generator(n_samples, n_sources, contamination=contamination, random_state=rng)
    return Mixture(mixing(data.values), mixing(test), test, is_outlier=data.is_outlier)


def segments(
    seed: int, n_layers: int, n_sources: int, contamination: float = 0.0, **law: Any
) -> Mixture:
    """S G.1. The test data is a fresh draw, with other scales, through the same mixing."""
    rng = np.random.default_rng(seed)
    mixing = datasets.random_mixing(n_sources, n_layers, random_state=rng)
    test = datasets.segment_sources(256, 200, n_sources, random_state=rng).values
    data = datasets.segment_sources(
        n_sources=n_sources, contamination=contamination, random_state=rng, **law
    )
    return Mixture(mixing(data.values), mixing(test), np.abs(test), data.labels, data.is_outlier)


def auxiliary(
    seed: int,
    n_layers: int,
    n_sources: int = 5,
    n_auxiliary: int = 10,
    n_samples: int = 100_000,
    signal_variance: float | None = None,
) -> Mixture:
    """J section 5.1.2."""
    rng = np.random.default_rng(seed)
    mixing = datasets.random_mixing(n_sources, n_layers, random_state=rng)
    sources, u = datasets.auxiliary_sources(
        N_TEST + n_samples,
        n_sources,
        n_auxiliary,
        signal_variance=signal_variance,
        random_state=rng,
    )
    test = sources[:N_TEST]
    return Mixture(mixing(sources[N_TEST:]), mixing(test), test, u[N_TEST:])


def maxout_step_seconds(n_layers: int, n_sources: int = 10) -> float:
    """About what the fused engine takes for 256 pairs on one core."""
    return 1e-4 + 1.3e-4 * max(0.5, n_layers - 1.3) * (n_sources / 10) ** 2
