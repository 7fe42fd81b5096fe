"""A rat's position from its place cells, by methods that never see the position.

Each run holds out one quarter of the session. A method turns the firing rates of the rest into two
components. Only then does a read-out, the same for every method, learn the position from them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.ndimage import gaussian_filter1d
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from ratiolearn.datasets.physiology import Track

Encoder = Callable[[NDArray], NDArray]

# In seconds. The rat is on the track throughout.
START, END, BIN = 40.0, 900.0, 0.25
FEWEST_SPIKES = 50
N_COMPONENTS, N_QUARTERS, N_NEIGHBOURS = 2, 4, 25
# The bins on each side of the held-out quarter that are not used, since smoothing reaches there.
MARGIN = 8
NEGLIGIBLE_MEMORY = 0.05
QUADRATIC_INPUTS = 4, 6, 8, 12, 16, 21


class Session(NamedTuple):
    """A row of ``counts`` for each bin and a column for each cell, and the rat's x in each bin."""

    counts: NDArray
    position: NDArray

    @property
    def rates(self) -> NDArray:
        return smoothed(self.counts)


class Split(NamedTuple):
    """The rows of each part, in time order."""

    training: NDArray
    held_out: NDArray


def binned(track: Track) -> Session:
    edges = np.arange(START, END + BIN / 2, BIN)
    counts = np.transpose([np.histogram(times, edges)[0] for times in track.spikes])
    position = np.interp(edges[:-1] + BIN / 2, track.times, track.positions[:, 0])
    return Session(counts[:, counts.sum(axis=0) >= FEWEST_SPIKES], position)


def smoothed(counts: NDArray) -> NDArray:
    """Spikes a second, under a Gaussian window whose standard deviation is one bin."""
    return gaussian_filter1d(counts / BIN, 1.0, axis=0)


def split(n_bins: int, quarter: int) -> Split:
    rows = np.arange(n_bins)
    held_out = np.array_split(rows, N_QUARTERS)[quarter]
    return Split(rows[(rows < held_out[0] - MARGIN) | (rows > held_out[-1] + MARGIN)], held_out)


def autocorrelations(signals: NDArray, lag: int) -> NDArray:
    return np.array([np.corrcoef(each[lag:], each[:-lag])[0, 1] for each in signals.T])


def shortest_lag(counts: NDArray, rng: np.random.Generator) -> int:
    """The first lag at which smoothing alone, applied to shuffled bins, leaves no memory."""
    rates = smoothed(rng.permutation(counts))
    lags = range(1, len(rates))
    return next(lag for lag in lags if autocorrelations(rates, lag).mean() < NEGLIGIBLE_MEMORY)


def slowest_of(encoder: Encoder, rates: NDArray, lag: int) -> Encoder:
    """Keep the components that best remember their value ``lag`` bins before."""
    kept = np.argsort(-autocorrelations(encoder(rates), lag))[:N_COMPONENTS]
    return lambda new: encoder(new)[:, kept]


def slow_features(signals: NDArray, lag: int) -> Encoder:
    """Slow feature analysis: the uncorrelated weighted sums of unit variance that change least."""
    whitening = PCA(1 - 1e-9, whiten=True, svd_solver="full").fit(signals)
    white = whitening.transform(signals)
    changes = white[lag:] - white[:-lag]
    directions = eigh(changes.T @ changes)[1][:, :N_COMPONENTS]
    return lambda new: whitening.transform(new) @ directions


def quadratic_slow_features(rates: NDArray, lag: int) -> Encoder:
    """Of the leading principal components and their products. It takes as many of those components
    as make the features slowest on the last fifth of ``rates``, after a fit to the rest."""

    def fitted(part: NDArray, n_inputs: int) -> Encoder:
        steps = StandardScaler(), PCA(min(n_inputs, part.shape[1])), PolynomialFeatures(2)
        expansion = make_pipeline(*steps).fit(part)
        encoder = slow_features(expansion.transform(part), lag)
        return lambda new: encoder(expansion.transform(new))

    early, late = np.split(rates, [len(rates) * 4 // 5])
    best = max(QUADRATIC_INPUTS, key=lambda n: autocorrelations(fitted(early, n)(late), lag).mean())
    return fitted(rates, best)


def read_out(components: NDArray, position: NDArray, rows: Split) -> dict[str, NDArray]:
    """The two guesses at the held-out position. Both learn from the training rows alone."""
    readers: dict[str, Any] = {
        "straight": LinearRegression(),
        "neighbours": make_pipeline(StandardScaler(), KNeighborsRegressor(N_NEIGHBOURS)),
    }
    known = components[rows.training], position[rows.training]
    return {
        name: reader.fit(*known).predict(components[rows.held_out])
        for name, reader in readers.items()
    }


def scores(components: NDArray, position: NDArray, rows: Split) -> dict[str, float]:
    """The correlation of each guess with the held-out position. A guess may have the wrong sign."""
    return {
        name: float(np.corrcoef(guess, position[rows.held_out])[0, 1])
        for name, guess in read_out(components, position, rows).items()
    }
