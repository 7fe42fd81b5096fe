"""What the detectors look at: an excerpt of the components, their maps, and any EOG or ECG."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import butter, sosfiltfilt, welch

from ratiolearn.recordings.files.electrodes import Positions, head_layout, standard_position
from ratiolearn.recordings.files.recording import Recording

REFERENCES = {
    "eog": re.compile(r"eog", re.I),
    "ecg": re.compile(r"(?<![a-z])e[ck]g(?![a-z])", re.I),
}
MOST_VALUES, N_BLOCKS, N_FOR_SPREAD = 2**22, 8, 5000
SHORTEST_STRETCH, SHORTEST_EXCERPT = 0.5, 5.0
# A sample this many times as far out as all but one in 500 would drown everything else.
GROSS = 10.0


@dataclass(frozen=True)
class Scene:
    """Signals are (n_samples, n_signals) arrays, in which unbroken stretches lie end to end.

    ``starts`` are the rows at which the later stretches start. ``reference_kinds`` says of each
    column of ``references``, by name, whether it is "eog" or "ecg". ``is_head`` says whether the
    channels are known to be EEG or MEG.
    """

    rate: float
    components: NDArray
    channels: NDArray
    names: Sequence[str]
    positions: Positions
    is_head: bool
    references: NDArray
    reference_kinds: dict[str, str]
    starts: NDArray

    def band(self, signals: NDArray, low: float, high: float | None = None) -> NDArray:
        """Each stretch is filtered alone, so that no join rings."""
        has_top = high is not None and high < 0.45 * self.rate
        edges, kind = ((low, high), "bandpass") if has_top else (low, "highpass")
        sections = butter(2, edges, kind, fs=self.rate, output="sos")
        parts = [
            sosfiltfilt(sections, part.T, padlen=min(len(part) - 1, int(self.rate)))
            for part in np.split(signals, self.starts)
        ]
        return np.concatenate(parts, axis=-1).T

    def reference(self, kind: str) -> dict[str, NDArray]:
        named = zip(self.reference_kinds.items(), self.references.T, strict=True)
        return {name: values for (name, its_kind), values in named if its_kind == kind}

    def around(self, signals: NDArray, rows: NDArray, seconds: float) -> NDArray:
        """The (n_rows, n_lags, ...) pieces within ``seconds`` of those rows that have room."""
        reach = round(seconds * self.rate)
        rows = rows[(rows >= reach) & (rows < len(signals) - reach)]
        return signals[rows[:, None] + np.arange(-reach, reach + 1)]

    @cached_property
    def sensors(self) -> list[int]:
        """The channels that are neither EOG nor ECG."""
        return [j for j, name in enumerate(self.names) if name not in self.reference_kinds]

    @cached_property
    def driftless(self) -> NDArray:
        return self.band(self.components, 1.0)

    @cached_property
    def slow(self) -> NDArray:
        """The band in which the eyes show, as MNE takes it."""
        return self.band(self.components, 1.0, 10.0)

    @cached_property
    def maps(self) -> NDArray:
        """(n_components, n_channels): what one unit of a component adds to each channel."""
        return np.linalg.lstsq(self.driftless, self.band(self.channels, 1.0), rcond=None)[0]

    @cached_property
    def spectra(self) -> tuple[NDArray, NDArray]:
        """The frequencies from 1 Hz up, and the power of each component at them."""
        length = min(round(2 * self.rate), len(self.components))
        frequencies, powers = welch(self.driftless, self.rate, nperseg=length, axis=0)
        return frequencies[frequencies >= 1], powers[frequencies >= 1] + np.finfo(float).tiny


def label(name: str) -> str:
    """A channel's name in a sentence. Some EDF files pad theirs with full stops."""
    return name.rstrip(".") or name


def spread(signals: NDArray) -> NDArray:
    """Each column's standard deviation between its rare events."""
    some = signals[:: 1 + len(signals) // N_FOR_SPREAD]
    usual = 1.4826 * np.median(np.abs(some - np.median(some, axis=0)), axis=0)
    return np.maximum(usual, 0.01 * signals.std(axis=0)) + np.finfo(float).tiny


def set_scene(
    recordings: Sequence[Recording],
    channels: Sequence[str],
    components: Sequence[NDArray],
    rate: float,
) -> Scene | None:
    """None if too little of the recordings is unbroken."""
    first = recordings[0]
    types = {}
    if first.source is not None:
        types = dict(zip(first.table, first.source.get_channel_types(), strict=False))
    kinds = {
        name: kind
        for name in first.table
        for kind, pattern in REFERENCES.items()
        if (types.get(name) == kind or pattern.search(name)) and _is_usable(name, recordings)
    }
    columns, parts = [*channels, *kinds], []
    share = MOST_VALUES / sum(map(np.size, components))
    for recording, sources in zip(recordings, components, strict=True):
        rows = _excerpt(len(sources), share)
        values = np.c_[sources[rows], recording.table.iloc[rows][columns].to_numpy(float)]
        is_sound = np.isfinite(values).all(axis=1) & ~np.isin(rows, recording.bad_rows)
        if is_sound.any():
            is_sound[is_sound] = ~_is_gross(values[is_sound, : sources.shape[1]])
        rows, values = rows[is_sound], values[is_sound]
        starts = np.flatnonzero((np.diff(rows) > 1) | np.isin(rows[1:], recording.breaks)) + 1
        parts += [part for part in np.split(values, starts) if len(part) > SHORTEST_STRETCH * rate]
    if sum(map(len, parts)) < SHORTEST_EXCERPT * rate:
        return None
    edges = np.cumsum([components[0].shape[1], len(channels)])
    sources, signals, references = np.split(np.concatenate(parts), edges, axis=1)
    signals = _in_like_units(signals, [kinds.get(name, types.get(name)) for name in channels])
    positions = head_layout(first, channels) or _few_electrodes(channels)
    is_head = bool(positions) or any(types.get(n) in ("eeg", "mag", "grad") for n in channels)
    starts = np.cumsum([len(part) for part in parts])[:-1]
    return Scene(rate, sources, signals, channels, positions, is_head, references, kinds, starts)


def _in_like_units(signals: NDArray, types: list[str | None]) -> NDArray:
    """Each type of channel gets a unit of its own, so that volts do not drown teslas."""
    sizes = pd.Series(np.diff(signals, axis=0).std(axis=0))
    units = sizes.groupby(list(map(str, types))).transform("median").to_numpy()
    return signals / np.where(units > 0, units, 1)


def _few_electrodes(channels: Sequence[str]) -> Positions:
    """A headband has too few for a map, but still tells the front from the back."""
    placed = {name: at for name in channels if (at := standard_position(name))}
    is_eeg = 2 * len(placed) >= len(channels) and len({round(y, 1) for _, y in placed.values()}) > 1
    return placed if is_eeg and max(y for _, y in placed.values()) > 0.7 else {}


def _is_usable(name: str, recordings: Sequence[Recording]) -> bool:
    return all(
        name in each.table
        and each.roles.get(name) != "marked bad"
        and pd.api.types.is_numeric_dtype(column := each.table[name])
        and np.isfinite(column).mean() > 0.9
        and column.max() > column.min()
        for each in recordings
    )


def _excerpt(n_rows: int, share: float) -> NDArray:
    """That share of the rows, in a few blocks that are spread over all of them."""
    if share >= 1:
        return np.arange(n_rows)
    starts = np.arange(N_BLOCKS) * (n_rows // N_BLOCKS)
    return (starts[:, None] + np.arange(int(share * n_rows) // N_BLOCKS)).ravel()


def _is_gross(sources: NDArray) -> NDArray:
    distances = np.abs(sources - np.median(sources, axis=0))
    return (distances > GROSS * np.quantile(distances, 0.998, axis=0)).any(axis=1)
