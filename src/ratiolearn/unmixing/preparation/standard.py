"""Channels as a nonlinear fit takes them: standardised, but not mixed by any whitening."""

from dataclasses import replace

import numpy as np

from ratiolearn.unmixing.preparation.samples import Samples
from ratiolearn.unmixing.preparation.signals import LARGEST_RADIUS, MarkedSignals, prepare
from ratiolearn.unmixing.preparation.whitening import Array, Whitening


def standard_channels(samples: Samples) -> tuple[MarkedSignals, Whitening, Array]:
    """The timeline, the map that made its signals, and the matrix that undoes that map.

    Channels that are constant or depend on each other cannot be kept apart, and are whitened.
    """
    prepared = prepare(samples, None)
    values = samples.values[prepared.rows].astype(np.float64)
    forward, back = prepared.whitening, prepared.colouring
    if prepared.rank == values.shape[1]:
        sound = values[~prepared.timeline.is_fault]
        sizes = np.where(sound.std(axis=0) > 0, sound.std(axis=0), values.std(axis=0))
        forward, back = Whitening(sound.mean(axis=0), np.diag(1 / sizes)), np.diag(sizes)
    signals = (forward.matrix @ (values - forward.mean).T).clip(-LARGEST_RADIUS, LARGEST_RADIUS)
    return replace(prepared.timeline, signals=signals.astype(np.float32)), forward, back
