"""MCC on clean test data, with default settings but for the depth."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.tasks import SEEDS, Row, on_all_cores, solve, spread
from ratiolearn import AuxiliaryICA, SegmentICA, TemporalICA, datasets
from ratiolearn.book.experiments import problems

# A name, the task, the estimator, the number of layers and the contamination.
Case = tuple[str, Callable[..., problems.Mixture], Callable[..., Any], int, float]

REPLACED = partial(problems.temporal, generator=datasets.replaced_autoregressive_sources)
SHORT = partial(problems.temporal, n_samples=2000)


def shallow() -> Iterator[Row]:
    cases: list[Case] = [
        ("Temporal", problems.temporal, TemporalICA, n_layers, share)
        for n_layers in (1, 2, 3)
        for share in (0, 0.1, 0.3)
    ]
    cases += [
        ("Temporal, replaced samples", REPLACED, TemporalICA, 2, 0.1),
        ("Temporal, replaced samples", REPLACED, TemporalICA, 2, 0.3),
        ("Temporal, T = 2,000", SHORT, TemporalICA, 2, 0),
    ]
    for n_sources, n_layers in [(5, 2), (10, 3)]:
        for law, share in [("laplace", 0), ("laplace", 0.1), ("mixture", 0.1)]:
            name = f"Segments, {n_sources} sources" + (f", {law} outliers" if share else "")
            task = partial(problems.segments, n_sources=n_sources, outliers=law)
            cases.append((name, task, SegmentICA, n_layers, share))
    return _table([*cases, ("Auxiliary, 5 sources", problems.auxiliary, AuxiliaryICA, 2, 0)])


def deep() -> Iterator[Row]:
    depths = [(4, 0), (4, 0.1), (4, 0.3), (5, 0), (5, 0.3)]
    return _table([("Temporal", problems.temporal, TemporalICA, *depth) for depth in depths])


def _solve(case: Case, seed: int) -> tuple[float, float, float]:
    _, make_task, make_estimator, n_layers, share = case
    task = make_task(seed, n_layers, **({"contamination": share} if share else {}))
    estimator = make_estimator(n_layers=n_layers, device="cpu", random_state=seed)
    score, seconds = solve(task, estimator)
    auc = roc_auc_score(task.is_outlier, estimator.outlier_score(task.X, task.y)) if share else 0
    return score, seconds, auc


def _table(cases: list[Case]) -> Iterator[Row]:
    results = on_all_cores(_solve, [(case, seed) for case in cases for seed in SEEDS])
    for case, runs in zip(cases, np.reshape(results, (len(cases), -1, 3)), strict=True):
        (name, _, _, n_layers, share), (scores, seconds, aucs) = case, runs.T
        yield {
            "Task": name,
            "Layers": str(n_layers),
            "ε": str(share),
            "MCC": spread(scores),
            "Outlier AUC": f"{aucs.mean():.2f}" if share else "",
            "Seconds": f"{np.median(seconds):.0f}",
        }
