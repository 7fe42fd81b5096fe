"""The order and the signs of nonlinear components, which the theory leaves free."""

import numpy as np
from numpy.typing import NDArray

from ratiolearn.metrics import trimmed_correlations


def order_and_signs(components: NDArray, channels: NDArray) -> tuple[NDArray[np.intp], NDArray]:
    """The one that explains most of the channels comes first, and each is signed to correlate
    positively with the channel that it resembles most. The signs are in the old order."""
    loadings = trimmed_correlations(components, channels)
    strongest = np.take_along_axis(loadings, np.abs(loadings).argmax(axis=1)[:, None], 1)[:, 0]
    order = np.argsort(-np.square(loadings).sum(axis=1), kind="stable")
    return order, np.where(strongest < 0, -1.0, 1.0)
