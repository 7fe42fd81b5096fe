import signal
from itertools import product
from pathlib import Path

import edfio
import mne
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from ratiolearn import LinearICA
from ratiolearn.cli.outputs import claimed
from ratiolearn.recordings.files.clock import Clock
from ratiolearn.recordings.files.writing import write_components

X = np.random.default_rng(0).laplace(size=(6000, 2))


def test_a_second_command_on_one_folder_is_refused_and_leaves_the_first_its_claim(run):
    np.save("x.npy", X)
    with claimed([Path("out/model.safetensors")], [], force=False):
        for _ in range(2):
            with pytest.raises(SystemExit, match="Another command is writing"):
                run("separate x.npy --out out --force")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        *product(["transform", "clean --exclude 1"], ["npy", "edf", "wav", "fif", "csv"]),
        *product(["clean --exclude 1"], ["xlsx", "parquet"]),
    ],
)
def test_a_failed_write_names_its_cause_and_leaves_nothing(run, command, ending):
    resource = pytest.importorskip("resource")
    np.save("x.npy", X)
    LinearICA(check_halves=False).fit(X[:500]).save("model")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(SystemExit, match=r"File too large|EFBIG.*disk"):
            run(f"{command} model x.npy --sample-rate 100 --out y.{ending}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert {path.name for path in Path().iterdir()} == {"x.npy", "model"}


def split_fif(kind):
    raw = mne.io.RawArray(np.tile(X.T, 9), mne.create_info(2, 1000, "eeg"), verbose="error")
    signals = mne.make_fixed_length_epochs(raw, verbose="error") if kind == "epo" else raw
    signals.save(f"x_{kind}.fif", split_size=1_400_000, fmt="double", verbose="error")
    return f"x_{kind}.fif", f"x_{kind}-1.fif"


def brainvision():
    X.astype("<f4").tofile("samples.dat")
    Path("x.vhdr").write_text(
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile=samples.dat\n"
        "MarkerFile=x.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=2\n"
        "SamplingInterval=4000\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n[Channel Infos]\n"
        "Ch1=a,,1,uV\nCh2=b,,1,uV\n"
    )
    Path("x.vmrk").write_text("Brain Vision Data Exchange Marker File, Version 1.0\n")
    return "x.vhdr", "samples.dat"


def parquet_folder(part):
    Path("x.parquet").mkdir()
    pd.DataFrame(X, columns=["a", "b"]).to_parquet("x.parquet/old.parquet")
    return "x.parquet", f"x.parquet/{part}.parquet"


@pytest.mark.parametrize(
    "save",
    [
        lambda: split_fif("raw"),
        lambda: split_fif("raw")[::-1],
        lambda: split_fif("epo"),
        brainvision,
        lambda: parquet_folder("old"),
        lambda: parquet_folder("new"),
    ],
)
def test_no_file_of_an_input_is_replaced_or_added(run, save):
    given, out = save()
    with pytest.raises(SystemExit, match=f"{out} belongs to the input {given}"):
        run(f"clean model {given} --exclude 1 --out {out} --force")
    Path("other.fif").write_text("An earlier result")
    with claimed([Path("other.fif")], [Path(given)], force=True):
        pass


def test_a_large_input_is_safe_from_the_later_parts_of_the_output(run, monkeypatch):
    monkeypatch.setattr("ratiolearn.cli.outputs.MAY_BE_SPLIT", 10)
    Path("x-1.fif").write_text("More than ten bytes")
    with pytest.raises(SystemExit, match=r"later part of x\.fif may replace x-1\.fif"):
        run("clean model x-1.fif --exclude 1 --out x.fif")


def test_running_out_of_memory_in_torch_is_one_message(run, monkeypatch):
    np.save("x.npy", X)
    monkeypatch.setattr(LinearICA, "fit", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(SystemExit, match="out of memory"):
        run("separate x.npy --out out --layers 1")


@pytest.mark.filterwarnings("ignore:To fill its last record")
@given(st.floats(1, 5000) | st.integers(1, 5000), st.integers(1, 200_000))
@example(600.615, 6000)
def test_edf_keeps_the_rate_and_pads_by_under_two_seconds(tmp_path_factory, rate, n_samples):
    path, values = tmp_path_factory.mktemp("edf") / "y.edf", np.resize(X[:, 0], (n_samples, 1))
    write_components(path, values, Clock(pd.DataFrame(), rate))
    (written,) = edfio.read_edf(path).signals
    assert written.sampling_frequency == pytest.approx(rate, rel=2e-6)
    assert len(written.data) - n_samples < 2 * rate
    np.testing.assert_allclose(written.data[:n_samples], values[:, 0], atol=1e-3)
