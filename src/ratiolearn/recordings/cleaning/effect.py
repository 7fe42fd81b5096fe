"""What a removal did to a recording, in sentences.

Everything is measured on the channels. A removed component is zero by construction, so it could
not show that part of an artefact was in other components.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage
from scipy.signal import find_peaks, welch

from ratiolearn.unmixing.preparation.drift import LOWEST_RATE, USUAL_HERTZ, Highpass, usual_bounds
from ratiolearn.unmixing.preparation.whitening import Array

MOST_VALUES = 10_000_000
# Channels of unknown type share a unit, unless their sizes differ by this factor.
WIDEST_SPREAD = 30.0
MUSCLE_HERTZ, LINE_WIDTH = 20.0, 1.0
# Without this share of the samples between the events, little can be said of what lies there.
LEAST_QUIET = 0.1


class EventShape(NamedTuple):
    """An event is averaged over ``reach`` seconds each way, and lies ``apart`` from the next."""

    noun: str
    reach: float
    apart: float


SHAPES = {
    "blinks": EventShape("blinks", 0.2, 0.5),
    "eye-movement": EventShape("eye movements", 0.2, 0.5),
    "heartbeat": EventShape("heartbeats", 0.1, 0.25),
}
# An unmarked component may be of any speed, so its peaks are measured in samples.
PEAK_REACH, MOST_LISTED = 10, 10


@dataclass(frozen=True)
class Comparison:
    """Centred (n_samples, n_channels) signals in comparable units, with zeros in their gaps."""

    before: Array
    after: Array
    components: Array
    names: Sequence[str]
    sample_rate: float | None


def compare(
    before: Array,
    after: Array,
    components: Array,
    names: Sequence[str],
    types: Sequence[str] | None,
    sample_rate: float | None,
    highpass: float | None,
) -> Comparison:
    """From the start of a long recording. Channels share a unit if they are of one of ``types``."""
    whole = np.flatnonzero(np.isfinite(components).all(axis=1))
    rows = slice(whole[0], whole[0] + MOST_VALUES // len(names))
    low, high = usual_bounds(before[rows])
    is_usual = ((low <= before[rows]) & (before[rows] <= high)).all(axis=1, keepdims=True)
    before, after, components = (
        _centred(np.where(is_usual, each[rows], np.nan), sample_rate, highpass)
        for each in (before, after, components)
    )
    sizes = before.std(axis=0)
    if types is None and sizes.max() < WIDEST_SPREAD * sizes.min():
        types = ["alike"] * len(names)
    if types is not None:
        sizes = np.sqrt([np.square(sizes[np.array(types) == each]).mean() for each in types])
    sizes[sizes == 0] = 1
    return Comparison(before / sizes, after / sizes, components, names, sample_rate)


def measuring_highpass(
    marks: Mapping[str, Sequence[int]], sample_rate: float | None
) -> float | None:
    """The artefacts that have names ride on drift, which would hide them."""
    return USUAL_HERTZ if any(marks.values()) and (sample_rate or 0) >= LOWEST_RATE else None


def describe(
    comparison: Comparison, removed: Sequence[int], marks: Mapping[str, Sequence[int]]
) -> Iterator[str]:
    """A sentence on each marked kind, on the other removed components, and on all that changed."""
    rate, n_samples = comparison.sample_rate, len(comparison.before)
    is_quiet = np.ones(n_samples, bool)
    frequencies = fft.rfftfreq(n_samples, 1 / (rate or 1))
    is_other_band = np.ones(len(frequencies), bool)
    marks = {kind: marked for kind, marked in marks.items() if marked and rate}
    for kind, marked in marks.items():
        assert rate
        is_removed = bool(set(marked) & set(removed))
        signal = comparison.components[:, marked[0]]
        if kind in SHAPES:
            noun, reach, apart = SHAPES[kind]
            reach, apart = max(1, round(reach * rate)), max(1, round(apart * rate))
            signal = _steps(signal, reach // 2 + 1) if kind == "eye-movement" else signal
            peaks = _peaks(signal, reach, apart, n_deviations=3)
            found = _left_of_events(comparison, peaks, np.sign(signal[peaks]), reach, noun)
            if is_removed:
                is_quiet &= ~_near(peaks, apart if kind != "heartbeat" else reach, n_samples)
        elif kind == "line-noise":
            hertz, found = _left_of_line(comparison, signal, rate)
            is_other_band &= (np.abs(frequencies - hertz) > LINE_WIDTH) | (not is_removed)
        else:
            found = _left_of_muscle(comparison, signal, frequencies > MUSCLE_HERTZ)
            is_other_band &= (frequencies <= MUSCLE_HERTZ) | (not is_removed)
        title = kind.replace("-", " ").capitalize()
        yield f"{title}: {found}" if is_removed else f"{title} (not removed): {found}"

    unmarked = [k for k in removed if not any(k in marked for marked in marks.values())]
    for k in unmarked if len(unmarked) <= MOST_LISTED else ():
        signal = comparison.components[:, k]
        peaks = _peaks(signal, PEAK_REACH, PEAK_REACH, n_deviations=0)
        found = _left_of_events(comparison, peaks, np.sign(signal[peaks]), PEAK_REACH, "peaks")
        yield f"Component {k + 1}: {found}"

    everywhere = np.ones(n_samples, bool), np.ones(len(frequencies), bool)
    yield f"In all, {_change(comparison, *everywhere)}"
    if is_quiet.mean() > LEAST_QUIET and not (is_quiet.all() and is_other_band.all()):
        yield f"Apart from those artefacts, {_change(comparison, is_quiet, is_other_band)}"


def _centred(values: Array, sample_rate: float | None, highpass: float | None) -> Array:
    if highpass and sample_rate:
        values = Highpass(highpass, sample_rate, np.zeros(values.shape[1]))(values)
    return np.nan_to_num(values - np.nanmean(values, axis=0))


def _peaks(signal: Array, reach: int, apart: int, n_deviations: float) -> NDArray[np.intp]:
    """Those of either sign that are at least half as high as the high ones, and stand out."""
    sizes = np.abs(signal - np.median(signal))
    usual, high = np.quantile(sizes, [0.68, 0.998])
    peaks = find_peaks(sizes, height=max(high / 2, n_deviations * usual), distance=apart)[0]
    return peaks[(peaks >= reach) & (peaks < len(signal) - reach)]


def _steps(signal: Array, width: int) -> Array:
    """The level after each sample, less the level before it."""
    level = ndimage.uniform_filter1d(signal, width)
    return np.roll(level, -width) - np.roll(level, width)


def _near(peaks: NDArray[np.intp], distance: int, n_samples: int) -> NDArray[np.bool_]:
    is_peak = np.zeros(n_samples, bool)
    is_peak[peaks] = True
    return ndimage.maximum_filter1d(is_peak, 2 * distance + 1)


def _left_of_events(
    comparison: Comparison, peaks: NDArray[np.intp], signs: Array, reach: int, noun: str
) -> str:
    if not len(peaks):
        return f"no {noun} stand out in this recording."
    before, after = (
        np.linalg.norm([signs @ signals[peaks + lag] for lag in range(-reach, reach + 1)])
        for signals in (comparison.before, comparison.after)
    )
    return (
        f"the average of {len(peaks):,} {noun} is left at {_share(after, before):.0%} of its size."
    )


def _left_of_line(comparison: Comparison, signal: Array, rate: float) -> tuple[float, str]:
    """The line is where the component's spectrum stands highest above its surroundings."""
    window = min(len(signal), round(2 * rate))

    def excess(signals: Array) -> Array:
        powers = welch(signals, rate, nperseg=window, axis=0)[1].reshape(window // 2 + 1, -1).sum(1)
        return np.maximum(powers - ndimage.median_filter(powers, 13), 0)

    frequencies = fft.rfftfreq(window, 1 / rate)
    line = np.argmax(excess(signal) * (frequencies > min(MUSCLE_HERTZ, rate / 8)))
    near = np.abs(frequencies - frequencies[line]) <= LINE_WIDTH
    before, after = (np.sqrt(excess(x)[near].sum()) for x in (comparison.before, comparison.after))
    hertz = float(frequencies[line])
    return hertz, f"the peak at {hertz:.3g} Hz is left at {_share(after, before):.0%} of its size."


def _left_of_muscle(comparison: Comparison, signal: Array, is_fast: NDArray[np.bool_]) -> str:
    spectra = fft.rfft(comparison.before, axis=0)[is_fast]
    channel = np.abs(fft.rfft(signal)[is_fast].conj() @ spectra).argmax()
    after = np.linalg.norm(fft.rfft(comparison.after[:, channel])[is_fast])
    return (
        f"in {comparison.names[channel]}, where it is strongest, the activity above "
        f"{MUSCLE_HERTZ:g} Hz is left at {_share(after, np.linalg.norm(spectra[:, channel])):.0%} "
        "of its size."
    )


def _change(comparison: Comparison, rows: NDArray[np.bool_], band: NDArray[np.bool_]) -> str:
    change, before = (
        np.linalg.norm(fft.rfft(signals * rows[:, None], axis=0)[band], axis=0)
        for signals in (comparison.before - comparison.after, comparison.before)
    )
    shares = change / np.where(before > 0, before, np.inf)
    return (
        f"the median channel changed by {np.median(shares):.0%} of its standard deviation, and "
        f"{comparison.names[shares.argmax()]} changed most, by {shares.max():.0%}."
    )


def _share(part: float | np.floating, whole: float | np.floating) -> float:
    return float(part / whole) if whole else 0.0
