"""Time a step and peak memory, as the data grows."""

import multiprocessing
import resource
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.speed import medians, stepper
from benchmarks.tasks import Row
from ratiolearn import TemporalICA
from ratiolearn.book.experiments import problems

LENGTHS = 100_000, 1_000_000


def table() -> Iterator[Row]:
    for n_channels in (10, 64):
        recordings = [_recording(length, n_channels) for length in LENGTHS]
        timers = [stepper(TemporalICA(), problems.Mixture(X, X, X), "fused") for X in recordings]
        for X, seconds in zip(recordings, medians(*timers), strict=True):
            # A process's peak never falls, so each size gets a fresh one. Forked from a small
            # server, it does not inherit this process's peak.
            with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
                extra = pool.submit(_extra_memory, *X.shape).result()
            yield {
                "Channels": str(n_channels),
                "Samples": f"{len(X):,}",
                "ms a step": f"{1e3 * seconds:.3f}",
                "Extra memory, MB": f"{extra / 1e6:.0f}",
                "In copies of the data": f"{extra / X.nbytes:.1f}",
            }


def _recording(length: int, n_channels: int) -> np.ndarray:
    """Made in place, so that making it sets no peak of its own."""
    X = np.random.default_rng(0).laplace(size=(length, n_channels))
    for t in range(1, length):
        X[t] += 0.3 * X[t - 1]
    return X


def _extra_memory(length: int, n_channels: int) -> int:
    """Growth of the peak resident size over `fit` and `transform`, with the code already loaded."""
    X, ica = _recording(length, n_channels), TemporalICA(max_steps=200, device="cpu")
    ica.fit(X[:2000, :3])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    ica.fit(X).transform(X)
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return growth if sys.platform == "darwin" else 1024 * growth
