"""Writing a recording again with new values in some channels, and all else that it can hold."""

import io
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ratiolearn.recordings.files import mne_writing, rewriting, writing
from ratiolearn.recordings.files.clock import Clock
from ratiolearn.recordings.files.edf_writing import rewrite_edf, write_edf
from ratiolearn.recordings.files.recording import ReadOptions, Recording, column_names
from ratiolearn.unmixing.preparation.mne_objects import with_channels

DELIMITERS = {"csv": ",", "tsv": "\t", "tab": "\t", "txt": "\t", "dat": "\t", "asc": "\t"}
PCM_BITS = {"PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
SHEET_ROWS = 1_048_576
# Text that changes more often than once in so many rows is no label of a stretch.
SHORTEST_LABELLED = 5


def write_cleaned(
    path: Path, recording: Recording, cleaned: pd.DataFrame, clock: Clock, options: ReadOptions
) -> None:
    """``cleaned`` has the changed columns. What ``path``'s format cannot hold brings a warning."""
    kind = writing.kind_of(path)
    writing.check_writable(kind, clock)
    is_same_kind = kind == writing.kind_of(recording.path)
    if is_same_kind and kind in ("edf", "bdf") and clock.sample_rate == recording.sample_rate:
        return rewrite_edf(path, recording, cleaned)
    if is_same_kind and kind in (*DELIMITERS, "xlsx"):
        rewrite = rewriting.rewrite_workbook if kind == "xlsx" else rewriting.rewrite_text
        if not options.transpose and rewrite(path, recording, cleaned, options):
            return None
        warnings.warn(
            f"The layout of {recording.path} could not be kept, so {path.name} is a plain table "
            "with a row for each sample.",
            stacklevel=1,
        )

    whole = _with_new_values(recording, cleaned)
    if kind == "fif":
        is_single = getattr(recording.source, "orig_format", None) == "single" and is_same_kind
        signals = _for_mne(whole, list(cleaned), clock)
        mne_writing.write_fif(path, signals, "single" if is_single else "double")
    elif kind in ("edf", "bdf"):
        signals = mne_writing.continuous(_for_mne(whole, list(cleaned), clock))
        if signals.get_montage() is not None:
            _warn_of_loss(kind, ["the positions of the electrodes"], "FIF")
        write_edf(path, signals)
    elif kind == "npy":
        _write_npy(path, whole, options.transpose)
    elif kind == "wav":
        _write_wav(path, whole, clock)
    else:
        _write_table(path, _as_table(whole, clock), recording.has_names)


def _with_new_values(recording: Recording, cleaned: pd.DataFrame) -> Recording:
    table = recording.table.copy()
    for name, values in cleaned.items():
        if not values.equals(table[name].astype(float)):
            table[name] = values.astype(np.float32 if table[name].dtype == np.float32 else float)
    for name, texts in recording.texts.items():
        table[name] = (
            table[name].astype(object).fillna(texts).fillna(recording.blanks.get(name, {}))
        )
    if recording.source is None:
        return replace(recording, table=table)
    picks = table.columns.get_indexer(cleaned.columns).tolist()
    source = with_channels(recording.source, picks, cleaned.to_numpy())
    if recording.unread:
        names = column_names(mne_writing.with_other_rates(source, recording).ch_names)
        table = pd.DataFrame(source.get_data().T, table.index, names)
    return replace(recording, table=table, source=source)


def _for_mne(recording: Recording, channels: list[str], clock: Clock) -> Any:
    """A table's numbers become channels and its labels annotations. Its clock becomes the rate."""
    source, table = recording.source, recording.table
    is_gap = ~np.isfinite(table[channels].to_numpy(float)).all(axis=1)
    is_gap[recording.bad_rows] = False
    if source is not None:
        if clock.sample_rate != recording.sample_rate:
            raise ValueError(
                f"{recording.path} keeps its own sample rate in FIF and EDF. Leave out "
                "--sample-rate, or write a table."
            )
        is_epochs = mne_writing.is_epochs(source)
        return source if is_epochs else mne_writing.mark_stretches(source, is_gap)

    assert clock.sample_rate
    table = table.drop(columns=clock.columns.columns, errors="ignore").dropna(axis=1, how="all")
    numbers = table.select_dtypes(["number", "bool"])
    raw, lost = mne_writing.raw_of_table(numbers, clock.sample_rate), []
    for name, column in table.drop(columns=numbers.columns).items():
        codes, labels = pd.factorize(column)
        starts = np.flatnonzero(np.diff(codes, prepend=-2))
        if SHORTEST_LABELLED * len(starts) > len(codes):
            lost.append(f"the text in {name!r}")
            continue
        lengths, is_labelled = np.diff(starts, append=len(codes)), codes[starts] >= 0
        texts = [f"{name}/{label}" for label in labels[codes[starts][is_labelled]]]
        mne_writing.annotate(raw, starts[is_labelled], lengths[is_labelled], texts)
    _warn_of_loss("FIF or EDF", lost, "A table")
    if (start := _start_of(clock)) is not None:
        raw.set_meas_date(start.to_pydatetime(warn=False))
    return mne_writing.mark_stretches(raw, is_gap, recording.breaks)


def _start_of(clock: Clock) -> Any:
    """The first of a column of dates, taken as UTC if it names no zone."""
    for _, column in clock.columns.select_dtypes(exclude="number").items():
        start = pd.to_datetime(str(column.iloc[0]), format="ISO8601", errors="coerce", utc=True)
        if pd.notna(start):
            return start
    return None


def _as_table(recording: Recording, clock: Clock) -> pd.DataFrame:
    """With columns for what the file knew beside its channels: the time, and the events."""
    table, source = recording.table.reset_index(drop=True), recording.source
    before = clock.columns.reset_index(drop=True)
    if recording.times is None:
        is_added = recording.sample_rate is not None and recording.has_names
        before = before.drop(columns=table.columns if is_added else before.columns, errors="ignore")
    after = pd.DataFrame(index=table.index)
    if mne_writing.is_epochs(source):
        after["condition"] = np.repeat(mne_writing.conditions(source), len(source.times))
    elif source is not None and len(source.annotations):
        events = source.annotations
        rows = np.round((events.onset - source.first_time) * source.info["sfreq"]).astype(int)
        at_row = pd.DataFrame({"text": events.description.tolist(), "seconds": events.duration})
        grouped = at_row.groupby(rows.clip(0, len(table) - 1))
        after["annotation"] = grouped["text"].agg("; ".join)
        after["annotation seconds"] = grouped["seconds"].max()
    names = column_names([*table.columns, *before.columns, *after.columns])[table.shape[1] :]
    before.columns, after.columns = names[: before.shape[1]], names[before.shape[1] :]
    return pd.concat([before, table, after], axis=1)


def _write_table(path: Path, table: pd.DataFrame, has_names: bool) -> None:
    kind = writing.kind_of(path)
    if kind in DELIMITERS:
        return writing.write_csv(path, table, DELIMITERS[kind], header=has_names)
    if kind == "parquet":
        return table.to_parquet(path, index=False)
    if len(table) >= SHEET_ROWS:
        raise ValueError(f"A sheet holds {SHEET_ROWS:,} rows, and the recording has more. Use CSV.")
    with pd.ExcelWriter(content := io.BytesIO(), engine="openpyxl") as workbook:
        table.to_excel(workbook, index=False, header=has_names)
        for row in workbook.book.active.iter_rows():
            for cell in row:
                if cell.data_type == "f":  # text that starts with "="
                    cell.data_type = "s"
    path.write_bytes(content.getvalue())


def _numbers(recording: Recording, kind: str) -> pd.DataFrame:
    numbers = recording.table.select_dtypes(["number", "bool"])
    lost = [f"the text in {name!r}" for name in recording.table if name not in numbers]
    source = recording.source
    if source is not None and (mne_writing.is_epochs(source) or len(source.annotations)):
        lost.append("the events")
    _warn_of_loss(kind, lost, "A table" if source is None else "FIF")
    return numbers


def _write_npy(path: Path, recording: Recording, is_transposed: bool) -> None:
    numbers = _numbers(recording, "npy")
    if recording.has_names and writing.kind_of(recording.path) == "npy":
        return writing.write_npy(path, np.asarray(numbers.to_records(index=False)))
    array = numbers.to_numpy(
        np.result_type(*(getattr(t, "numpy_dtype", t) for t in numbers.dtypes))
    )
    writing.write_npy(path, array.T if is_transposed else array)


def _write_wav(path: Path, recording: Recording, clock: Clock) -> None:
    """A WAV keeps its type of sample if the values still fit. All else is written as floats."""
    import soundfile

    table = recording.table.drop(columns=clock.columns.columns, errors="ignore")
    values = _numbers(replace(recording, table=table), "wav").to_numpy(float)
    if not np.isfinite(values).all():
        warnings.warn("WAV has no missing values, so the gaps hold zeros.", stacklevel=1)
        values = np.where(np.isfinite(values), values, 0)
    container, subtype = "WAV", "FLOAT"
    if writing.kind_of(recording.path) == "wav":
        original = soundfile.info(recording.path)
        container, subtype = original.format, original.subtype
    if subtype in PCM_BITS:
        full_scale = 2.0 ** (PCM_BITS[subtype] - 1)
        steps = np.round(values * full_scale)
        if -full_scale <= steps.min() and steps.max() < full_scale:
            values = (steps * (2**31 / full_scale)).astype(np.int32)
        else:
            warnings.warn("The result exceeds full scale, so it has float samples.", stacklevel=1)
    if values.dtype.kind == "f" and subtype != "DOUBLE":
        subtype = "FLOAT"
    assert clock.sample_rate
    soundfile.write(
        content := io.BytesIO(), values, round(clock.sample_rate), subtype, format=container
    )
    path.write_bytes(content.getvalue())


def _warn_of_loss(kind: str, lost: list[str], better: str) -> None:
    if lost:
        kind = kind.upper() if kind.islower() else kind
        warnings.warn(f"{kind} has no place for {', '.join(lost)}. {better} has.", stacklevel=1)
