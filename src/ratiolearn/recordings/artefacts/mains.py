"""Line noise: a narrow peak at the frequency of the mains."""

from collections.abc import Iterator

import numpy as np

from ratiolearn.recordings.artefacts.scene import Scene
from ratiolearn.recordings.artefacts.suggestion import Suggestion

MAINS = 50, 60
LEAST_DECIBELS, LEAST_SHARE = 10.0, 0.2


def find_line_noise(scene: Scene) -> Iterator[Suggestion]:
    frequencies, powers = scene.spectra
    found = []
    for hertz in (each for each in MAINS if each + 2 < scene.rate / 2):
        distances = np.abs(frequencies - hertz)
        floor = np.median(powers[(distances > 1.2) & (distances < 6)], axis=0)
        peak = powers[distances < 0.3].max(axis=0)
        is_centred = peak >= powers[distances < 6].max(axis=0)
        off_harmonic = np.abs(frequencies - hertz * np.maximum(1, np.round(frequencies / hertz)))
        shares = powers[off_harmonic < 1.2].sum(axis=0) / powers.sum(axis=0)
        decibels = 10 * np.log10(peak / floor)
        is_hum = is_centred & (decibels > LEAST_DECIBELS) & (shares > LEAST_SHARE)
        found += [(shares[k], int(k), hertz, decibels[k]) for k in np.flatnonzero(is_hum)]
    for share, k, hertz, height in sorted(found, reverse=True):
        yield Suggestion(
            k,
            "line-noise",
            f"It has a peak at {hertz} Hz, {height:.0f} dB above the frequencies beside it. With "
            f"its harmonics, that is {share:.0%} of the power above 1 Hz.",
        )
