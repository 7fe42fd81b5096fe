"""Other packages, on the same data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from cebra import CEBRA
from picard import Picard
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import FastICA
from sklearn.pipeline import make_pipeline

from benchmarks.tasks import SEEDS, Row, on_all_cores, solve
from ratiolearn import TemporalICA
from ratiolearn.book.experiments import problems
from ratiolearn.unmixing.preparation.whitening import gamma_whitening

METHODS = "FastICA", "picard", "CEBRA, then FastICA", "TemporalICA"
CONTAMINATIONS = 0.0, 0.1
N_LAYERS = 2


class WhitenedCebra(TransformerMixin, BaseEstimator):
    """CEBRA-Time on lag-1 pairs, given the same robust whitening as our own estimator."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> "WhitenedCebra":
        torch.manual_seed(self.seed)
        self.whitening_ = gamma_whitening(X)
        self.cebra_ = CEBRA(
            model_architecture="offset1-model-mse",
            distance="euclidean",
            conditional="time",
            time_offsets=1,
            output_dimension=X.shape[1],
            num_hidden_units=128,
            batch_size=256,
            learning_rate=3e-3,
            max_iterations=4000,
            device="cpu",
        ).fit(self.whitening_(X))
        return self

    def transform(self, X: Any) -> Any:
        return self.cebra_.transform(self.whitening_(X))


def _solve(method: str, contamination: float, seed: int) -> tuple[float, float]:
    estimators = [
        FastICA(max_iter=1000, random_state=seed),
        Picard(ortho=False, random_state=seed),
        # CEBRA identifies the sources only up to a linear map.
        make_pipeline(WhitenedCebra(seed), FastICA(max_iter=1000, random_state=seed)),
        TemporalICA(n_layers=N_LAYERS, device="cpu", random_state=seed),
    ]
    return solve(
        problems.temporal(seed, N_LAYERS, contamination), estimators[METHODS.index(method)]
    )


def table() -> Iterator[Row]:
    seeds = SEEDS[:1]  # CEBRA takes minutes a fit
    calls = [
        (method, share, seed) for method in METHODS for share in CONTAMINATIONS for seed in seeds
    ]
    results = np.reshape(on_all_cores(_solve, calls), (len(METHODS), len(CONTAMINATIONS), -1, 2))
    for method, (clean, spoiled) in zip(METHODS, results, strict=True):
        yield {
            "Method": method,
            "MCC, clean": f"{clean[:, 0].mean():.3f}",
            f"MCC, ε = {CONTAMINATIONS[1]}": f"{spoiled[:, 0].mean():.3f}",
            "Seconds": f"{np.median([clean[:, 1], spoiled[:, 1]]):.1f}",
        }
