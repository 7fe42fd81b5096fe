"""The random invertible network that turns sources into observations (J eq 8)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ratiolearn.datasets.seeds import Seed

CALIBRATION_DRAWS = 1000


@dataclass(frozen=True)
class MixingNetwork:
    """Square matrices with a leaky ReLU between them, and none after the last."""

    matrices: tuple[NDArray[np.float64], ...]
    slope: float = 0.2

    def __call__(self, sources: ArrayLike) -> NDArray[np.float64]:
        """Mix (n_samples, n_sources) sources."""
        mixed = np.asarray(sources, dtype=np.float64) @ self.matrices[0].T
        for matrix in self.matrices[1:]:
            mixed = np.where(mixed > 0, mixed, self.slope * mixed) @ matrix.T
        return mixed

    def inverse(self, observations: ArrayLike) -> NDArray[np.float64]:
        """The sources that this network maps to ``observations``."""
        unmixed: NDArray = np.asarray(observations, dtype=np.float64)
        for matrix in self.matrices[:0:-1]:
            unmixed = np.linalg.solve(matrix, unmixed.T).T
            unmixed = np.where(unmixed > 0, unmixed, unmixed / self.slope)
        return np.linalg.solve(self.matrices[0], unmixed.T).T


def random_mixing(
    n_sources: int, n_layers: int, *, slope: float = 0.2, random_state: Seed = None
) -> MixingNetwork:
    """Draw a mixing network. One layer is a linear mixture.

    The papers leave the law of the weights open, so this follows Hyvärinen and Morioka (2017):
    entries uniform on (−1, 1) and columns of unit length, drawn again until the condition number
    is among the best quarter of such draws.
    """
    if n_sources < 1 or n_layers < 1:
        raise ValueError(
            f"n_sources and n_layers must be at least 1, not {n_sources} and {n_layers}."
        )
    if not slope > 0:
        raise ValueError(f"slope must be positive for the mixing to be invertible, not {slope}.")
    rng = np.random.default_rng(random_state)

    def draw() -> NDArray[np.float64]:
        matrix = rng.uniform(-1, 1, (n_sources, n_sources))
        return matrix / np.linalg.norm(matrix, axis=0)

    limit = np.quantile([np.linalg.cond(draw()) for _ in range(CALIBRATION_DRAWS)], 0.25)
    matrices: list[NDArray[np.float64]] = []
    while len(matrices) < n_layers:
        if np.linalg.cond(matrix := draw()) <= limit:
            matrices.append(matrix)
    return MixingNetwork(tuple(matrices), slope)
