"""Holding out paired rows so that none has a copy, or a near neighbour, among the fitted ones."""

import numpy as np
from scipy.signal import fftconvolve

from ratiolearn.ratios.pairs import Rows
from ratiolearn.unmixing.preparation.whitening import Array

# With fewer distinct rows than this, those that repeat are taken for categories.
MOST_CATEGORIES = 100
FORGOTTEN, N_STANDARD_ERRORS = 0.1, 4.0
# A span is at most this share of the rows, so that most of them are left to fit.
LONGEST_SPAN = 0.05


def distinct_rows(x: Array, u: Array) -> Rows:
    """The first of each set of copies.

    Rounded values repeat by chance too, but then with other partners, and so those are all kept.
    """
    firsts = np.sort(np.unique(np.hstack([x, u]), axis=0, return_index=True)[1])
    n_values = max(len(np.unique(view, axis=0)) for view in (x, u))
    are_copies = len(firsts) >= MOST_CATEGORIES and n_values >= 0.99 * len(firsts)
    return firsts if are_copies else np.arange(len(x))


def shared_span(x: Array, u: Array) -> int:
    """For how many further rows both views of normal scores remember a row.

    A neighbour gives a pair away only if it is near in both views. A table that is sorted or
    grouped by a column has no span, since that order was put on independent rows.
    """
    if any(map(_orders_the_rows, np.hstack([x, u]).T)):
        return 0
    longest = int(LONGEST_SPAN * len(x))
    memory = np.minimum(_memory(x, longest), _memory(u, longest))
    is_forgotten = memory < max(FORGOTTEN, N_STANDARD_ERRORS / np.sqrt(len(x)))
    # A rhythm passes through zero on its way, so the last lag that is remembered counts.
    return int(np.flatnonzero(~is_forgotten).max(initial=0))


def apart_from(rows: Rows, stretch: Rows, span: int) -> Rows:
    """The rows that lie more than ``span`` outside a stretch of consecutive ones."""
    return rows[(rows < stretch[0] - span) | (rows > stretch[-1] + span)]


def _orders_the_rows(column: Array) -> bool:
    steps, n_values = np.diff(column), len(np.unique(column))
    is_grouped = np.count_nonzero(steps) + 1 == n_values <= MOST_CATEGORIES / 2
    return n_values > 1 and bool(is_grouped or (steps >= 0).all() or (steps <= 0).all())


def _memory(scores: Array, longest: int) -> Array:
    """From lag 0 on, the highest autocorrelation of any column, or of its size."""
    highest = np.zeros(longest + 1)
    for column in (*scores.T, *np.abs(scores).T):
        centred = column - column.mean()
        products = fftconvolve(centred, centred[::-1])[len(column) - 1 :][: longest + 1]
        highest = np.maximum(highest, np.abs(products) / (products[0] + 1e-12))
    return highest
