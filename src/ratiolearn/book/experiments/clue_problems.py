"""Sources that are known by something other than their own memory."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from ratiolearn.book.experiments.smooth_problems import (
    Draw,
    Generator,
    Kind,
    Mixing,
    Sources,
    layers,
    then,
)

SEGMENTS = 40 * 512


def by_segment(count: int, reach: float = 0, length: int = 512) -> Sources:
    """Gaussian noise. Each segment has its own loudness, and a level within ± ``reach``."""

    def draw(rng: Generator, n: int) -> NDArray:
        segment, shape = np.arange(n) // length, (n // length + 1, count)
        loudness, level = rng.uniform(0.01, 3, shape), rng.uniform(-reach, reach, shape)
        return level[segment] + loudness[segment] * rng.normal(size=(n, count))

    return draw


def by_hidden_state(count: int, reach: float = 2, stay: float = 0.99) -> Sources:
    """One Markov chain, going round 2 · count + 1 states, sets every level and loudness."""

    def draw(rng: Generator, n: int) -> NDArray:
        shape = 2 * count + 1, count
        state = np.cumsum(rng.random(n) > stay) % shape[0]
        loudness, level = rng.uniform(0.2, 1.5, shape), rng.uniform(-reach, reach, shape)
        return level[state] + loudness[state] * rng.normal(size=(n, count))

    return draw


def swelling(rng: Generator, n: int) -> NDArray:
    """Laplace noise whose loudness drifts smoothly."""
    drift = gaussian_filter1d(rng.normal(size=(n, 6)), 60, axis=0)
    return np.exp(0.6 * drift / drift.std(axis=0)) * rng.laplace(size=(n, 6))


def coupled(count: int, order: int, law: str = "laplace") -> Sources:
    """A vector autoregression with independent innovations and a spectral radius of 0.9."""

    def draw(rng: Generator, n: int) -> NDArray:
        weights = rng.normal(size=(order, count, count))
        companion = np.eye(order * count, k=-count)
        companion[:count] = np.hstack(list(weights))
        shrink = 0.9 / np.abs(np.linalg.eigvals(companion)).max()
        joined = np.hstack([each * shrink ** (lag + 1) for lag, each in enumerate(weights)])
        values = getattr(rng, law)(size=(n, count))
        values -= values.mean(axis=0)
        for t in range(order, n):
            values[t] += joined @ values[t - order : t][::-1].ravel()
        return values

    return draw


def soft_layers(count: int) -> Draw:
    """Layers whose activation is tanh(x) + 0.1 x, as in Khemakhem et al. (2020)."""
    mixing = layers(1)
    for _ in range(count - 1):
        mixing = then(mixing, lambda rng, X: layers(1)(rng, X.shape[1])(np.tanh(X) + 0.1 * X))
    return mixing


def wandering(count: int, slowness: float) -> Sources:
    """A smooth path that is folded back at the walls of a box."""

    def draw(rng: Generator, n: int) -> NDArray:
        speeds = gaussian_filter1d(rng.normal(size=(n, count)), slowness / 5, axis=0)
        return np.abs(np.cumsum(speeds / speeds.std() / slowness, axis=0) % 2 - 1)

    return draw


def tuned_cells(n_cells: int, width: float, peak: float, noise: float = 0) -> Draw:
    """Each cell responds near a place of its own: with a count of spikes, or with added noise."""

    def draw(rng: Generator, d: int) -> Mixing:
        places, peaks = rng.uniform(-1.8, 1.8, (n_cells, d)), peak * rng.lognormal(0, 0.6, n_cells)

        def respond(causes: NDArray) -> NDArray:
            distances = np.square(causes[:, None] - places).sum(axis=2)
            rates = peaks * (0.03 + np.exp(-distances / (2 * width**2)))
            return rates + noise * rng.normal(size=rates.shape) if noise else rng.poisson(rates)

        return lambda causes: respond(causes).astype(float)

    return draw


def shuttling(rng: Generator, n: int) -> NDArray:
    """Runs from one end of a track to the other, with a pause at each."""
    durations = np.c_[rng.gamma(8, 2.5, n // 8), rng.gamma(2, 12, n // 8)].ravel()
    ends = np.arange(len(durations)) // 2 % 2
    return gaussian_filter1d(np.interp(np.arange(n), durations.cumsum(), ends), 2)[:, None]


def unruly_cells(rng: Generator, d: int) -> Mixing:
    """Most prefer one direction of travel, all fire less at rest, and their gains wander. A few
    follow the speed alone, and at rest all burst together now and then."""
    places, widths = rng.uniform(-1.3, 1.3, 22), rng.uniform(0.15, 0.5, 22)
    peaks, headings = rng.lognormal(0, 0.9, 22), rng.choice([-0.9, 0, 0.9], 22, p=[0.4, 0.2, 0.4])
    widths[:3] = 10

    def respond(causes: NDArray) -> NDArray:
        velocity = np.gradient(causes, axis=0) / np.diff(causes, axis=0).std()
        fields = np.exp(-np.square((causes - places) / widths) / 2)
        motion = (0.25 + np.tanh(np.abs(velocity))) * (1 + headings * np.tanh(2 * velocity))
        bursts = (rng.random(causes.shape) < 0.04) * (np.abs(velocity) < 0.2)
        gains = sum(
            gaussian_filter1d(rng.normal(size=fields.shape), time, axis=0) * size * time**0.5
            for time, size in ((4, 0.9), (300, 0.5))
        )
        return rng.poisson(peaks * np.exp(gains) * (0.02 + fields * motion + bursts)).astype(float)

    return respond


# The search was tuned on these kinds, with seeds below 200.
CLUES = {
    "Loudness by segment, 2 layers": Kind(by_segment(5), layers(2), SEGMENTS),
    "Loudness by segment, 4 layers": Kind(by_segment(5), layers(4), SEGMENTS),
    "Level and loudness by segment, 2 layers": Kind(by_segment(5, 3), layers(2), SEGMENTS),
    "Level and loudness by segment, 4 layers": Kind(by_segment(5, 3), layers(4), SEGMENTS),
    "Hidden Markov chain, 2 layers": Kind(by_hidden_state(5), layers(2)),
    "Hidden Markov chain, 4 layers": Kind(by_hidden_state(5), layers(4)),
    "6 coupled sources, linear": Kind(coupled(6, 1), layers(1), 20_000),
}
# Nothing was tuned on these.
UNFAMILIAR_CLUES = {
    "6 swelling noises, 3 layers": Kind(swelling, layers(3)),
    "8 sources by short segment, 2 tanh layers": Kind(by_segment(8, 1, 100), soft_layers(2)),
    "A quick Markov chain with far levels, 3 layers": Kind(by_hidden_state(4, 5, 0.97), layers(3)),
    "4 sources coupled at 3 lags, uniform": Kind(coupled(4, 3, "uniform"), layers(1), 10_000),
    "12 sources coupled at 2 lags, skewed": Kind(coupled(12, 2, "exponential"), layers(1), 20_000),
}
CAUSES = {
    "A track, 22 unruly cells": Kind(shuttling, unruly_cells, 3_000),
    "An open field, 60 cells": Kind(wandering(2, 40), tuned_cells(60, 0.5, 1.0), 6_000),
    "An open field in short bins, 40 cells": Kind(wandering(2, 200), tuned_cells(40, 0.6, 0.2)),
}
UNFAMILIAR_CAUSES = {
    "A field, 30 noisy sensors": Kind(wandering(2, 60), tuned_cells(30, 0.7, 1.0, 0.7), 8_000),
    "A room, 100 cells": Kind(wandering(3, 50), tuned_cells(100, 0.8, 1.0), 12_000),
}
