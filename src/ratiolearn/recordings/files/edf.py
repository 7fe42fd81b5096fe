"""What MNE passes over in EDF, BDF and GDF files: each channel's own rate and unit, and pauses.

MNE would resample every channel to the fastest one's rate, and join the records of an EDF+D file.
It keeps the header that it has parsed in ``_raw_extras``.
"""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ratiolearn.recordings.files.biosignals import continuous, open_with_mne
from ratiolearn.recordings.files.edf_writing import warn_if_coarse
from ratiolearn.recordings.files.mne_writing import as_raw
from ratiolearn.recordings.files.recording import Changes, ReadOptions, Recording, column_names

# Below this many hertz, a rate is the main one only if no faster one has two channels.
SLOW_RATE = 20
# A time-stamped annotation list: an onset, perhaps a duration, and texts.
TIMED_TEXTS = re.compile(r"([+-][\d.]+)(?:\x15([\d.]+))?\x14(.*?)\x14\0", re.DOTALL)
# The bytes that each signal has in the header before these fields, which are eight bytes long.
UNIT, LIMITS, STEPS = 96, (104, 112), (120, 128)


def read_edf(path: Path, options: ReadOptions) -> Recording:
    """The channels of one rate: that of the wanted ones, or else the main one."""
    # Any bytes pass for Latin-1, so that a damaged file is told from one in another encoding.
    whole = _open(path, "latin1", [], "warning")
    unread, is_gdf = _other_rates(whole, options), path.suffix.lower() == ".gdf"
    units, notes = ({}, []) if is_gdf else _units_and_pauses(path, whole, options.encoding)
    raw = _open(path, options.encoding, list(unread))
    times = _mark_pauses(raw, notes) if notes else None
    recording = continuous(path, raw)
    recording.unread = dict(zip(column_names(unread), unread.values(), strict=True))
    recording.units, recording.copiers = units, {path.suffix.lower()[1:]: _copy}
    if times is not None:
        recording.times = pd.DataFrame({"time": times}, recording.table.index)
    return recording


def with_other_rates(recording: Recording, options: ReadOptions) -> Recording:
    """With the channels that were not read, at the rate of those that were."""
    source, rate = recording.source, recording.sample_rate
    recording.warn(
        f"The output has one sample rate, so {', '.join(recording.unread)} had to be resampled to "
        f"{rate:g} Hz. EDF written as EDF, or BDF as BDF, keeps every rate."
    )
    raw = as_raw(recording.table, source.info.copy(), source).load_data(verbose="error")
    every = _open(recording.path, options.encoding, []).ch_names
    for name in (name for name in every if name not in source.ch_names):
        other = _open(recording.path, options.encoding, [each for each in every if each != name])
        other.resample(rate, method="polyphase", verbose="error")
        raw.add_channels([other], force_update_info=True)
    table = pd.DataFrame(raw.get_data().T, recording.table.index, column_names(raw.ch_names))
    return replace(recording, table=table, source=raw)


def _open(path: Path, encoding: str, exclude: list[str], verbose: str = "error") -> Any:
    is_gdf = path.suffix.lower() == ".gdf"
    settings = {} if is_gdf else {"encoding": encoding, "exclude_after_unique": True}
    return open_with_mne(path, exclude=exclude, verbose=verbose, **settings)


def _other_rates(raw: Any, options: ReadOptions) -> dict[str, str]:
    """The main rate is that of the most channels, though sleep studies have more slow sensors."""
    header = raw._raw_extras[0]
    hertz = (
        header["n_samps"][header["sel"]] * header["record_length"][1] / header["record_length"][0]
    )
    rates = dict(zip(raw.ch_names, hertz, strict=True))
    counts = Counter(
        [rate for name, rate in rates.items() if " ".join(name.split()) in options.wanted]
        or list(hertz[np.array(raw.get_channel_types()) != "stim"])
        or list(hertz)
    )
    main = max(counts, key=lambda rate: (counts[rate] > 1, rate >= SLOW_RATE, counts[rate], rate))
    return {name: f"sampled at {rate:g} Hz" for name, rate in rates.items() if rate != main}


def _units_and_pauses(path: Path, raw: Any, encoding: str) -> tuple[dict[str, str], list[str]]:
    """Each channel's unit and, if the file may hold pauses, the annotations of each record."""
    content, header = np.memmap(path, np.uint8, "r"), raw._raw_extras[0]
    size = header["n_samps"].sum() * header["dtype_byte"]
    # A recorder that was not stopped leaves -1 for the number of records.
    if (len(content) - header["data_offset"]) % size and bytes(content[236:238]) != b"-1":
        raise ValueError(
            f"Its size disagrees with its header, by which the samples come in records of {size:,} "
            "bytes. It was cut short, or changed by a transfer as text. Copy it again."
        )
    tracks = [_signal(content, header, k) for k in header["tal_idx"]]
    try:
        notes = [bytes(row).decode(encoding) for row in np.hstack(tracks)] if tracks else []
    except UnicodeError:
        raise ValueError(
            "Its annotations are not UTF-8 text. Name their encoding, as in --encoding latin-1."
        ) from None
    places = zip(column_names(raw.ch_names), header["sel"], header["units"], strict=True)
    units = {n: "uV" if gain == 1e-6 else _text(content, header, UNIT, k) for n, k, gain in places}
    return units, notes if bytes(content[195:197]) == b"+D" else []


def _copy(path: Path, recording: Recording, changes: Changes) -> None:
    """Every byte stays but the changed samples, and the limits of a signal that outgrows them."""
    from edfio import EdfSignal

    content, header = np.fromfile(recording.path, np.uint8), recording.source._raw_extras[0]
    for name, new in changes.items():
        k = recording.table.columns.get_loc(name)
        place, values = header["sel"][k], new / header["units"][k]
        steps = [float(_text(content, header, at, place).replace(",", ".")) for at in STEPS]
        digital = np.round((values - header["offsets"][k]) / header["cal"][k])
        if digital.min() < min(steps) or digital.max() > max(steps):
            limits = EdfSignal(np.array([values.min(), values.max()]), 1).physical_range
            for field, limit in zip(LIMITS, limits, strict=True):
                text = str(limit).removesuffix(".0").ljust(8)
                _field(content, header, field, place)[:] = list(text.encode())
            digital = np.round(np.interp(values, limits, steps))
            warn_if_coarse(path, name, values, np.ptp(limits) / np.ptp(steps) / 2)
        samples = digital.astype("<i4").view(np.uint8).reshape(-1, 4)[:, : header["dtype_byte"]]
        _signal(content, header, place)[:] = samples.reshape(header["n_records"], -1)
    path.write_bytes(content.data)


def _field(content: NDArray, header: dict[str, Any], field: int, signal: int) -> NDArray:
    start = 256 + field * header["nchan"] + 8 * signal
    return content[start : start + 8]


def _text(content: NDArray, header: dict[str, Any], field: int, signal: int) -> str:
    return bytes(_field(content, header, field, signal)).decode("latin1").strip(" \0")


def _signal(content: NDArray, header: dict[str, Any], signal: int) -> NDArray:
    """Its bytes, with a row for each record."""
    edges = np.cumsum([0, *header["n_samps"]]) * header["dtype_byte"]
    records = content[header["data_offset"] :][: header["n_records"] * edges[-1]]
    return records.reshape(-1, edges[-1])[:, edges[signal] : edges[signal + 1]]


def _mark_pauses(raw: Any, records: list[str]) -> NDArray | None:
    """Move the annotations to where their samples lie in the joined Raw, and add one a pause."""
    import mne

    lists = [TIMED_TEXTS.findall(record + "\0") for record in records]
    if not all(lists):
        raise ValueError(f"It may hold pauses, but its record {lists.index([]) + 1} has no time.")
    rate, size = raw.info["sfreq"], raw.n_times // len(records)
    first = float(lists[0][0][0])
    starts = np.array([float(each[0][0]) for each in lists]) - first
    # Recorders round these times to the millisecond.
    pauses = np.flatnonzero(np.abs(np.diff(starts) - size / rate) > max(0.5 / rate, 1.5e-3)) + 1
    if not len(pauses):
        return None

    def joined(seconds: float) -> float:
        record = max(0, int(np.searchsorted(starts, seconds, "right")) - 1)
        return record * size / rate + min(seconds - starts[record], size / rate)

    notes = [(record * size / rate, 0.0, "EDGE boundary") for record in pauses]
    for stamp, duration, texts in (entry for each in lists for entry in each):
        onset, end = (joined(float(stamp) - first + float(k or 0)) for k in (0, duration))
        notes += [(onset, end - onset, text) for text in texts.split("\x14") if text]
    raw.set_annotations(mne.Annotations(*zip(*notes, strict=True)), verbose="error")
    return (starts[:, None] + np.arange(size) / rate).ravel()
