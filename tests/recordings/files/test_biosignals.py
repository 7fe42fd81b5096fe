"""The formats that MNE reads: rates, pauses, bad spans, trials and types of channel."""

import datetime

import edfio
import mffpy
import mne
import numpy as np
import pytest

from ratiolearn.recordings.files import selection
from ratiolearn.recordings.files.clock import read_clock
from ratiolearn.recordings.files.reading import read_recording
from ratiolearn.recordings.files.recording import ReadOptions

VALUES = np.random.default_rng(0).uniform(-0.9, 0.9, size=(1000, 3))
NAMES = ["Fz", "Cz", "Pz"]
KINDS = {"edf": (edfio.Edf, edfio.EdfSignal), "bdf": (edfio.Bdf, edfio.BdfSignal)}


def raw(kinds="eeg", values=VALUES, names=NAMES, **settings):
    info = mne.create_info(names, 100.0, kinds)
    return mne.io.RawArray(values.T * 1e-4, info, verbose="error", **settings)


def save_edf(path, others=(), annotations=None):
    """``others`` are the names and rates of more channels."""
    file, signal = KINDS[path.suffix[1:].lower()]
    signals = [signal(np.sin(np.arange(10.0 * rate)), rate, label=name) for name, rate in others]
    signals[1:1] = [signal(v, 100, label=name) for name, v in zip(NAMES, VALUES.T, strict=True)]
    notes = annotations and [edfio.EdfAnnotation(*each) for each in annotations]
    file(signals, annotations=notes).write(path)
    return path


@pytest.mark.parametrize("name", ["a.edf", "a.BDF"])
@pytest.mark.parametrize(
    "others",
    [
        [("Mic", 500)],
        [("Left", 2000), ("Right", 2000), ("Resp", 25)],
        [("SpO2", 1), ("Pulse", 1), ("Temp", 1), ("Light", 1)],
    ],
)
def test_only_the_channels_of_the_main_rate_are_read(tmp_path, name, others):
    recording = read_recording(save_edf(tmp_path / name, others))
    chosen = selection.select_channels([recording], drop=[others[0][0]])
    assert (chosen.channels, recording.sample_rate) == (NAMES, 100)
    assert chosen.left_out == {name: f"sampled at {rate} Hz" for name, rate in others}
    np.testing.assert_allclose(recording.table, VALUES, atol=1e-4)


def test_naming_channels_chooses_their_rate(tmp_path):
    path = save_edf(tmp_path / "a.edf", [("Left", 500), ("Right", 500)])
    recording = read_recording(path, ReadOptions(columns=["Left,Right"]))
    assert (recording.table.shape, recording.sample_rate) == ((5000, 2), 500)
    mixed = ["Fz,Cz,Left"]
    recording = read_recording(path, ReadOptions(columns=mixed))
    with pytest.raises(ValueError, match=r"'Left' is sampled at 500 Hz, and the other.* 100 Hz"):
        selection.select_channels([recording], mixed)


@pytest.mark.parametrize("name", ["a.edf", "a.bdf"])
def test_a_pause_is_a_break_and_later_annotations_keep_their_samples(tmp_path, name):
    notes = [(0, None, "room for longer times"), (7.5, 0.5, "BAD cough")]
    content = save_edf(path := tmp_path / name, [("Mic", 500)], notes).read_bytes()
    for second in range(4, 10):
        content = content.replace(b"+%d\x14\x14\0" % second, b"+6%d\x14\x14\0" % second)
    content = content.replace(b"+7.5\x15", b"+67.5\x15").replace(b"DF+C", b"DF+D")
    # The records keep their length.
    content = content.replace(b"cough\x14\0\0\0", b"cough\x14\0")
    for second in (4, 5, 6, 8, 9):
        content = content.replace(b"+6%d\x14\x14\0\0" % second, b"+6%d\x14\x14\0" % second)
    path.write_bytes(content)
    recording = read_recording(path)
    np.testing.assert_allclose(recording.table, VALUES, atol=1e-4)
    assert recording.breaks.tolist() == [400]
    assert recording.bad_rows.tolist() == list(range(750, 800))
    times = read_clock(recording, NAMES, None).columns["time"].to_numpy()
    np.testing.assert_allclose(times[[399, 400, -1]], [3.99, 64, 69.99])


def test_annotations_that_are_not_utf_8_need_their_encoding(tmp_path):
    content = save_edf(path := tmp_path / "a.edf", annotations=[(1, None, "ferm_")]).read_bytes()
    path.write_bytes(content.replace(b"ferm_", "fermé".encode("latin-1")))
    with pytest.raises(ValueError, match="--encoding latin-1"):
        read_recording(path)
    notes = read_recording(path, ReadOptions(encoding="latin-1")).source.annotations
    assert list(notes.description) == ["fermé"]


@pytest.mark.parametrize("name", ["a.edf", "a.bdf"])
@pytest.mark.parametrize("notes", [None, [(1, None, "go")]])
def test_a_file_whose_line_ends_were_converted_is_refused(tmp_path, name, notes):
    content = save_edf(path := tmp_path / name, annotations=notes).read_bytes()
    path.write_bytes(content.replace(b"\n", b"\r\n"))
    with pytest.raises(ValueError, match="size disagrees with its header"):
        read_recording(path)


@pytest.mark.filterwarnings("ignore:Number of records")
def test_a_recording_that_was_never_closed_is_read_to_its_last_whole_record(tmp_path):
    content = save_edf(path := tmp_path / "a.edf").read_bytes()
    path.write_bytes(content[:236] + b"-1      " + content[244:-7])
    np.testing.assert_allclose(read_recording(path).table, VALUES[:900], atol=1e-4)


@pytest.mark.parametrize("name", ["a_raw.fif", "a.edf", "a.set"])
def test_bad_spans_are_gaps_and_joins_are_breaks(tmp_path, name):
    texts = ["BAD_ACQ_SKIP", "bad blink", "boundary", "cue"]
    source = raw(first_samp=0 if name != "a_raw.fif" else 777)
    source.set_annotations(mne.Annotations([1, 4, 5.995, 8], [1, 0.5, 0, 1], texts))
    (source.save if name.endswith("fif") else source.export)(tmp_path / name, verbose="error")
    recording = read_recording(tmp_path / name)
    table = selection.numbers(recording, NAMES, gaps=False)
    assert np.flatnonzero(table.isna().any(axis=1)).tolist() == [*range(100, 200), *range(400, 450)]
    assert recording.breaks.tolist() == [600]
    spaced = selection.for_fitting(recording, table).to_numpy()
    assert np.isnan(spaced[599:602, 0]).tolist() == [False, True, False]
    np.testing.assert_array_equal(selection.without_added_rows(recording, spaced), table)


def test_recordings_that_mne_joined_have_a_break(tmp_path):
    mne.concatenate_raws([raw(), raw()]).save(path := tmp_path / "a.fif", verbose="error")
    assert read_recording(path).breaks.tolist() == [1000]


@pytest.mark.parametrize("name", ["a-epo.fif", "a.fif.gz", "a.set"])
def test_epochs_are_read_as_trials(tmp_path, name):
    trials = VALUES.reshape(5, 200, 3).transpose(0, 2, 1) * 1e-4
    epochs = mne.EpochsArray(trials, raw().info, tmin=-0.5, verbose="error")
    (epochs.export if name == "a.set" else epochs.save)(tmp_path / name, verbose="error")
    recording = read_recording(tmp_path / name)
    np.testing.assert_allclose(recording.table * 1e4, VALUES, atol=1e-6)
    assert recording.breaks.tolist() == [200, 400, 600, 800]
    assert read_clock(recording, NAMES, None).columns.iloc[200].tolist() == [2, -0.5]


def test_reference_and_miscellaneous_channels_are_left_out_unless_there_are_no_others(tmp_path):
    kinds, path = ["mag", "mag", "eog", "ref_meg", "misc", "resp"], tmp_path / "a.fif"
    raw(kinds, np.c_[VALUES, VALUES[::-1]], list("abcdef")).save(path, verbose="error")
    left_out = selection.select_channels([read_recording(path)]).left_out
    others = {"d": "ref_meg channel", "e": "misc channel", "f": "resp channel"}
    assert left_out == {"c": "EOG reference"} | others
    raw("misc").save(path, overwrite=True, verbose="error")
    assert selection.select_channels([read_recording(path)]).channels == NAMES


def test_maxshield_data_is_read_with_a_warning(tmp_path):
    source = raw("mag")
    with source.info._unlock():
        source.info["maxshield"] = True
    source.save(path := tmp_path / "a_raw.fif", verbose="error")
    with pytest.warns(RuntimeWarning, match="MaxFilter"):
        assert read_recording(path).table.shape == VALUES.shape


def test_brainvision_is_read_through_its_header(tmp_path):
    VALUES.astype("<f4").tofile(tmp_path / "a.eeg")
    channels = "".join(f"Ch{k}={name},,1,µV\n" for k, name in enumerate(NAMES, 1))
    (tmp_path / "a.vhdr").write_text(
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nCodepage=UTF-8\n"
        "DataFile=a.eeg\nMarkerFile=a.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\n"
        "NumberOfChannels=3\nSamplingInterval=4000\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n"
        f"[Channel Infos]\n{channels}",
        "utf-8",
    )
    (tmp_path / "a.vmrk").write_text(
        "Brain Vision Data Exchange Marker File, Version 1.0\n[Common Infos]\nDataFile=a.eeg\n"
        "[Marker Infos]\nMk1=New Segment,,1,1,0\nMk2=New Segment,,301,1,0\n"
    )
    with pytest.raises(ValueError, match=r"Name .*a\.vhdr instead"):
        read_recording(tmp_path / "a.eeg")
    recording = read_recording(tmp_path / "a.vhdr")
    np.testing.assert_allclose(recording.table * 1e6, VALUES, atol=1e-6)
    assert (recording.sample_rate, recording.breaks.tolist()) == (250, [300])
    (tmp_path / "a.eeg").unlink()
    with pytest.raises(ValueError, match=r"No such file.*a\.eeg"):
        read_recording(tmp_path / "a.vhdr")


def test_a_nicolet_file_is_read(tmp_path):
    (counts := (VALUES * 1000).astype("<i2")).tofile(tmp_path / "a.data")
    (tmp_path / "a.head").write_text(
        "elec_names=[Fz,Cz,Pz]\nconversion_factor=1\nnum_channels=3\nnum_samples=1000\n"
        "sample_freq=100\nstart_ts=2024-03-05 10:00:00.000\n"
    )
    np.testing.assert_allclose(read_recording(tmp_path / "a.data").table * 1e6, counts)


def test_advice_fits_the_format(tmp_path):
    raw(values=VALUES[:2]).save(path := tmp_path / "a_raw.fif", verbose="error")
    with pytest.raises(ValueError, match=r"more samples than channels\.$"):
        selection.select_channels([read_recording(path)])
    VALUES.tofile(tmp_path / "a.dat")
    (tmp_path / "a.dap").write_text("DataFormat = 6")
    with pytest.raises(ValueError, match=r"Name .*a\.dap instead"):
        read_recording(tmp_path / "a.dat")


def test_a_format_may_be_a_folder(tmp_path):
    values = np.random.default_rng(0).normal(size=(33, 500)).astype(np.float32)
    writer, signals = mffpy.Writer(str(path := tmp_path / "a.mff")), mffpy.bin_writer.BinWriter(250)
    writer.addxml("fileInfo", recordTime=datetime.datetime(2024, 3, 5, tzinfo=datetime.UTC))
    writer.add_coordinates_and_sensor_layout("HydroCel GSN 32 1.0")
    signals.add_block(values)
    writer.addbin(signals)
    writer.write()
    np.testing.assert_allclose(read_recording(path).table * 1e6, values.T, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.docx", r"\.docx files cannot be read"),
        ("a.edf.gz", "Unpack"),
        ("a.edf", "MNE could not read it: ."),
        ("a.cnt", r"read_raw_cnt says: \w|requires a buffer"),
    ],
)
def test_a_refusal_names_the_cause(tmp_path, name, cause):
    (path := tmp_path / name).write_text("Not what its name says.\n" * 50)
    with pytest.raises(ValueError, match=cause):
        read_recording(path)
    with pytest.raises(ValueError, match="is a folder"):
        read_recording(tmp_path)
