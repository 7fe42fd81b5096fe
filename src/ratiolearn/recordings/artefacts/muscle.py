"""Muscle in EEG or MEG: fast, broad activity on a few sensors."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ratiolearn.recordings.artefacts.scene import Scene, label
from ratiolearn.recordings.artefacts.suggestion import Suggestion

# As in MNE: the brain's power falls through this band, and a muscle's hardly does.
SLOPE_BAND, LEAST_SLOPE = (7.0, 45.0), -0.5
# White sensor noise is flat and steady too, so a muscle's power must rise or come in bursts.
RISING_SLOPE, LEAST_BURSTINESS = 0.4, 1.7
FAST_BAND, WINDOW = (20.0, 100.0), 0.5
LEAST_FOCUS, LEAST_BANDWIDTH = 0.4, 15.0


def find_muscle(scene: Scene, marked: set[int]) -> Iterator[Suggestion]:
    """``marked`` are the components that MNE's ``find_bads_muscle`` marks."""
    if not scene.is_head or scene.rate <= 2 * SLOPE_BAND[1] or len(scene.sensors) < 3:
        return
    frequencies, powers = scene.spectra
    in_band = (frequencies >= SLOPE_BAND[0]) & (frequencies <= SLOPE_BAND[1])
    slopes = np.polyfit(np.log10(frequencies[in_band]), np.log10(powers[in_band]), 1)[0]
    fast = powers[(frequencies >= FAST_BAND[0]) & (frequencies <= FAST_BAND[1])]
    shares = fast / fast.sum(axis=0)
    bandwidths = (frequencies[1] - frequencies[0]) / np.square(shares).sum(axis=0)
    is_bursty = _burstiness(scene, bandwidths) > LEAST_BURSTINESS
    weights = np.square(scene.maps[:, scene.sensors])
    n_few = max(2, len(scene.sensors) // 16)
    focus = np.sort(weights)[:, -n_few:].sum(axis=1) / (weights.sum(axis=1) + np.finfo(float).tiny)
    is_muscle = (slopes > LEAST_SLOPE) & (is_bursty | (slopes > RISING_SLOPE))
    is_muscle &= (focus > LEAST_FOCUS) & (bandwidths > LEAST_BANDWIDTH)
    for k in (int(k) for k in np.argsort(-slopes) if is_muscle[k]):
        course = "rises" if slopes[k] > RISING_SLOPE else "hardly falls"
        strongest = label(scene.names[scene.sensors[weights[k].argmax()]])
        yield Suggestion(
            k,
            "muscle",
            f"Its power {course} from 7 to 45 Hz (a slope of {slopes[k]:+.1f} on logarithmic axes)"
            f"{' and comes in bursts' if is_bursty[k] else ''}. {focus[k]:.0%} of it lies on "
            f"{n_few} channels, and most on {strongest}."
            + (" MNE's find_bads_muscle marks it." if k in marked else ""),
        )


def _burstiness(scene: Scene, bandwidths: NDArray) -> NDArray:
    """How much the fast activity's size varies, where steady Gaussian noise gives about 1."""
    fast, length = np.abs(scene.band(scene.components, *FAST_BAND)), round(WINDOW * scene.rate)
    sizes = fast[: len(fast) // length * length].reshape(-1, length, fast.shape[1]).mean(axis=1)
    by_chance = 0.76 / np.sqrt(2 * bandwidths * WINDOW)
    return np.log(sizes + np.finfo(float).tiny).std(axis=0) / by_chance
