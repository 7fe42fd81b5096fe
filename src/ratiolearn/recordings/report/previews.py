"""What `clean` would do to the recordings for each marked kind of artefact."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from ratiolearn.recordings.cleaning.faults import Faults
from ratiolearn.recordings.cleaning.named import Balance, subtract_named
from ratiolearn.recordings.cleaning.removal import linear_map
from ratiolearn.unmixing.artefacts.channels import Channels

# The page carries each change as a few signals, which hold all but this share of its power.
MOST_SIGNALS, MOST_MISSED = 4, 1e-3


class Preview(NamedTuple):
    """The change is about ``signals @ maps``, with the recordings end to end."""

    balance: Balance
    signals: NDArray
    maps: NDArray


def previews_of(estimator: Any, recordings: Sequence[Channels]) -> list[Preview]:
    """It cleans the recordings in place. The balance is that of the first which is cleaned."""
    if not (kinds := [kind for kind, marked in estimator.artefacts_.items() if marked]):
        return []
    each_own, previews = [list(_steps(estimator, each, kinds)) for each in recordings], []
    for kind in kinds:
        steps = [[step for step in own if step.balance.kind == kind] for own in each_own]
        every = [step for own in steps for step in own]
        balance = max((step.balance for step in every), key=lambda each: each.is_removed)
        signals = block_diag(*(np.hstack([step.signals for step in own]) for own in steps))
        previews.append(Preview(balance, signals, np.vstack([step.maps for step in every])))
    return previews


def _steps(estimator: Any, channels: Channels, kinds: list[str]) -> Iterator[Preview]:
    faults, last = Faults(channels), channels.unmixed.copy()
    sizes = np.nanstd(last, axis=0)
    sizes[sizes == 0] = 1
    linear = linear_map(estimator, channels)
    for balance in subtract_named(estimator, channels, kinds, faults, linear):
        change = np.nan_to_num((last - channels.unmixed) / sizes, posinf=0, neginf=0)
        change[faults.is_fault] = 0
        last[:] = channels.unmixed
        powers, axes = np.linalg.eigh(change.T @ change)
        axes = axes[:, np.cumsum(powers) > MOST_MISSED * powers.sum()][:, -MOST_SIGNALS:]
        signals = change @ axes
        if estimator.highpass_ and signals.size:
            signals = channels.band(signals, estimator.highpass_.hertz)
        yield Preview(balance, signals, axes.T * sizes)
