import subprocess
import sys

import pandas as pd
import pytest
from toy_trials import Toy

from ratiolearn.book.experiments import catalogue
from ratiolearn.datasets.downloads import Source


def test_help_and_the_list_import_nothing_heavy():
    script = (
        "import sys; from ratiolearn.cli import main, parser\n"
        "parser().format_help(); main(['reproduce', '--list'])\n"
        "assert not {'numpy', 'pandas', 'torch'} & set(sys.modules)"
    )
    listing = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout
    assert [line.split()[0] for line in listing.decode().splitlines()] == [*catalogue.EXPERIMENTS]


def test_a_quick_experiment_is_recorded_and_not_run_again(run, tmp_path):
    assert "4 of 4 runs are left" in run("reproduce segment-outliers --dry-run --quiet").out
    assert not list(tmp_path.iterdir())
    assert "RTCL" in run("reproduce segment-outliers --jobs 1 --device cpu").out
    before = (tmp_path / "runs" / "segments.csv").read_text()
    assert "All 4 runs are recorded" in run("reproduce segment-outliers").out
    assert (tmp_path / "runs" / "segments.csv").read_text() == before
    table = pd.read_csv("runs/segments.csv").set_index(["method", "contamination"])
    assert table["mcc"]["RTCL", 0.1] > 0.9
    assert set(table["engine"]) == {"fused"}
    assert table[["seconds", "device", "versions", "format"]].notna().all(axis=None)


def test_failed_runs_fail_the_command(run, monkeypatch):
    monkeypatch.setattr(catalogue, "plan", lambda *_: [(Toy("log", fate="raise"), 1)])
    with pytest.raises(SystemExit, match=r"1 of 1 runs .* --retry-failed .* a bad day"):
        run("reproduce eeg --jobs 1")


def test_missing_data_stops_the_sweep_and_records_nothing(run, monkeypatch, tmp_path):
    monkeypatch.setenv("RATIOLEARN_DATA", str(tmp_path))
    # An address with no scheme fails before any connection is tried.
    monkeypatch.setattr(Toy, "sources", lambda self: [Source("set/a.txt", "nowhere", None)])
    monkeypatch.setattr(catalogue, "plan", lambda *_: [(Toy("log"), 1)])
    with pytest.raises(SystemExit, match=r"set/a\.txt is missing"):
        run("reproduce eeg")
    assert not list(tmp_path.glob("runs/*.csv"))


@pytest.mark.parametrize(
    ("command", "cause"),
    [("figure-9", "no experiment 'figure-9'"), ("contamination --device cuda:99", "CUDA devices")],
)
def test_a_mistake_is_one_message(run, command, cause):
    with pytest.raises(SystemExit, match=cause):
        run(f"reproduce {command}")
