"""The likelihood that a flow maximises. `fused_likelihood` computes its gradient.

Each component is an autoregression with Student t innovations. The coefficients are not learned by
descent but solved for on each batch, since smooth signals make them far too sensitive for that. A
sample may instead be an outlier, in all components at once, and then owes nothing to its past. Each
step is one of expectation-maximisation: the last step's model says how likely each sample is to be
an inlier, and the gradient takes those chances as given.

Sources that *change* have another model. Within each window a component is Gaussian noise, with a
level and a loudness that are those of that window alone.

A batch is N_WINDOWS windows of consecutive samples. Its columns hold the first sample of every
window, then the second, and so on, so that a delay is a shift by whole blocks of columns.
"""

from typing import Any, NamedTuple

import numpy as np

ORDER, WINDOW, N_WINDOWS = 3, 16, 64
FIRST_SCORED, N_COLUMNS = ORDER * N_WINDOWS, (ORDER + WINDOW) * N_WINDOWS
TAIL = 4.0
# The share of a component's power that counts as noise, so that a sinusoid has a finite likelihood.
NOISE_FLOOR = 1e-5
# Every sample is an outlier to this degree, so that there are always some to fit a scale to.
LEAST_DOUBT = 0.01
MOST_OUTLIERS, SHARE_MEMORY = 0.6, 0.9
# This share of a changing source's mean power is added to that of each window.
QUIETEST = 1e-3


class Beliefs(NamedTuple):
    """What a step leaves for the next. ``taps`` weigh a sample and those before it, newest first.

    ``centres`` and ``scales`` have a row for the innovations, and one for the outliers' values.
    An ``outlier_share`` of zero stays zero.
    """

    taps: Any
    centres: Any
    scales: Any
    outlier_share: Any


def first_beliefs(n_signals: int, expects_outliers: bool) -> Beliefs:
    arrays = np.eye(1, ORDER + 1).repeat(n_signals, 0), np.zeros((2, n_signals))
    share = np.array([0.1 * expects_outliers])
    return Beliefs(*(a.astype(np.float32) for a in (*arrays, arrays[1] + 1, share)))
