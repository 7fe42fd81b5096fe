import re
import subprocess
import sys

import edfio
import mne
import numpy as np
import pandas as pd
import pytest

from ratiolearn import load

K = np.arange(600)
VALUES = np.random.default_rng(0).laplace(size=(600, 3))
TABLE = pd.DataFrame(VALUES, columns=["a", "b", "c"]).assign(ms=4 * K, eyes=K // 250)


def test_it_shows_the_columns_the_rate_the_length_and_the_gaps(run):
    table = TABLE.assign(b=TABLE["b"].mask((K >= 10) & (K < 13))).drop(range(300, 350))
    table.to_csv("x.csv", index=False)
    lines = run("inspect x.csv --gaps").out.splitlines()
    assert [line.strip() for line in lines[:10]] == [
        "Using 3 columns: a, b, c.",
        "Left out: ms (time), eyes (label).",
        "",
        "x.csv",
        "It has 550 samples, from line 2 to line 551.",
        "The sample rate is 250 Hz, so they last 2.2 s.",
        "'ms' runs from 0 to 2396.",
        "It has 1 break(s) in time, before line 302.",
        "It has 1 gap(s) of 3 sample(s) in all, which are missing or marked bad: line 12 to 14.",
        "That leaves 547 samples in 3 unbroken stretch(es).",
    ]
    assert lines[-2].split() == ["4", "ms", "(time)", "0", "0", "2396"]


@pytest.mark.parametrize("options", ["", "--drop a,ms", "--columns 2,3,5 --sample-rate 10"])
def test_it_shows_what_separate_uses(run, options):
    TABLE.to_csv("x.csv", index=False)
    fitted = run(f"separate x.csv --out out --layers 1 {options}").out
    shown = run(f"inspect x.csv {options}").out
    assert shown.splitlines()[:2] == fitted.splitlines()[:2]
    assert re.findall(r"rate is (\S+) Hz", shown) == re.findall(r"rate is (\S+) Hz", fitted)


def test_a_missing_label_is_a_gap_too(run):
    TABLE.assign(eyes=TABLE["eyes"].mask(K == 7)).to_csv("x.csv", index=False)
    for option in ("--segments", "--auxiliary"):
        assert "599 samples in 2 unbroken" in run(f"inspect x.csv {option} eyes --gaps").out


@pytest.mark.parametrize("arguments", ["holed.csv", "x.csv slow.csv", "x.csv --drop d", "no.csv"])
def test_it_refuses_what_separate_refuses(run, arguments):
    TABLE.to_csv("x.csv")
    TABLE.assign(a=TABLE["a"].mask(K == 9)).to_csv("holed.csv")
    TABLE.assign(ms=8 * K).to_csv("slow.csv")
    with pytest.raises(SystemExit) as fitting:
        run(f"separate {arguments} --out out")
    with pytest.raises(SystemExit, match=re.escape(str(fitting.value))):
        run(f"inspect {arguments}")


def test_it_imports_nothing_that_a_fit_needs(tmp_path):
    TABLE.to_csv(path := tmp_path / "x.csv")
    code = (
        "import sys; from ratiolearn.cli import main; main(['inspect', '--quiet', sys.argv[1]]);"
        "print(*{'torch', 'numba', 'sklearn', 'matplotlib', 'mne'} & sys.modules.keys())"
    )
    assert not subprocess.check_output([sys.executable, "-c", code, path], text=True).strip()


def save_trials():
    trials = VALUES.reshape(3, 200, 3).transpose(0, 2, 1)
    mne.EpochsArray(trials, mne.create_info(3, 100.0, "eeg"), tmin=-1).save("x-epo.fif")
    return "x-epo.fif", [200, 200, 200], K % 200 / 100 - 1


def save_paused():
    signals = [edfio.EdfSignal(column, 100, label=f"E{k}") for k, column in enumerate(VALUES.T)]
    content = edfio.Edf(signals, annotations=[]).to_bytes().replace(b"EDF+C", b"EDF+D")
    for old, new in (b"+5", b"+9"), (b"+4", b"+8"):
        content = content.replace(old + b"\x14\x14", new + b"\x14\x14")
    with open("x.edf", "wb") as file:
        file.write(content)
    return "x.edf", [400, 200], K / 100 + 4 * (K >= 400)


def save_with_a_bad_span():
    raw = mne.io.RawArray(VALUES.T, mne.create_info(3, 100.0, "eeg"))
    raw.set_annotations(mne.Annotations(1, 2, "BAD")).save("x_raw.fif")
    return "x_raw.fif", [100, 300], K / 100


@pytest.mark.parametrize("save", [save_trials, save_paused, save_with_a_bad_span])
def test_no_pair_crosses_a_gap_that_it_shows(run, save):
    with mne.use_log_level("error"):
        name, stretches, times = save()
    expected = f"{sum(stretches)} samples in {len(stretches)} unbroken"
    assert expected in run(f"inspect {name}").out
    run(f"separate {name} --out out --layers 1")
    assert load("out/model.safetensors").n_pairs_ == sum(stretches) - len(stretches)
    sources = pd.read_csv("out/sources.csv")
    np.testing.assert_allclose(sources["time"], times, atol=1e-9)
    assert sources["component 1"].count() == sum(stretches)
    run(f"transform out/model.safetensors {name} --out again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), sources)
