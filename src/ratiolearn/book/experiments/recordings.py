"""What the experiments on real recordings share: their methods, and signals locked to events."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import ortho_group
from sklearn.decomposition import PCA, FastICA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ratiolearn import LinearICA, SegmentICA, TemporalICA

METHODS: dict[str, tuple[Any, str]] = {
    "PCL": (TemporalICA, "logistic"),
    "RPCL": (TemporalICA, "gamma"),
    "TCL": (SegmentICA, "logistic"),
    "RTCL": (SegmentICA, "gamma"),
}


def unmixer(method: str, seed: int, device: str, n_layers: int = 1, **settings: Any) -> Any:
    """An unfitted "LinearICA", "FastICA", "random" rotation after whitening, or of ``METHODS``."""
    if method == "LinearICA":
        return LinearICA(check_halves=False, random_state=seed, progress=False)
    if method == "FastICA":
        return FastICA(max_iter=1000, random_state=seed)
    if method == "random":
        rotate = FunctionTransformer(lambda X: X @ ortho_group.rvs(X.shape[1], random_state=seed))
        return make_pipeline(PCA(whiten=True), rotate)
    estimator, objective = METHODS[method]
    shared = {"n_layers": n_layers, "device": device, "random_state": seed, "progress": False}
    return estimator(objective=objective, **shared, **settings)


def new_seed(rng: np.random.Generator) -> int:
    """For a second fit, which must not agree with the first merely by sharing its draws."""
    return int(rng.integers(2**31))


def epochs(signals: NDArray, events: NDArray, before: int, after: int) -> NDArray:
    """The windows around the events that lie wholly inside, as (event, time, column)."""
    inside = events[(events >= before) & (events + after <= len(signals))]
    if len(inside) < 2:
        raise ValueError(f"At least 2 events with whole windows are needed, not {len(inside)}.")
    return signals[inside[:, None] + np.arange(-before, after)]
