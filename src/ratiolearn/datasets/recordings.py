"""Real recordings."""

from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.io import wavfile


class Speech(NamedTuple):
    """A column for each track, and the rate in hertz."""

    tracks: NDArray[np.float64]
    sample_rate: int


def load_speech() -> Speech:
    """Three tracks of real speech, 7 s at 8 kHz, as (56000, 3) columns of unit variance.

    They are test data of PocketSphinx (Carnegie Mellon University and Alpha Cephei, BSD-2).
    ``speech/NOTICE`` beside this module has the licence and says how they were cut.
    """
    with (files("ratiolearn.datasets") / "speech" / "tracks.wav").open("rb") as file:
        sample_rate, samples = wavfile.read(file)
    tracks = samples - samples.mean(axis=0)
    return Speech(tracks / tracks.std(axis=0), sample_rate)
