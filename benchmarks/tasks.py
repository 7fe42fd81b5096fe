"""What the tables share."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from ratiolearn.book.experiments.problems import Mixture

Row = dict[str, str]

# The defaults were tuned on seeds below 200.
SEEDS = range(200, 205)


def solve(task: Mixture, estimator: Any) -> tuple[float, float]:
    """The MCC on the test data, and the seconds that the fit took."""
    start = time.perf_counter()
    estimator.fit(task.X, task.y)
    seconds = time.perf_counter() - start
    return task.recovery(estimator), seconds


def on_all_cores(function: Callable[..., Any], calls: Sequence[Iterable[Any]]) -> list[Any]:
    jobs = Parallel(n_jobs=-1, return_as="generator")(delayed(function)(*call) for call in calls)
    return list(tqdm(jobs, total=len(calls), leave=False))


def spread(values: Iterable[float], digits: int = 3) -> str:
    """The mean, then the range."""
    array = np.fromiter(values, float)
    return f"{array.mean():.{digits}f} ({array.min():.{digits}f} to {array.max():.{digits}f})"
