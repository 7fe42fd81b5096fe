"""LinearICA beside FastICA, picard and AMICA, on linear mixtures with known sources."""

import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import product
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from benchmarks.linear_methods import METHODS, OURS, fit, fit_or_recall
from benchmarks.tasks import SEEDS, Row, on_all_cores
from ratiolearn import datasets
from ratiolearn.book.experiments.eeg import load_blinking
from ratiolearn.book.experiments.linear_problems import (
    SOURCES,
    SPOILERS,
    UNFAMILIAR,
    linear_mixture,
)
from ratiolearn.datasets.physiology import MOTOR_EEG, load_motor_eeg
from ratiolearn.metrics import mcc


def _recover(sources: str, method: str, spoiler: str, seed: int) -> float:
    task = linear_mixture(sources, spoiler, seed)
    return mcc(task.truth, task.test @ fit_or_recall(method, task.X, seed).T)


def recovery() -> Iterator[Row]:
    """The peers make no claim to resist outliers, so they meet only the clean recordings."""
    columns = {method: (method, "clean") for method in METHODS}
    columns |= {f"{OURS}, {name}": (OURS, name) for name in SPOILERS if name != "clean"}
    seeds = {name: SEEDS[:1] if name == "AMICA" else SEEDS for name in columns}
    calls = [
        (s, *columns[name], seed) for s, name in product(SOURCES, columns) for seed in seeds[name]
    ]
    scores = iter(on_all_cores(_recover, calls))
    for sources in SOURCES:
        row = [[next(scores) for _ in seeds[name]] for name in columns]
        cells = (f"{np.mean(each):.3f}" + f" ({min(each):.3f})" * (len(each) > 1) for each in row)
        name = f"{sources} (new)" if sources in UNFAMILIAR else sources
        yield {"Sources": name} | dict(zip(columns, cells, strict=True))


def _laplace(n_samples: int, n_channels: int) -> NDArray:
    rng = np.random.default_rng(SEEDS[0])
    return rng.laplace(size=(n_samples, n_channels)) @ rng.normal(size=(n_channels, n_channels))


def _autoregressive(n_samples: int, n_channels: int) -> NDArray:
    """Each source has a ρ of its own, from 0 to 0.9."""
    rng = np.random.default_rng(SEEDS[0])
    sources = [
        datasets.autoregressive_sources(n_samples, 1, rho=rho, random_state=rng).values
        for rho in np.linspace(0, 0.9, n_channels)
    ]
    return np.hstack(sources) @ rng.normal(size=(n_channels, n_channels))


def _seconds(method: str, X: NDArray, seed: int) -> float:
    start = time.process_time()
    fit(method, X, seed)
    return time.process_time() - start


def speed() -> Iterator[Row]:
    """The methods take turns on each seed. AMICA, at minutes a fit, is timed on one problem."""
    eeg = load_blinking().X
    recordings = {"EEG": [eeg[:, np.linspace(0, 63, 30).astype(int)], eeg]}
    for name, draw in {"Laplace": _laplace, "Autoregressions": _autoregressive}.items():
        recordings[name] = [draw(30_000, 30), draw(30_000, 64), draw(50_000, 256)]
    for name, sizes in recordings.items():
        for X in sizes:
            seeds, methods = SEEDS[: 3 if X.shape[1] < 100 else 1], (OURS, "picard", "FastICA")
            turns = [[_seconds(method, X, seed) for method in methods] for seed in seeds]
            ours, picard, fastica = np.median(turns, axis=0)
            has_amica = (name, X.shape[1]) == ("EEG", 30)
            yield {
                "Data": name,
                "Channels × samples": f"{X.shape[1]} × {len(X):,}",
                OURS: f"{ours:.2f}",
                "picard": f"{picard:.2f}",
                "FastICA": f"{fastica:.2f}",
                "AMICA": f"{_seconds('AMICA', X, seeds[0]):.0f}" if has_amica else "",
                f"picard ÷ {OURS}": f"{picard / ours:.1f}",
            }


def length() -> Iterator[Row]:
    sizes = (30_000, 32), (120_000, 32), (480_000, 32), (1_920_000, 32), (50_000, 1_024)
    for n_samples, n_channels in sizes:
        seconds = _seconds(OURS, _autoregressive(n_samples, n_channels), SEEDS[0])
        yield {
            "Channels × samples": f"{n_channels:,} × {n_samples:,}",
            "Seconds": f"{seconds:.1f}",
            "Microseconds a sample": f"{1e6 * seconds / n_samples:,.1f}",
        }


def command() -> Iterator[Row]:
    X = load_motor_eeg().channels.to_numpy()
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        words = "-m", "ratiolearn", "separate", MOTOR_EEG.path, "--layers", "1", "--out", folder
        subprocess.run([sys.executable, *words], check=True, capture_output=True)
        ours = time.perf_counter() - start
    yield {"Job": "ratiolearn separate S001R03.edf --layers 1", "Seconds": f"{ours:.1f}"}
    yield {"Job": "picard's fit alone", "Seconds": f"{_seconds('picard', X, SEEDS[0]):.1f}"}
