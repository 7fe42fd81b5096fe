"""What MNE passes over in EDF, BDF and GDF files: each channel's own rate, and pauses.

MNE would resample every channel to the fastest one's rate, and join the records of an EDF+D file.
"""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ENDINGS = ".edf", ".bdf", ".gdf"
ANNOTATION_LABELS = "EDF Annotations", "BDF Annotations"
# Below this many hertz, a rate is the main one only if no faster one has two channels.
SLOW_RATE = 20
# A time-stamped annotation list: an onset, perhaps a duration, and texts.
TIMED_TEXTS = re.compile(r"([+-][\d.]+)(?:\x15([\d.]+))?\x14(.*?)\x14\0", re.DOTALL)


class Opened(NamedTuple):
    """``times`` has the seconds of each sample, and is None unless there are pauses."""

    raw: Any
    unread: dict[str, str]
    times: NDArray | None


class _Header(NamedTuple):
    """``sizes`` counts each signal's samples in a record."""

    labels: list[str]
    sizes: list[int]
    may_pause: bool


def open_edf(path: Path, wanted: Collection[str]) -> Opened:
    """The channels of one rate: that of the ``wanted`` ones, or else the main one."""
    import mne

    is_gdf = path.suffix.lower() == ".gdf"
    header = _header(path, is_gdf)
    records = [] if is_gdf else _annotation_records(path, header)
    settings: dict[str, Any] = {"verbose": "warning"}
    if not is_gdf:
        settings |= {"encoding": _encoding(b"".join(records)), "exclude_after_unique": True}
    raw = mne.io.read_raw(path, **settings)
    pairs = zip(header.labels, header.sizes, strict=True)
    sizes = dict(
        zip(raw.ch_names, (n for k, n in pairs if k not in ANNOTATION_LABELS), strict=True)
    )
    kinds = dict(zip(raw.ch_names, raw.get_channel_types(), strict=True))
    signals = {name: size for name, size in sizes.items() if kinds[name] != "stim"} or sizes
    records_a_second = raw.info["sfreq"] / max(signals.values())
    chosen = [size for name, size in sizes.items() if " ".join(name.split()) in wanted]
    main = _main_size(chosen or list(signals.values()), records_a_second)
    unread = {
        name: f"sampled at {size * records_a_second:g} Hz"
        for name, size in sizes.items()
        if size != main
    }
    if unread:
        raw = mne.io.read_raw(path, exclude=list(unread), **settings | {"verbose": "error"})
    if not (header.may_pause and records):
        return Opened(raw, unread, None)
    return Opened(raw, unread, _mark_pauses(raw, [r.decode(settings["encoding"]) for r in records]))


def _main_size(sizes: list[int], records_a_second: float) -> int:
    """That of the most channels, though sleep studies have more slow sensors than electrodes."""
    counts = Counter(sizes)
    is_fast = {size: size * records_a_second >= SLOW_RATE for size in counts}
    return max(counts, key=lambda size: (counts[size] > 1, is_fast[size], counts[size], size))


def _header(path: Path, is_gdf: bool) -> _Header:
    """The three formats keep these fields in the same places, GDF in binary."""
    with path.open("rb") as file:
        fixed = file.read(256)
        try:
            n_signals = int.from_bytes(fixed[252:254], "little") if is_gdf else _whole(fixed[252:])
            fields = file.read(256 * n_signals)
            labels = np.frombuffer(fields, "S16", n_signals)
            sizes = np.frombuffer(fields, "<u4" if is_gdf else "S8", n_signals, 216 * n_signals)
            return _Header(
                [label.strip().decode("latin-1") for label in labels],
                [int(size) if is_gdf else _whole(size) for size in sizes],
                fixed[195:197] == b"+D",
            )
        except ValueError:
            raise ValueError(
                f"Its header is damaged, or not that of a {path.suffix} file."
            ) from None


def _whole(field: bytes) -> int:
    return int(field.split(b"\0")[0])


def _annotation_records(path: Path, header: _Header) -> list[bytes]:
    """For each whole record, the bytes of its annotation signals."""
    edges = np.cumsum([0, *header.sizes]) * (3 if path.suffix.lower() == ".bdf" else 2)
    signals = [k for k, label in enumerate(header.labels) if label in ANNOTATION_LABELS]
    start = 256 * (len(header.labels) + 1)
    shape = int((path.stat().st_size - start) // edges[-1]), int(edges[-1])
    if not (signals and shape[0]):
        return []
    records = np.memmap(path, np.uint8, "r", start, shape)
    return [bytes(row) for row in np.hstack([records[:, edges[k] : edges[k + 1]] for k in signals])]


def _encoding(annotations: bytes) -> str:
    """The standard asks for UTF-8, and many recorders write Latin-1."""
    return "utf8" if annotations.decode(errors="ignore").encode() == annotations else "latin1"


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
