"""Outliers that take the place of whole samples."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ratiolearn.datasets.seeds import Seed


class Contaminated(NamedTuple):
    """(n_samples, n_columns) values, and which rows were drawn from the outlier law."""

    values: NDArray[np.float64]
    is_outlier: NDArray[np.bool_]


def draw_outlier_rows(
    n_samples: int, contamination: float, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Mark each row independently with probability ``contamination``."""
    if not 0 <= contamination < 1:
        raise ValueError(f"contamination must lie in [0, 1), not {contamination}.")
    return rng.random(n_samples) < contamination


def replace_with_noise(
    values: ArrayLike, contamination: float, *, scale: float = 3.0, random_state: Seed = None
) -> Contaminated:
    """Replace random rows of a copy by Gaussian noise of standard deviation ``scale`` (S G.2)."""
    rng = np.random.default_rng(random_state)
    replaced = np.array(values, dtype=np.float64)
    is_outlier = draw_outlier_rows(len(replaced), contamination, rng)
    replaced[is_outlier] = rng.normal(0, scale, replaced[is_outlier].shape)
    return Contaminated(replaced, is_outlier)
