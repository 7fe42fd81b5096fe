import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import edfio
import mne
import numpy as np
import openpyxl
import pandas as pd
import pytest
import soundfile
from scipy.signal import lfilter, welch
from simulated_eeg import heartbeat

from ratiolearn import LinearICA, clean, load
from ratiolearn.book.experiments import eeg
from ratiolearn.book.experiments.recordings import epochs as around
from ratiolearn.datasets.physiology import MOTOR_EEG

RATE, N = 128, 128 * 40
NAMES = ["Fp1", "Fp2", "C3", "C4", "O1", "O2"]
START = datetime(2020, 3, 4, 5, 6, 7, tzinfo=UTC)
TIMES = np.arange(N) / RATE
_rng = np.random.default_rng(0)
BLINKS = 150 * np.exp(-(((TIMES[:, None] - np.arange(1.5, 39, 2.9)) / 0.08) ** 2)).sum(axis=1)
BRAIN = np.transpose(
    [lfilter([3], [1, -rho], _rng.laplace(size=N)) for rho in np.linspace(0, 0.9, 5)]
)
BRAIN = BRAIN @ _rng.normal(size=(5, 6))
MICROVOLTS = BRAIN + np.outer(BLINKS, [1, 0.9, 0.3, 0.3, 0.05, 0.05])
TABLE = pd.DataFrame(MICROVOLTS.round(3), columns=NAMES)


@pytest.fixture
def raw():
    """Six good channels, between a bad one and a trigger. It starts after the measurement does."""
    triggers = np.where(np.arange(N) % 640 == 300, 3, 0)
    values = np.c_[1e-5 * np.cos(TIMES), 1e-6 * MICROVOLTS, triggers]
    info = mne.create_info(["Cz", *NAMES, "STI"], RATE, ["eeg"] * 7 + ["stim"])
    info["bads"] = ["Cz"]
    raw = mne.io.RawArray(values.T, info, first_samp=2 * RATE, verbose="error")
    raw.set_meas_date(START).set_montage("easycap-M1")
    raw.set_annotations(mne.Annotations([3, 20], [1.5, 2], ["=go", "BAD_move"]))
    return raw


@pytest.fixture(scope="module")
def fitted():
    return LinearICA(check_halves=False).fit(TABLE)


@pytest.fixture
def model(run, fitted):
    fitted.save("model")
    return fitted


def read(path):
    return mne.io.read_raw(path, preload=True, verbose="error")


def test_the_printed_command_removes_the_blinks_and_keeps_the_rest(run, raw):
    drift = 1e-4 * np.outer([2, -1, 3, 1, -2, 4], 5 + np.sin(TIMES / 4))
    raw[1:7] = raw.get_data(NAMES) + drift
    raw.save("x_raw.fif", fmt="double", verbose="error")
    assert "--highpass 1" in run("separate x_raw.fif --out first --layers 1").err
    said = run("separate x_raw.fif --out out --layers 1 --highpass 1 --format fif")
    assert "--highpass" not in said.err
    said = run(re.search(r"^  ratiolearn (clean .*--exclude blinks.*)", said.out, re.M)[1])
    left = re.search(r"are 1[23] brief .*blink, (\d+)% is left", said.out.replace("\n", " "))[1]
    assert int(left) < 15
    assert "Not changed: Cz, STI" in said.out

    cleaned, model = read("out/cleaned_raw.fif"), load("out/model.safetensors")
    marked = model.artefacts_["blinks"]
    expected = clean(model, raw, "blinks").get_data()
    np.testing.assert_allclose(cleaned.get_data(), expected, atol=1e-12)
    assert abs(np.corrcoef((cleaned.get_data(NAMES) - drift)[0], BLINKS)[0, 1]) < 0.1
    np.testing.assert_array_equal(*(each.get_data()[:, BLINKS < 1e-30] for each in (cleaned, raw)))
    assert (cleaned.info["bads"], cleaned.get_montage().ch_names) == (["Cz"], ["Cz", *NAMES])

    run("transform out/model.safetensors x_raw.fif --out again.fif")
    sources = read("out/sources.fif")
    np.testing.assert_array_equal(read("again.fif").get_data(), sources.get_data())
    assert np.corrcoef(sources.get_data(marked[:1]), BLINKS)[0, 1] > 0.7
    for each in cleaned, sources:
        assert (each.info["meas_date"], each.first_samp) == (START, raw.first_samp)
        assert each.annotations.description.tolist() == ["=go", "BAD_move"]
        np.testing.assert_allclose(each.annotations.onset, raw.annotations.onset)
        np.testing.assert_array_equal(mne.find_events(each), mne.find_events(raw))


def test_real_blinks_go_as_well_as_by_mne_and_the_events_stay(run, need_data):
    need_data([MOTOR_EEG])
    run(f"separate {MOTOR_EEG.path} --highpass 1 --out eeg --layers 1")
    run(f"clean eeg/model.safetensors {MOTOR_EEG.path} --exclude blinks --out cleaned_raw.fif")
    raw, cleaned = read(MOTOR_EEG.path), read("cleaned_raw.fif")
    assert (len(cleaned.annotations), cleaned.info["meas_date"]) == (30, raw.info["meas_date"])
    np.testing.assert_array_equal(*(mne.events_from_annotations(x)[0] for x in (raw, cleaned)))
    before, after = (eeg.without_drift(1e6 * x.get_data().T, 160) for x in (raw, cleaned))
    blinks = eeg.find_blinks(before[:, raw.ch_names.index("Fp1.")], 160)
    was, left = (np.linalg.norm(around(x, blinks, 32, 32).mean(axis=0)) for x in (before, after))
    assert left / was < 0.25
    back = [raw.ch_names.index(name) for name in ("O1..", "O2..", "Pz..")]
    alpha = [welch(x[:, back], 160, nperseg=160, axis=0)[1][8:14].sum(0) for x in (before, after)]
    np.testing.assert_allclose(*alpha, rtol=0.02)


def test_events_reach_edf_and_tables_and_their_loss_elsewhere_is_told(run, raw):
    raw.save("x_raw.fif", fmt="double", verbose="error")
    (ica := LinearICA(check_halves=False).fit(raw)).save("model")
    expected = clean(ica, raw, 0).get_data()
    assert "positions" in run("clean model x_raw.fif --exclude 1 --out y.edf").err
    edf = read("y.edf")
    np.testing.assert_allclose(edf.get_data(), expected, atol=1e-8)
    assert (edf.info["meas_date"] - START).total_seconds() == 2
    assert edf.annotations.onset.tolist() == [3, 20]
    run("clean model x_raw.fif --exclude 1 --out y.csv")
    table = pd.read_csv("y.csv")
    np.testing.assert_allclose(table[raw.ch_names].T, expected, atol=1e-15)
    assert table.loc[3 * RATE, ["annotation", "annotation seconds"]].tolist() == ["'=go", 1.5]
    assert "no place for the events" in run("clean model x_raw.fif --exclude 1 --out y.npy").err
    np.testing.assert_allclose(np.load("y.npy").T, expected, atol=1e-15)


def test_epochs_stay_epochs_with_their_events(run, raw):
    events, metadata = (
        np.c_[300 + 400 * np.arange(12), [0] * 12, [1, 2] * 6],
        pd.DataFrame({"rt": range(12)}),
    )
    epochs = mne.Epochs(
        raw, events, {"a": 1, "b": 2}, -0.25, 2, None, metadata=metadata, verbose="error"
    )
    epochs.save("x-epo.fif", fmt="double", verbose="error")
    said = run("separate x-epo.fif --out out --layers 1 --format fif")
    run(re.search(r"^  ratiolearn (clean .*) --exclude", said.out, re.M)[1] + " --exclude 1")
    theirs = load("out/model.safetensors").to_mne(epochs.info)
    expected = theirs.apply(epochs.load_data(), exclude=[0], verbose="error")
    cleaned, sources = (
        mne.read_epochs(f"out/{name}.fif", verbose="error") for name in ("cleaned-epo", "sources")
    )
    np.testing.assert_allclose(cleaned.get_data(), expected.get_data(), atol=1e-12)
    for each in cleaned, sources:
        np.testing.assert_array_equal(each.events, epochs.events)
        assert (each.tmin, each.metadata["rt"].tolist()) == (-0.25, epochs.metadata["rt"].tolist())
    for out in "y.edf", "y.parquet":
        run(f"clean out/model.safetensors x-epo.fif --exclude 1 --out {out}")
    assert len(mne.events_from_annotations(read("y.edf"), verbose="error")[0]) == len(epochs)
    first = pd.read_parquet("y.parquet").iloc[0]
    assert first[["trial", "time", "condition"]].tolist() == [1, -0.25, "a"]


def test_an_edf_changes_only_in_its_unmixed_signals(run):
    signals = [
        edfio.EdfSignal(column.to_numpy(), RATE, label=name, physical_dimension="uV")
        for name, column in TABLE.items()
    ]
    events, patient = [edfio.EdfAnnotation(2, 1, "go")], edfio.Patient(code="P7")
    signals.insert(1, edfio.EdfSignal(np.sin(np.arange(160) / 9), 4, label="Breath"))
    edfio.Edf(signals, patient=patient, annotations=events).write("x.edf")
    (ica := LinearICA(check_halves=False).fit(read("x.edf").pick(NAMES))).save("model")
    run("clean model x.edf --exclude none --out same.edf")
    assert Path("same.edf").read_bytes() == Path("x.edf").read_bytes()
    for out in "y.edf", "y.fif":
        run(f"clean model x.edf --exclude 1 --out {out}")
        expected = clean(ica, read("x.edf"), 0).get_data(NAMES)
        np.testing.assert_allclose(read(out).get_data(NAMES), expected, atol=1e-8)
        assert "Breath" in read(out).ch_names
    edf = edfio.read_edf("y.edf")
    assert (edf.patient.code, list(edf.annotations)) == ("P7", events)
    np.testing.assert_array_equal(edf.signals[1].digital, signals[1].digital)


@pytest.mark.parametrize(
    ("delimiter", "decimal", "encoding"),
    [(",", ".", "utf-8"), (";", ",", "utf-8-sig"), ("\t", ".", "utf-16"), (" ", ".", "utf-8")],
)
def test_text_changes_only_in_its_unmixed_cells(run, model, delimiter, decimal, encoding):
    table = TABLE[:600].assign(subject="007", note=f'é{delimiter}"b"')[["note", *NAMES, "subject"]]
    table.loc[5, "C3"] = np.nan
    dialect = {"sep": delimiter, "decimal": decimal}
    text = table.to_csv(index=False, lineterminator="\r\n", na_rep="NaN", **dialect)
    Path("x.csv").write_bytes(f"# Session 3\r\n{text}".encode(encoding))
    flags = "--gaps" + " --encoding utf-16" * (encoding == "utf-16")
    assert "Nothing is removed" in run(f"clean model x.csv --out same.csv {flags}").err
    assert Path("same.csv").read_bytes() == Path("x.csv").read_bytes()
    assert "1 row(s) lack a value" in run(f"clean model x.csv --keep 2-6 --out y.csv {flags}").err
    cleaned = pd.read_csv("y.csv", skiprows=1, encoding=encoding, dtype={"subject": str}, **dialect)
    pd.testing.assert_frame_equal(cleaned, clean(model, table, 0))
    assert Path("y.csv").read_bytes()[:50] == Path("x.csv").read_bytes()[:50]


def test_a_workbook_keeps_its_other_sheets_and_text_stays_text(run, model):
    table = TABLE[:200].assign(note="=1+1")
    table.to_csv("x.csv", index=False)
    run("clean model x.csv --exclude none --out x.xlsx")
    workbook = openpyxl.load_workbook("x.xlsx")
    workbook.create_sheet("Notes", 0)["A1"] = "Session 3"
    workbook.save("x.xlsx")
    assert not run("clean model x.xlsx --exclude 1 --out y.xlsx").err
    pd.testing.assert_frame_equal(pd.read_excel("y.xlsx", 1), clean(model, table, 0))
    assert openpyxl.load_workbook("y.xlsx")["Notes"]["A1"].value == "Session 3"


@pytest.mark.parametrize("out", ["y.fif", "y.edf"])
def test_the_labels_gaps_and_dates_of_a_table_reach_mne(run, model, out):
    dates = pd.date_range(START, periods=600, freq="10ms").strftime("%Y-%m-%dT%H:%M:%S.%f")
    table = TABLE[:600].assign(time=dates, eyes=np.repeat(["open", "shut"], 300))
    table.loc[100:149, "C3"] = np.nan
    table.to_csv("x.csv", index=False)
    run(f"clean model x.csv --exclude 1 --gaps --out {out}")
    raw = read(out)
    assert (raw.ch_names, raw.info["sfreq"], raw.info["meas_date"]) == (NAMES, 100, START)
    found = [(each["onset"], each["duration"], each["description"]) for each in raw.annotations]
    assert found == [(0, 3, "eyes/open"), (1, 0.5, "BAD_gap"), (3, 3, "eyes/shut")]
    expected = clean(model, table, 0)[NAMES][150:]
    np.testing.assert_allclose(raw.get_data().T[150:], expected, atol=0.01)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT"])
def test_a_sound_keeps_its_level_and_its_type_of_sample(run, subtype):
    soundfile.write("x.wav", MICROVOLTS / 400, 8000, subtype)
    sound = soundfile.read("x.wav")[0]
    (ica := LinearICA(check_halves=False).fit(sound)).save("model")
    run("clean model x.wav --exclude none --out same.wav")
    np.testing.assert_array_equal(soundfile.read("same.wav")[0], sound)
    run("clean model x.wav --exclude 1 --out y.wav")
    assert (soundfile.info("y.wav").subtype, soundfile.info("y.wav").samplerate) == (subtype, 8000)
    np.testing.assert_allclose(soundfile.read("y.wav")[0], clean(ica, sound, 0), atol=2**-8)


def test_an_array_keeps_its_type_and_orientation(run):
    np.save("x.npy", (values := MICROVOLTS.astype(np.float32)).T)
    (ica := LinearICA(check_halves=False).fit(values)).save("model")
    run("clean model x.npy --transpose --exclude 1 --out y.npy")
    np.testing.assert_allclose(np.load("y.npy").T, clean(ica, values, 0), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--exclude 0 --out y.csv", "count from 1 to 6"),
        ("--exclude 5-7 --out y.csv", "no component 7"),
        ("--exclude blink --out y.csv", "kinds are blinks"),
        ("--keep none --out y.csv", "at least one"),
        ("--exclude 1 --out x.csv --force", "is an input too"),
        ("--exclude 1 --out y.mat", "must end in"),
        ("--exclude 1 --out new/y.fif", "--sample-rate"),
    ],
)
def test_a_mistake_is_one_message_and_writes_nothing(run, model, options, cause):
    TABLE[:50].to_csv("x.csv", index=False)
    with pytest.raises(SystemExit, match=cause):
        run(f"clean model x.csv {options}")
    assert {path.name for path in Path().iterdir()} == {"x.csv", "model"}


def test_a_linear_model_cleans_without_torch(run, model):
    TABLE.to_csv("x.csv", index=False)
    program = "import sys, ratiolearn.cli as c; c.main(); assert 'torch' not in sys.modules"
    arguments = ["clean", "model", "x.csv", "--exclude", "1", "--out", "y.csv"]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True)


def test_a_model_that_does_not_fit_is_refused_until_the_user_insists(run, model):
    (1000 * TABLE).to_csv("x.csv", index=False)
    with pytest.raises(SystemExit, match=r"1e\+03 times as large.* pass --insist"):
        run("clean model x.csv --exclude 1 --out y.csv")
    assert not Path("y.csv").exists()
    assert "does not fit" in run("transform model x.csv --out z.csv").err
    said = run("clean model x.csv --exclude 1,heartbeat --out y.csv --insist")
    assert "needs the sample rate. Give it as --sample-rate HZ" in said.err
    assert pd.read_csv("y.csv")["Fp1"].std() < 900 * TABLE["Fp1"].std()


def test_an_ecg_is_a_reference_and_a_heart_in_the_alpha_band_is_left_to_the_user(run):
    beats = heartbeat(TIMES, np.random.default_rng(0))
    table = TABLE + np.outer(beats, [10, 10, 40, 40, 90, 80])
    table.assign(time=TIMES, ECG=(900 * beats).round(2)).to_csv("x.csv", index=False)
    said = run("separate x.csv --method linear --out out").out
    assert "ECG (ECG reference)" in said
    assert re.search(r"--exclude blinks\nThe name heartbeat .* 8 to 13 Hz", said)
    said = run("clean out/model.safetensors x.csv --exclude heartbeat --out y.csv").out
    assert re.search(r"ECG beats (69|70|71) times a minute. Of the mean beat, 1?\d% is left", said)
    cleaned, given = pd.read_csv("y.csv"), pd.read_csv("x.csv")
    pd.testing.assert_series_equal(cleaned["ECG"], given["ECG"], check_exact=True)
    assert (cleaned - TABLE)["O1"].std() < 0.25 * (given - TABLE)["O1"].std()
