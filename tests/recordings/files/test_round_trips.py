"""From every format to every other. What is written is read back by MNE, pandas and the like."""

import decimal
import gzip
import tracemalloc
import warnings
import zlib
from datetime import UTC, datetime

import edfio
import mne
import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet
import pytest
import soundfile

from ratiolearn.recordings.files.cleaned import write_cleaned
from ratiolearn.recordings.files.clock import read_clock
from ratiolearn.recordings.files.reading import read_recording
from ratiolearn.recordings.files.recording import ReadOptions

RATE = 100
NAMES = ["Fz", "Cz", "Pz", "Status"]
TABLES = ["csv", "tsv", "xlsx", "parquet"]
FORMATS = [*TABLES, "fif", "edf", "bdf", "wav", "npy"]
EDF = {"edf": (edfio.Edf, edfio.EdfSignal), "bdf": (edfio.Bdf, edfio.BdfSignal)}
SIGNALS = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)).round(3), columns=NAMES[:3])


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("ratiolearn.recordings.files.recording.VALUES_AT_ONCE", 300)
    monkeypatch.setattr("ratiolearn.recordings.files.grid.CELLS_AT_ONCE", 300)
    with mne.use_log_level("error"):
        yield


def halve(source, ending, rate=None, **options):
    """Halves the first column. Gives the new file, and the warnings."""
    path, options = source.with_name(f"out.{ending}"), ReadOptions(**options)
    with warnings.catch_warnings(record=True, action="always") as caught:
        recording = read_recording(source, options)
        cleaned = recording.table[["Fz" if "Fz" in recording.table else "column 1"]] / 2
        channels = [name for name, role in recording.roles.items() if role == "channel"]
        write_cleaned(path, recording, cleaned, read_clock(recording, channels, rate), options)
    return path, " ".join(str(each.message) for each in caught)


def save(path, table):
    kind = path.suffix[1:]
    if kind in ("csv", "tsv"):
        table.to_csv(path, sep="," if kind == "csv" else "\t", index=False)
    elif kind in TABLES:
        (table.to_excel if kind == "xlsx" else table.to_parquet)(path, index=False)
    elif kind == "fif":
        info = mne.create_info(NAMES, RATE, ["eeg"] * 3 + ["stim"])
        mne.io.RawArray(table.to_numpy().T, info).save(path, fmt="double")
    elif kind in EDF:
        file, signal = EDF[kind]
        signals = [signal(table[name].to_numpy(), RATE, label=name) for name in NAMES[:3]]
        whole = {"physical_range": (0, 65535)}
        whole |= {"digital_range": (0, 65535)} if kind == "bdf" else {}
        signals.append(signal(table["Status"].to_numpy(float), RATE, label="Status", **whole))
        file(signals).write(path)
    elif kind == "wav":
        soundfile.write(path, table.to_numpy(), RATE, "FLOAT")
    else:
        np.save(path, table.to_numpy())
    return path


def load_table(path, **settings):
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    if path.suffix == ".xlsx":
        return pd.read_excel(path, **settings)
    return pd.read_csv(path, sep="," if path.suffix == ".csv" else "\t", **settings)


def load(path, has_names=True):
    kind = path.suffix[1:]
    if kind in TABLES:
        table = load_table(path, header=0 if has_names else None)
        return table.drop(columns="time", errors="ignore").to_numpy()
    if kind in ("wav", "npy"):
        return soundfile.read(path)[0] if kind == "wav" else np.load(path)
    raw = mne.io.read_raw(path)
    assert raw.info["sfreq"] == RATE
    return raw.get_data().T


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_only_the_cleaned_channel_changes(tmp_path, source, target):
    rng = np.random.default_rng(zlib.crc32(f"{source} {target}".encode()))
    n = RATE * rng.integers(1, 3)
    table = pd.DataFrame(rng.laplace(size=(n, 3)) * 10 ** rng.uniform(-3, -1, 3), columns=NAMES[:3])
    table["Status"] = np.where(np.arange(n) % 20 == 5, rng.integers(1, 2**16, n), 0)
    path = save(tmp_path / f"in.{source}", table)
    before, content = load(path), path.read_bytes()
    after = load(halve(path, target, RATE)[0], source not in ("wav", "npy"))
    share = {"edf": 2.0**-14, "bdf": 2.0**-19, "wav": 2.0**-23}.get(target, 1e-12)
    errors = np.abs(after - before * [0.5, 1, 1, 1]).max(axis=0)
    np.testing.assert_array_less(errors[:3], share * np.abs(before[:, :3]).max(axis=0))
    np.testing.assert_array_equal(after[:, 3], table["Status"])
    if source == target:
        np.testing.assert_array_equal(after[:, 1:], before[:, 1:])
    assert path.read_bytes() == content


@pytest.mark.parametrize("target", TABLES)
@pytest.mark.parametrize("source", TABLES)
def test_other_columns_keep_their_spelling(tmp_path, source, target):
    others = {
        "subject": ["007", "012"] * 100,
        "id": [str(2**53 + 1)] * 199 + [None],
        "state": ["None", "NA", 'a "b",\nc', "é"] * 50,
    }
    path = save(tmp_path / f"in.{source}", SIGNALS.assign(**others, trial=np.arange(200) // 50))
    after = load_table(halve(path, target)[0], dtype=object, keep_default_na=False, na_values="")
    assert list(after) == [*SIGNALS, *others, "trial"]
    for name, cells in others.items():
        assert [cell if pd.notna(cell) else None for cell in after[name]] == cells
    assert after["trial"].iloc[-1] == ("3" if target in ("csv", "tsv") else 3)
    np.testing.assert_array_equal(after["Fz"].astype(float), SIGNALS["Fz"] / 2)


def test_compressed_text_keeps_its_layout_and_decimal_commas_reach_other_tables(tmp_path):
    text = "# Day 3\r\n" + SIGNALS.to_csv(index=False, decimal=",", float_format="%.4f")
    (path := tmp_path / "in.csv.gz").write_bytes(gzip.compress(text.encode()))
    copied = halve(path, "csv")[0]
    assert copied.read_bytes().startswith(b"# Day 3\r\nFz")
    for after in pd.read_csv(copied, skiprows=1, decimal=","), load_table(halve(path, "tsv")[0]):
        pd.testing.assert_frame_equal(after, SIGNALS * [0.5, 1, 1])


def test_parquet_keeps_its_types_its_index_and_the_rows_of_events(tmp_path):
    table = SIGNALS.assign(
        Fz=pd.array(SIGNALS["Fz"] * 1000, "Float64").round().astype("Int64"),
        Pz=[decimal.Decimal(f"{value:.3f}") for value in SIGNALS["Pz"]],
        subject=pd.array([2**53 + 1] * 199 + [None], "Int64"),
        group=pd.Categorical(["b", "a"] * 100, ["b", "a", "unused"], ordered=True),
        cue=["go" if k == 7 else None for k in range(200)],
    ).set_axis(pd.date_range("2024", periods=200, freq="10ms", tz="Europe/Paris", name="at"))
    table.iloc[7, :3] = None
    table.to_parquet(path := tmp_path / "in.parquet")
    assert read_recording(path).roles["Pz"] == "channel"
    out = halve(path, "parquet")[0]
    expected = pd.read_parquet(path).assign(Fz=table["Fz"].to_numpy(float, na_value=np.nan) / 2)
    pd.testing.assert_frame_equal(pd.read_parquet(out), expected)
    assert list(pyarrow.parquet.read_schema(out))[1:] == list(pyarrow.parquet.read_schema(path))[1:]
    assert load_table(halve(path, "xlsx")[0])["at"][0] == "2024-01-01 00:00:00+01:00"


@pytest.mark.parametrize("target", ["csv", "parquet"])
def test_a_parquet_folder_keeps_its_order_and_its_partitions(tmp_path, target):
    for k in range(20):
        (folder := tmp_path / "in.parquet" / f"subject={9 + k // 12}").mkdir(0o777, True, True)
        SIGNALS[10 * k : 10 * k + 10].to_parquet(folder / f"part.{k}.parquet", index=False)
    after = load_table(halve(tmp_path / "in.parquet", target)[0])
    np.testing.assert_array_equal(after[NAMES[:3]], SIGNALS * [0.5, 1, 1])
    assert after["subject"].tolist() == [9] * 120 + [10] * 80


def test_a_workbook_keeps_its_formulas(tmp_path):
    workbook = openpyxl.load_workbook(path := save(tmp_path / "in.xlsx", SIGNALS))
    workbook.create_sheet("Notes")["A1"] = "=AVERAGE(Sheet1!A:A)"
    workbook.save(path)
    out, said = halve(path, "xlsx")
    assert openpyxl.load_workbook(out)["Notes"]["A1"].value == "=AVERAGE(Sheet1!A:A)"
    assert "no values until" in said


@pytest.mark.parametrize(
    ("column", "target", "rate", "cause"),
    [("a\x07", "xlsx", None, r"'a\\x07', in column 'note'"), ("a", "wav", 12.5, "not 12.5")],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, column, target, rate, cause):
    with pytest.raises(ValueError, match=cause):
        halve(save(tmp_path / "in.csv", SIGNALS.assign(note=column)), target, rate)


def test_codes_that_edf_cannot_hold_are_refused(tmp_path):
    path = save(tmp_path / "in.fif", SIGNALS.assign(Status=[0, 70_000] * 100) / [1e6, 1e6, 1e6, 1])
    with pytest.raises(ValueError, match=r"codes of 'Status'.*BDF"):
        halve(path, "edf")
    assert load(halve(path, "bdf")[0])[:2, 3].tolist() == [0, 70_000]


@pytest.mark.parametrize("dated", [False, True])
def test_what_mne_knows_is_kept_or_named(tmp_path, dated):
    info = mne.create_info(NAMES[:3], RATE, ["eeg", "eeg", "eog"])
    raw = mne.io.RawArray(SIGNALS.to_numpy().T * 1e-5, info, first_samp=50)
    raw.filter(1, 30, method="iir").info["bads"] = ["Cz"]
    raw.set_meas_date(datetime(2020, 3, 4, tzinfo=UTC) if dated else None)
    raw.set_annotations(mne.Annotations([1], [0.5], ["pop"], ch_names=[["Cz"]]))
    raw.save(path := tmp_path / "in.fif")
    before, (out, said) = mne.io.read_raw(path), halve(path, "fif")
    after = mne.io.read_raw(out)
    assert (list(after.annotations), after.first_samp, said) == (list(before.annotations), 50, "")
    assert (after.info["bads"], after.get_channel_types()) == (["Cz"], ["eeg", "eeg", "eog"])
    out, said = halve(path, "edf")
    assert "the mark of Cz as bad; the types of Pz" in said
    assert [mne.io.read_raw(out).info[key] for key in ("highpass", "lowpass")] == [1, 30]


@pytest.mark.parametrize(("source", "target"), [("edf", "bdf"), ("bdf", "edf")])
def test_units_are_kept(tmp_path, source, target):
    (file, signal), units = EDF[source], dict(zip(NAMES, ["uV", "mV", "degC"], strict=False))
    signals = [
        signal(SIGNALS[name].to_numpy(), RATE, label=name, physical_dimension=unit)
        for name, unit in units.items()
    ]
    signals.append(signal(np.full(50, 97.0), 25, label="SpO2", physical_dimension="%"))
    file(signals, patient=edfio.Patient(code="P7")).write(path := tmp_path / f"in.{source}")
    out, said = halve(path, target)
    assert "no place for the subject's details" in said
    after = getattr(edfio, f"read_{target}")(out).signals
    assert [each.physical_dimension for each in after] == [*units.values(), "%"]
    expected = (SIGNALS * [0.5, 1, 1]).assign(SpO2=97)
    np.testing.assert_allclose(np.transpose([each.data for each in after]), expected, 2e-3, 1e-3)
    assert "no place for the units of Pz, SpO2" in halve(path, "fif")[1]


@pytest.mark.parametrize("kind", EDF)
def test_a_signal_that_outgrows_its_range_gets_a_new_one(tmp_path, kind):
    path = save(tmp_path / f"in.{kind}", SIGNALS.assign(Fz=SIGNALS["Fz"] + 100, Status=0))
    np.testing.assert_allclose(load(halve(path, kind)[0]), load(path) * [0.5, 1, 1, 1], atol=1e-4)


@pytest.mark.parametrize(("n_samples", "n_channels", "rate"), [(503, 2, 100), (2000, 40, 2000)])
def test_a_new_edf_has_records_of_a_proper_size(tmp_path, n_samples, n_channels, rate):
    values = np.random.default_rng(0).normal(size=(n_samples, n_channels))
    np.save(path := tmp_path / "in.npy", values)
    file = edfio.read_edf(out := halve(path, "edf", rate)[0])
    assert file.signals[0].samples_per_data_record >= 10
    assert (out.stat().st_size - file.bytes_in_header_record) / file.num_data_records <= 61_440
    np.testing.assert_allclose(file.signals[1].data[:n_samples], values[:, 1], atol=1e-3)


@pytest.mark.parametrize(
    ("forms", "day"),
    [
        (["%Y-%m-%dT%H:%M:%S.%f"], 5),
        (["%Y/%m/%d %H:%M:%S.%f"], 5),
        (["%d.%m.%Y %H:%M:%S,%f"], 25),
        (["%m/%d/%Y %H:%M:%S.%f"], 25),
        (["%d %b %Y %H:%M:%S.%f"], 5),
        (["%Y-%m-%d", "%H:%M:%S.%f"], 5),
        (["%d/%m/%Y %H:%M:%S.%f"], 5),
    ],
)
def test_dates_give_the_start_unless_they_are_ambiguous(tmp_path, forms, day):
    start = datetime(2024, 3, day, 10, 20, 30, tzinfo=UTC)
    dates = pd.date_range(start, periods=200, freq="10ms")
    table = SIGNALS.assign(**{f"when {k}": dates.strftime(form) for k, form in enumerate(forms)})
    out, said = halve(save(tmp_path / "in.tsv", table), "fif")
    is_ambiguous = forms[0].startswith("%d/")
    assert mne.io.read_raw(out).info["meas_date"] == (None if is_ambiguous else start)
    assert ("'05/03/2024 10:20:30.000000' in line 2 is ambiguous" in said) == is_ambiguous


@pytest.mark.parametrize("target", ["fif", "edf", "npy"])
@pytest.mark.parametrize("source", ["fif", "edf"])
def test_writing_takes_less_memory_than_one_more_copy(tmp_path, monkeypatch, source, target):
    monkeypatch.setattr("ratiolearn.recordings.files.recording.VALUES_AT_ONCE", 10_000)
    values = np.random.default_rng(0).normal(size=(32, 20_000)) * 1e-5
    raw = mne.io.RawArray(values, mne.create_info(32, 500, "eeg"))
    (raw.save if source == "fif" else raw.export)(path := tmp_path / f"in.{source}")
    recording = read_recording(path)
    cleaned, clock = recording.table / 2, read_clock(recording, list(recording.table), None)
    tracemalloc.start()
    write_cleaned(tmp_path / f"out.{target}", recording, cleaned, clock, ReadOptions())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 7 * values.size
