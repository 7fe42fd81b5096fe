"""Signals that are shaped like real ones, through linear and nonlinear mixings."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, lfilter, sawtooth, sosfilt, square

from ratiolearn import datasets
from ratiolearn.book.experiments.problems import Mixture
from ratiolearn.datasets.rhythms import resonances

Generator = np.random.Generator
Sources = Callable[[Generator, int], NDArray]
Mixing = Callable[[NDArray], NDArray]
Draw = Callable[[Generator, int], Mixing]


class Kind(NamedTuple):
    """``mixing`` draws the map from a number of unit-variance sources to the channels."""

    sources: Sources
    mixing: Draw
    n_samples: int = 30_000


def autoregressions(count: int, rho: float) -> Sources:
    return lambda rng, n: (
        datasets.autoregressive_sources(n, count, rho=rho, random_state=rng).values
    )


def rhythms(count: int) -> Sources:
    """From 4 to 30 Hz, at 250 samples a second."""
    return lambda rng, n: resonances(n, np.linspace(4, 30, count) / 250, random_state=rng)


def sinusoids(rng: Generator, n: int) -> NDArray:
    return np.sin(np.arange(n)[:, None] * rng.uniform(0.05, 1, 4) + rng.uniform(0, 6, 4))


def waves(rng: Generator, n: int) -> NDArray:
    phases = np.arange(n) * rng.uniform(0.03, 0.15, (3, 1))
    return np.c_[np.sin(phases[0]), square(phases[1]), sawtooth(phases[2])]


def low_passed(rng: Generator, n: int) -> NDArray:
    filters = [butter(2, cutoff, output="sos") for cutoff in np.linspace(0.05, 0.3, 5)]
    return np.transpose([sosfilt(each, rng.laplace(size=n)) for each in filters])


def bursty(rng: Generator, n: int) -> NDArray:
    return datasets.bursty_sources(n, 4, rho=0.8, random_state=rng)


def shot_noise(rng: Generator, n: int) -> NDArray:
    """Pulses that jump and decay, as a calcium trace does, over a little noise."""
    jumps = (rng.random((n, 5)) < 0.03) * rng.exponential(size=(n, 5))
    return lfilter([1], [1, -0.93], jumps + 0.03 * rng.normal(size=(n, 5)), axis=0)


def oscillators(rng: Generator, n: int) -> NDArray:
    """Tones whose phases drift."""
    steps = rng.uniform(0.05, 0.4, 4) + 0.03 * rng.normal(size=(n, 4))
    return np.sin(np.cumsum(steps, axis=0))


def gaussians(count: int, rho: float) -> Sources:
    """With one spectrum, so that any rotation of them is as good as they are."""
    return lambda rng, n: lfilter([1], [1, -rho], rng.normal(size=(n, count)), axis=0)


def layers(count: int) -> Draw:
    return lambda rng, d: datasets.random_mixing(d, count, random_state=rng)


def then(first: Draw, last: Callable[[Generator, NDArray], NDArray]) -> Draw:
    """``last`` gets all the samples at once, so what it draws is the same for all of them."""
    return lambda rng, d: lambda sources: last(rng, first(rng, d)(sources))


saturating = then(layers(1), lambda rng, X: np.tanh(X))
cubic = then(layers(1), lambda rng, X: X + 0.15 * X**3)


def noisy_sensors(first: Draw, n_channels: int, bend: float) -> Draw:
    """Each sensor has a weighted sum, bends it, and adds noise of a tenth of its own size."""

    def sensed(rng: Generator, X: NDArray) -> NDArray:
        sums = X @ rng.normal(size=(X.shape[1], n_channels))
        sums /= sums.std(axis=0)
        bent = np.tanh(bend * sums) if bend else sums
        return bent + 0.1 * bent.std(axis=0) * rng.normal(size=bent.shape)

    return then(first, sensed)


def warp(rng: Generator, d: int) -> Mixing:
    """A linear mixture of the sources plus a smooth function of them all."""
    linear, inner = datasets.random_mixing(d, 1, random_state=rng), rng.normal(size=(d, 3 * d))
    outer = rng.normal(size=(3 * d, d))
    inner, outer = inner / np.linalg.norm(inner, 2), outer / np.linalg.norm(outer, 2)
    # The added term has a Lipschitz constant of at most 1.5, and of under 1 nearly everywhere.
    return lambda sources: linear(sources + 0.5 * np.sin(3 * sources @ inner) @ outer)


def products(rng: Generator, d: int) -> Mixing:
    """Each source's gain and offset depend on the sources before it."""
    linear = datasets.random_mixing(d, 1, random_state=rng)
    gains, offsets = np.triu(rng.normal(size=(2, d, d)), 1) / np.sqrt(d)
    return lambda s: linear(s * np.exp(0.6 * np.tanh(s @ gains)) + 0.4 * np.square(s) @ offsets)


def twist(rng: Generator, d: int) -> Mixing:
    """Two coordinates of a linear mixture turn by an angle that grows with their radius."""

    def twisted(rng: Generator, X: NDArray) -> NDArray:
        plane = X[:, 0] + 1j * X[:, 1]
        plane *= np.exp(0.5j * np.abs(plane))
        return layers(1)(rng, d)(np.c_[plane.real, plane.imag, X[:, 2:]])

    return then(layers(1), twisted)(rng, d)


def too_few_sensors(first: Draw, n_channels: int) -> Draw:
    return then(first, lambda rng, X: X @ rng.normal(size=(X.shape[1], n_channels)))


def delays(rng: Generator, d: int) -> Mixing:
    """Each source reaches each sensor with a delay of its own, of up to 20 samples."""
    weights, lags = rng.normal(size=(d, d)), rng.integers(0, 21, (d, d))
    return lambda s: np.transpose(
        [sum(weights[c, k] * np.roll(s[:, k], lags[c, k]) for k in range(d)) for c in range(d)]
    )


def changing(period: int) -> Draw:
    """The mixing swings between two unrelated ones, and back, every ``period`` samples."""

    def draw(rng: Generator, d: int) -> Mixing:
        first, second = (layers(1)(rng, d) for _ in range(2))

        def mix(sources: NDArray) -> NDArray:
            angles = np.pi * np.arange(len(sources))[:, None] / period
            return np.abs(np.cos(angles)) * first(sources) + np.abs(np.sin(angles)) * second(
                sources
            )

        return mix

    return draw


# The search was tuned on these kinds, with seeds below 200.
SMOOTH = {
    "10 autoregressions, ρ = 0.97, 2 layers": Kind(autoregressions(10, 0.97), layers(2)),
    "10 rhythms, linear": Kind(rhythms(10), layers(1)),
    "6 rhythms, 2 layers": Kind(rhythms(6), layers(2)),
    "4 sinusoids, linear": Kind(sinusoids, layers(1), 10_000),
    "Sine, square and sawtooth, 2 layers": Kind(waves, layers(2), 10_000),
    "8 autoregressions, saturating sensors": Kind(autoregressions(8, 0.95), saturating),
    "6 autoregressions, 2 layers, 3,000 samples": Kind(autoregressions(6, 0.7), layers(2), 3_000),
}
OTHERS = {
    "32 autoregressions, 2 layers": Kind(autoregressions(32, 0.7), layers(2), 60_000),
    "6 sources on 24 noisy channels, 2 layers, bent": Kind(
        autoregressions(6, 0.9), noisy_sensors(layers(2), 24, 0.7)
    ),
    "6 sources on 24 noisy channels, linear": Kind(
        autoregressions(6, 0.9), noisy_sensors(layers(1), 24, 0)
    ),
    "6 autoregressions, 3 layers": Kind(autoregressions(6, 0.7), layers(3)),
    "4 bursty sources, 2 layers": Kind(bursty, layers(2)),
    "5 autoregressions, smooth warp": Kind(autoregressions(5, 0.9), warp),
    "5 low-passed noises, 2 layers": Kind(low_passed, layers(2)),
}
# Nothing was tuned on these.
UNFAMILIAR = {
    "5 pulse trains, 2 layers": Kind(shot_noise, layers(2)),
    "4 drifting tones, cubic sensors": Kind(oscillators, cubic),
    "5 rhythms, products": Kind(rhythms(5), products),
    "4 autoregressions, twist": Kind(autoregressions(4, 0.9), twist),
}
# No method of this kind can recover these sources, or all of them.
HOPELESS = {
    "Gaussian, one spectrum, linear": Kind(gaussians(4, 0.9), layers(1), 20_000),
    "Gaussian, one spectrum, 2 layers": Kind(gaussians(4, 0.9), layers(2), 20_000),
    "7 sources on 4 channels": Kind(autoregressions(7, 0.8), too_few_sensors(layers(1), 4), 20_000),
    "5 sources on 3 channels": Kind(autoregressions(5, 0.8), too_few_sensors(layers(1), 3), 20_000),
    "7 rhythms on 4 channels": Kind(rhythms(7), too_few_sensors(layers(1), 4), 20_000),
    "Delays": Kind(autoregressions(4, 0.8), delays, 20_000),
    "Rhythms with delays": Kind(rhythms(4), delays, 20_000),
    "A mixing that changes once": Kind(autoregressions(4, 0.8), changing(60_000), 20_000),
    "A mixing that changes often": Kind(autoregressions(4, 0.8), changing(3_000), 20_000),
    "6 sources, 3 layers, 300 samples": Kind(autoregressions(6, 0.7), layers(3), 300),
}


def with_bursts(rng: Generator, X: NDArray, share: float = 0.15) -> NDArray:
    """Loud white noise is added to about ``share`` of the samples, in bursts of 50."""
    rows = np.repeat(rng.random(len(X) // 50 + 1) < share, 50)[: len(X)]
    return X + rows[:, None] * 3 * X.std(axis=0) * rng.normal(size=X.shape)


def mixture(kind: Kind, seed: int, has_bursts: bool = False) -> Mixture:
    """The test data is the next 10,000 samples of the same sources, with no bursts."""
    rng = np.random.default_rng(seed)
    sources = kind.sources(rng, kind.n_samples + 10_000)
    sources = (sources - sources.mean(axis=0)) / sources.std(axis=0)
    X, test = np.split(kind.mixing(rng, sources.shape[1])(sources), [kind.n_samples])
    return Mixture(with_bursts(rng, X) if has_bursts else X, test, sources[kind.n_samples :])
