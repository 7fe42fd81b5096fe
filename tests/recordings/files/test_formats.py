import sys
import warnings

import edfio
import h5py
import mne
import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy import io

from ratiolearn.recordings.files.clock import Clock, read_clock
from ratiolearn.recordings.files.reading import read_recording, read_recordings
from ratiolearn.recordings.files.recording import ReadOptions
from ratiolearn.recordings.files.selection import numbers, select_channels
from ratiolearn.recordings.files.writing import write_components

VALUES = np.random.default_rng(0).uniform(-0.9, 0.9, size=(500, 3))
NAMES = ["Fp1", "Cz", "O2"]


def raw():
    info = mne.create_info(NAMES, 100.0, "eeg")
    return mne.io.RawArray(VALUES.T * 1e-4, info, verbose="error")


def save_bdf(path):
    signals = [edfio.BdfSignal(v, 100, label=n) for n, v in zip(NAMES, VALUES.T, strict=True)]
    edfio.Bdf(signals).write(path)


SAVERS = {
    "a.npy": lambda path: np.save(path, VALUES.astype(">f4")),
    "b.npy": lambda path: np.save(path, pd.DataFrame(VALUES, columns=NAMES).to_records()),
    "a.npz": lambda path: np.savez_compressed(path, x=VALUES, rate=100, names=NAMES),
    "a.mat": lambda path: io.savemat(path, {"x": VALUES, "fs": 100, "who": "us"}),
    "a.WAV": lambda path: soundfile.write(path, VALUES, 100, "PCM_24", format="WAV"),
    "a.edf": lambda path: raw().export(path, verbose="error"),
    "a.bdf": save_bdf,
    "a.set": lambda path: raw().export(path, verbose="error"),
    "a.fif": lambda path: raw().save(path, verbose="error"),
    "a.fif.gz": lambda path: raw().save(path, verbose="error"),
}


@pytest.mark.parametrize("name", SAVERS)
def test_each_format_is_read_and_a_cut_file_is_never_read_in_silence(tmp_path, name):
    SAVERS[name](path := tmp_path / name)
    recording = read_recording(path)
    table = recording.table[select_channels([recording]).channels].to_numpy()
    np.testing.assert_allclose(table / table.std(), VALUES / VALUES.std(), atol=1e-3)
    assert recording.sample_rate == (None if path.suffix == ".npy" else 100)

    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with warnings.catch_warnings(action="error"), pytest.raises(ValueError, match=name):
        read_recording(path)


@pytest.mark.parametrize("name", [*SAVERS, "a.xlsx", "a.docx"])
def test_a_foreign_file_is_a_value_error_that_names_it(tmp_path, name):
    (path := tmp_path / name).write_text("Not what its name says.\n" * 50)
    with pytest.raises(ValueError, match=name):
        read_recording(path)


def test_two_matrices_need_a_choice(tmp_path):
    io.savemat(path := tmp_path / "a.mat", {"x": VALUES.T, "y": VALUES[:9]})
    with pytest.raises(ValueError, match=r"--variable.*x \(3, 500\), y \(9, 3\)"):
        read_recording(path)
    table = read_recording(path, ReadOptions(variable="x", transpose=True)).table
    np.testing.assert_array_equal(table, VALUES)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [((10**3, 64), "limit"), ((64, 2000), "transposed"), ((9, 9, 9), r"shape \(9, 9, 9\)")],
)
def test_a_wrong_shape_is_refused_from_the_header_alone(tmp_path, monkeypatch, shape, cause):
    monkeypatch.setattr("ratiolearn.support.limits.MOST_VALUES", 10**4)
    monkeypatch.delattr(np, "load")
    with (path := tmp_path / "a.npy").open("wb") as file:
        header = {"shape": shape, "descr": "<f8", "fortran_order": False}
        np.lib.format.write_array_header_1_0(file, header)
        file.truncate(file.tell() + 8 * np.prod(shape))
    with pytest.raises(ValueError, match=cause):
        read_recording(path)


def test_mne_says_which_channels_are_triggers_or_bad(tmp_path, monkeypatch):
    info = mne.create_info([*NAMES, "STI"], 100.0, ["eeg"] * 3 + ["stim"])
    info["bads"] = ["Cz"]
    path = tmp_path / "a_raw.fif"
    mne.io.RawArray(np.c_[VALUES, VALUES[::-1, 0]].T, info, verbose="error").save(path)
    recording = read_recording(path)
    assert select_channels([recording]).left_out == {"Cz": "marked bad", "STI": "label"}
    assert recording.positions["Fp1"][1] > 0.7 > 0 > recording.positions["Fp1"][0]
    monkeypatch.setitem(sys.modules, "mne", None)
    with pytest.raises(ValueError, match=r"ratiolearn\[mne\]"):
        read_recording(path)


@pytest.mark.parametrize("kind", ["csv", "npy", "wav", "edf"])
@pytest.mark.parametrize(("n_samples", "rate"), [(500, 100.0), (499, 250.0), (480, 128.0)])
def test_components_read_back_as_they_were_written(tmp_path, kind, n_samples, rate):
    clock = Clock(pd.DataFrame({"time": np.arange(n_samples) / rate}), rate)
    write_components(path := tmp_path / f"sources.{kind}", VALUES[:n_samples], clock)
    recording = read_recording(path)
    channels = select_channels([recording]).channels
    np.testing.assert_allclose(recording.table[channels], VALUES[:n_samples], atol=1e-4)
    assert read_clock(recording, channels, None).sample_rate == (None if kind == "npy" else rate)


def test_a_jump_in_time_is_reported(tmp_path):
    times = np.r_[0:300, 900:1100] * 4
    pd.DataFrame(VALUES, pd.Index(times, name="Time (ms)"), NAMES).to_csv(
        path := tmp_path / "a.csv"
    )
    with pytest.warns(UserWarning, match="jumps 1 time.*line 302"):
        assert read_clock(read_recording(path), NAMES, None).sample_rate == 250


@pytest.mark.parametrize(
    ("top", "times", "rate"),
    [
        ("time,a,b,c", (np.arange(500) / 256).round(3), 256),
        ("time,a,b,c\nms,uV,uV,uV", np.arange(500) / 0.256, 256),
        ("Time,a,b,c", np.arange(500) / 0.256, None),
        ("when,a,b,c", pd.date_range("2024", periods=500, freq="10ms").floor("s"), 100),
    ],
)
def test_a_time_column_gives_the_rate_only_if_its_unit_is_known(tmp_path, top, times, rate):
    (path := tmp_path / "a.csv").write_text(
        f"{top}\n{pd.DataFrame(VALUES, times).to_csv(header=False)}"
    )
    assert read_clock(read_recording(path), ["a", "b", "c"], None).sample_rate == rate


def test_a_row_of_means_is_no_sample(tmp_path):
    table = pd.DataFrame(VALUES, [*range(499), "Mean"], NAMES)
    table.to_csv(path := tmp_path / "a.csv")
    with pytest.raises(ValueError, match="line 501 has 'Mean'"):
        read_clock(read_recording(path), NAMES, None)


def test_a_matrix_in_a_struct_counts_too(tmp_path):
    io.savemat(path := tmp_path / "a.mat", {"EEG": {"data": VALUES}, "locs": VALUES[:9]})
    with pytest.raises(ValueError, match=r"EEG\.data \(500, 3\)"):
        read_recording(path)
    assert read_recording(path, ReadOptions(variable="EEG.data")).table.shape == (500, 3)


def test_reading_stops_at_the_file_that_passes_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("ratiolearn.support.limits.MOST_VALUES", 100)
    paths = [tmp_path / f"{name}.npy" for name in ("first", "second", "absent")]
    for path in paths[:2]:
        np.save(path, np.zeros((30, 2)))
    with pytest.raises(ValueError, match=r"second\.npy, the data has 60 sample"):
        read_recordings(paths, ReadOptions())


@pytest.mark.parametrize("name", ["a.mat", "a.npz"])
@pytest.mark.parametrize(
    ("variables", "transpose", "names", "rate"),
    [
        ({"x": VALUES, "Fs": 250.0, "labels": NAMES}, False, NAMES, 250),
        ({"x": VALUES.T, "srate": [[250]], "ch_names": NAMES}, False, NAMES, 250),
        ({"x": VALUES.T, "sampling_rate": 250, "ch_names": NAMES}, True, NAMES, 250),
        ({"x": VALUES, "t": np.arange(500) / 250, "channels": NAMES}, False, NAMES, 250),
        ({"x": VALUES, "heart_rate": 70, "units": NAMES, "names": NAMES[:2]}, False, None, None),
    ],
)
def test_the_rate_and_names_beside_a_matrix_are_read(
    tmp_path, name, variables, transpose, names, rate
):
    path = tmp_path / name
    io.savemat(path, variables) if name == "a.mat" else np.savez(path, **variables)
    recording = read_recording(path, ReadOptions(transpose=transpose))
    channels = select_channels([recording]).channels
    assert channels == (names or ["column 1", "column 2", "column 3"])
    np.testing.assert_array_equal(recording.table[channels], VALUES)
    assert read_clock(recording, channels, None).sample_rate == rate


def test_a_struct_has_its_own_rate_names_and_trials(tmp_path):
    trials = np.empty(2, object)
    trials[:] = VALUES[:200].T, VALUES[200:].T
    eeg = {"trial": trials, "fsample": 250, "label": np.array(NAMES, object)}
    io.savemat(path := tmp_path / "a.mat", {"eye": {"fs": 60}, "eeg": eeg})
    recording = read_recording(path)
    assert (list(recording.table), recording.sample_rate) == (NAMES, 250)
    np.testing.assert_array_equal(recording.table, VALUES)
    assert recording.breaks.tolist() == [200]


def test_mat_7_3_is_read(tmp_path):
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        for name, value in {"x": VALUES.T, "fs": [[250.0]]}.items():
            file.create_dataset(name, data=value).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    recording = read_recording(path)
    np.testing.assert_array_equal(recording.table, VALUES)
    assert recording.sample_rate == 250


@pytest.mark.parametrize("name", ["a.parquet", "a.feather"])
def test_arrow_files_keep_their_index_and_types(tmp_path, name):
    index = pd.to_timedelta(np.arange(500) * 4, "ms").rename("when")
    table = pd.DataFrame(VALUES, index, NAMES).astype({"Cz": "Float64"})
    table["state"] = pd.Categorical(["None", "task"] * 250)
    getattr(table, f"to_{name[2:]}")(tmp_path / name)
    recording = read_recording(tmp_path / name)
    assert select_channels([recording]).left_out == {"when": "time", "state": "text"}
    np.testing.assert_array_equal(numbers(recording, NAMES, gaps=False), VALUES)
    assert read_clock(recording, NAMES, None).sample_rate == 250


@pytest.mark.parametrize("transpose", [False, True])
def test_single_precision_values_stay_as_they_were(tmp_path, transpose):
    values = (VALUES + 1e4).astype(np.float32)
    np.save(path := tmp_path / "a.npy", values.T if transpose else values)
    recording = read_recording(path, ReadOptions(transpose=transpose))
    np.testing.assert_array_equal(numbers(recording, list(recording.table), gaps=False), values)


def test_mono_sounds_are_the_channels_of_one_recording(tmp_path):
    paths = [tmp_path / f"{k}.wav" for k in range(3)]
    for path, values in zip(paths, VALUES.T, strict=True):
        soundfile.write(path, values, 8000, "DOUBLE")
    (recording,) = read_recordings(paths, ReadOptions())
    np.testing.assert_array_equal(recording.table[select_channels([recording]).channels], VALUES)
    soundfile.write(paths[2], VALUES[1:, 2], 8000)
    with pytest.raises(ValueError, match=r"2\.wav has 499 at 8000 Hz"):
        read_recordings(paths, ReadOptions())
