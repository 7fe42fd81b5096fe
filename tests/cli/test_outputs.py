import signal
from pathlib import Path

import edfio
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


@pytest.mark.parametrize("command", ["transform", "clean --exclude 1"])
@pytest.mark.parametrize("ending", ["npy", "edf", "wav", "fif", "csv"])
def test_a_failed_write_names_its_cause_and_leaves_nothing(run, command, ending):
    resource = pytest.importorskip("resource")
    np.save("x.npy", X)
    LinearICA(check_halves=False).fit(X[:500]).save("model")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(SystemExit, match="File too large"):
            run(f"{command} model x.npy --sample-rate 100 --out y.{ending}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert {path.name for path in Path().iterdir()} == {"x.npy", "model"}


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
