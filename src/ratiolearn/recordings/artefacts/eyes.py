"""Blinks and eye movements: slow, and strongest at the front of the head or on an EOG channel."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import find_peaks

from ratiolearn.metrics import correlations
from ratiolearn.recordings.artefacts.scene import Scene, label, spread
from ratiolearn.recordings.artefacts.suggestion import Suggestion

# In units of a component's `spread`.
BUMP_HEIGHT, LEAST_ECHO = 5.0, 1.5
FEWEST_BLINKS, BLINK_WIDTHS = 3, (0.05, 0.5)
LEAST_SLOW_SHARE, LEAST_CORRELATION, LEAST_CARRIED = 0.5, 0.6, 0.02
# The places, from the nose backwards, that the Fp and AF rows, and F7 and F8, lie beyond.
ABOVE_THE_EYES, BESIDE_THE_EYES = 0.7, 0.3
OUTER_RING, LEAST_OPPOSITE, LEAST_SHARE_BESIDE = 0.8, 0.2, 0.05


class Bumps(NamedTuple):
    rows: NDArray
    height: float


def find_eyes(scene: Scene, marked: set[int]) -> Iterator[Suggestion]:
    """``marked`` are the components that MNE's ``find_bads_eog`` marks."""
    is_slow = scene.slow.var(axis=0) > LEAST_SLOW_SHARE * scene.driftless.var(axis=0)
    sizes = scene.slow.std(axis=0) * np.linalg.norm(scene.maps, axis=1)
    followed = _following_an_eog(scene, marked)
    is_unplaced = scene.is_head and not scene.positions and not scene.reference("eog")
    blinks: dict[int, Bumps] = {}
    moving = []
    for k in map(int, np.argsort(-sizes)):
        bumps = _bumps(scene, k)
        above, beside = _above_the_eyes(scene, k), _beside_the_eyes(scene, k)
        if bumps and not beside and (k in followed or (is_slow[k] and (above or is_unplaced))):
            blinks[k] = bumps
            shape = (
                f"It has {len(bumps.rows)} brief bumps of one sign, about {bumps.height:.0f} times "
                "its usual size."
            )
            doubt = "No electrode has a known place, so this rests on their shape alone."
            said = _said(shape, above, followed.get(k), doubt if is_unplaced else None)
            yield Suggestion(k, "blinks", said)
        elif k in followed or (is_slow[k] and beside):
            moving.append(Suggestion(k, "eye-movement", _said(beside, followed.get(k))))
    if blinks:
        first = next(iter(blinks))
        yield from _echoes(scene, first, blinks[first], {*blinks, *(s.component for s in moving)})
    yield from moving


def _said(*sentences: str | None) -> str:
    return " ".join(filter(None, sentences))


def _bumps(scene: Scene, k: int) -> Bumps | None:
    """Unlike the swings of a rhythm or the steps of a glance, blinks all point one way."""
    signal = scene.slow[:, k] / spread(scene.slow[:, k])
    signal = signal * (np.sign(np.square(signal) @ signal) or 1)
    widths = np.multiply(BLINK_WIDTHS, scene.rate)
    rows = find_peaks(signal, BUMP_HEIGHT, distance=max(1, 0.3 * scene.rate), width=widths)[0]
    if len(pieces := scene.around(signal, rows, 0.4)) < FEWEST_BLINKS:
        return None
    height, dip = np.median(signal[rows]), np.median(-pieces.min(axis=1))
    n_opposite = len(find_peaks(-signal, 0.7 * height, distance=max(1, 0.3 * scene.rate))[0])
    is_one_sided = dip < 0.7 * height and n_opposite < len(rows) / 2
    return Bumps(rows, float(height)) if is_one_sided else None


def _placed(scene: Scene, k: int) -> tuple[list[str], NDArray, NDArray]:
    """The electrodes that have a place, their (x, y), and the component's map on them."""
    columns = [j for j, name in enumerate(scene.names) if name in scene.positions]
    names = [scene.names[j] for j in columns]
    return names, np.array([scene.positions[name] for name in names]), scene.maps[k, columns]


def _above_the_eyes(scene: Scene, k: int) -> str | None:
    if not scene.positions:
        return None
    names, places, weights = _placed(scene, k)
    top = np.abs(weights).argmax()
    is_above = places[top, 1] > ABOVE_THE_EYES
    return f"It is strongest above the eyes, at {label(names[top])}." if is_above else None


def _beside_the_eyes(scene: Scene, k: int) -> str | None:
    """The eye is a dipole, so a glance aside raises one temple and lowers the other."""
    if not scene.positions:
        return None
    names, places, weights = _placed(scene, k)
    weights = weights - np.median(weights)
    is_beside = (np.abs(places[:, 0]) > 0.25) & (places[:, 1] > BESIDE_THE_EYES)
    is_beside &= np.hypot(*places.T) > OUTER_RING
    top = np.abs(weights).argmax()
    is_across = is_beside & (places[:, 0] * places[top, 0] < 0)
    if not (is_beside[top] and is_across.any()):
        return None
    other = np.where(is_across, weights / weights[top], np.inf).argmin()
    at_top = scene.slow @ scene.maps[:, scene.names.index(names[top])]
    share = (weights[top] * scene.slow[:, k]).var() / at_top.var()
    if weights[other] / weights[top] > -LEAST_OPPOSITE or share < LEAST_SHARE_BESIDE:
        return None
    return (
        f"It is slow, and has opposite signs beside the two eyes, at {label(names[top])} and "
        f"{label(names[other])}."
    )


def _following_an_eog(scene: Scene, marked: set[int]) -> dict[int, str]:
    """MNE marks whatever stands out among the components, so it needs some correlation too."""
    if not (eog := scene.reference("eog")):
        return {}
    signals = scene.band(np.column_stack(list(eog.values())), 1.0, 10.0)
    found = {}
    for k, row in enumerate(np.abs(correlations(scene.slow, signals))):
        if row.max() > LEAST_CORRELATION / (2 if k in marked else 1):
            found[k] = f"Its correlation with {label(list(eog)[row.argmax()])} is {row.max():.2f}."
            found[k] += " MNE's find_bads_eog marks it." if k in marked else ""
    return found


def _echoes(scene: Scene, first: int, bumps: Bumps, taken: set[int]) -> Iterator[Suggestion]:
    """The components that hold what the first leaves of the blinks."""
    pieces = scene.around(scene.slow, bumps.rows, 0.2)
    mean, errors = pieces.mean(axis=0), pieces.std(axis=0, ddof=1) / np.sqrt(len(pieces))
    whole = np.linalg.norm(mean @ scene.maps)
    carried = np.linalg.norm(mean, axis=0) * np.linalg.norm(scene.maps, axis=1) / whole
    heights = np.abs(mean).max(axis=0) / spread(scene.slow)
    is_sure = np.linalg.norm(mean, axis=0) > 3 * np.linalg.norm(errors, axis=0)
    for k in map(int, np.argsort(-carried)):
        if k not in taken and is_sure[k] and heights[k] > LEAST_ECHO and carried[k] > LEAST_CARRIED:
            yield Suggestion(
                k,
                "blinks",
                f"At the blinks of component {first + 1} it swings by {heights[k]:.1f} times its "
                f"usual size, and adds {carried[k]:.0%} of the mean blink. It may hold other "
                "activity too.",
            )
