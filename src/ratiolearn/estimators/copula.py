"""The log density ratio of a Gaussian copula, which can be fitted in closed form."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import rankdata

from ratiolearn.unmixing.preparation.whitening import RANK_TOLERANCE, Array

# At a correlation of 1 the log ratio is infinite.
LARGEST_CORRELATION = 1 - 1e-7


def normal_scores(columns: NDArray) -> Array:
    """Each column's ranks as normal quantiles, which no increasing map of a column can change."""
    return ndtri(rankdata(columns, axis=0) / (len(columns) + 1))


@dataclass(frozen=True)
class GaussianCritic:
    """The log ratio of centred Gaussians, written in their canonical variates."""

    x_axes: Array
    u_axes: Array
    correlations: Array

    @classmethod
    def fit(cls, x: Array, u: Array) -> "GaussianCritic":
        """Canonical correlation analysis of paired rows."""
        white_x, white_u = _sphering(x), _sphering(u)
        cross = (x @ white_x).T @ (u @ white_u) / len(x)
        left, correlations, right = np.linalg.svd(cross, full_matrices=False)
        return cls(white_x @ left, white_u @ right.T, correlations.clip(max=LARGEST_CORRELATION))

    def __call__(self, x: Array, u: Array) -> Array:
        """The logits of every row of x, down, against every row of u, across."""
        h, g, rho = x @ self.x_axes, u @ self.u_axes, self.correlations
        gain = rho / (1 - rho**2)
        a, b = (-np.square(variates) @ (rho * gain) / 2 for variates in (h, g))
        logits = (h * gain) @ g.T
        logits += a[:, None] - np.log1p(-(rho**2)).sum() / 2
        logits += b
        return logits


def _sphering(rows: Array) -> Array:
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    kept = variances > RANK_TOLERANCE * variances[-1]
    return axes[:, kept] / np.sqrt(variances[kept])
