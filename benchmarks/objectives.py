"""The objective that `TemporalICA` chooses, beside each of the three that it chooses among."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from benchmarks.recovery import REPLACED
from benchmarks.tasks import Row, on_all_cores, solve, spread
from ratiolearn import TemporalICA
from ratiolearn.book.experiments import problems
from ratiolearn.book.experiments import smooth_problems as smooth

CHOICES = {("gamma", 1.0): "γ = 1", ("gamma", 2.5): "γ = 2.5", ("dv", 1.0): "DV"}
EIGHT, TWO_LAYERS = smooth.autoregressions(8, 0.7), smooth.layers(2)
# A look at the usual seeds changed how the choice is made.
SEEDS = range(205, 210)


def _stuck(rng: Generator, X: NDArray) -> NDArray:
    return np.where(rng.random((len(X), 1)) < 0.2, X.mean(axis=0) + 3 * X.std(axis=0), X)


def _misplaced(rng: Generator, X: NDArray) -> NDArray:
    return np.where(rng.random((len(X), 1)) < 0.2, rng.permutation(X), X)


def _lost(rng: Generator, X: NDArray) -> NDArray:
    return X * np.repeat(rng.random(len(X) // 10) > 0.1, 10)[:, None]


def _mixed(
    sources: smooth.Sources,
    n_samples: int,
    spoil: Callable[[Generator, NDArray], NDArray] = lambda rng, X: X,
    mixing: smooth.Draw = TWO_LAYERS,
) -> Callable[[int], problems.Mixture]:
    def make(seed: int) -> problems.Mixture:
        clean = smooth.mixture(smooth.Kind(sources, mixing, n_samples), seed)
        return replace(clean, X=spoil(np.random.default_rng([seed, 1]), clean.X))

    return make


CASES = {
    "2,000 samples": (2, partial(problems.temporal, n_layers=2, n_samples=2000)),
    "8,000 samples, 3 layers": (3, partial(problems.temporal, n_layers=3, n_samples=8000)),
    "30% replaced": (2, partial(REPLACED, n_layers=2, contamination=0.3)),
    "20% replaced, 3 layers": (3, partial(REPLACED, n_layers=3, contamination=0.2)),
    "20% stuck at one value": (2, _mixed(EIGHT, 30_000, _stuck)),
    "20% from another time": (2, _mixed(EIGHT, 30_000, _misplaced)),
    "15% in bursts of noise": (2, _mixed(EIGHT, 30_000, smooth.with_bursts)),
    "The same, 4,000 samples": (2, _mixed(EIGHT, 4000, smooth.with_bursts)),
    "6 rhythms, 4,000 samples": (2, _mixed(smooth.rhythms(6), 4000)),
    "5 pulse trains, 4,000 samples": (2, _mixed(smooth.shot_noise, 4000)),
    "5 low-passed noises, 4,000 samples": (2, _mixed(smooth.low_passed, 4000)),
    "10% lost as zeros, 4,000 samples (new)": (2, _mixed(EIGHT, 4000, _lost)),
    "4 drifting tones, 4,000 samples (new)": (2, _mixed(smooth.oscillators, 4000)),
    "A smooth warp, 3,000 samples (new)": (3, _mixed(EIGHT, 3000, mixing=smooth.warp)),
}


def _recoveries(name: str, seed: int) -> tuple[str, dict[str, float]]:
    """The default's fit is the very one that its choice gives when it is named."""
    n_layers, make = CASES[name]
    task, new = make(seed), partial(TemporalICA, n_layers=n_layers, device="cpu", random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        default = new()
        scores = {"Default": solve(task, default)[0]}
        chosen = CHOICES[default.objective_, default.gamma_]
        for (objective, gamma), label in CHOICES.items():
            rival = new(objective=objective, gamma=gamma)
            scores[label] = scores["Default"] if label == chosen else solve(task, rival)[0]
    return chosen, scores


def table() -> Iterator[Row]:
    for name in CASES:
        chosen, scores = zip(*on_all_cores(_recoveries, [(name, s) for s in SEEDS]), strict=True)
        yield {
            "Problem": name,
            "Default": spread(each["Default"] for each in scores),
            "It chose": ", ".join(f"{k} ({n})" for k, n in Counter(chosen).most_common()),
            **{k: f"{np.mean([each[k] for each in scores]):.3f}" for k in CHOICES.values()},
        }
