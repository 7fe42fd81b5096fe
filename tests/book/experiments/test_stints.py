"""A run that stops and goes on gives exactly the record that it would have given."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

from ratiolearn.book.experiments import images, workers
from ratiolearn.book.experiments import sweep as sweeps
from ratiolearn.book.experiments.images import NARROW, ImageTrial
from ratiolearn.book.experiments.segments import SegmentTrial
from ratiolearn.book.experiments.sweep import recorded, sweep
from ratiolearn.book.experiments.temporal import TemporalTrial

FUSED = TemporalTrial("RPCL ramp", 2, 40, n_sources=2, contamination=0.1)


def results(folder, trial, **options):
    plan = [(trial, 1), (trial, 2)] if options.get("stack") else [(trial, 1)]
    sweep(plan, folder, device="cpu", **{"n_jobs": 0} | options)
    assert not list(folder.glob("*.state"))
    records = recorded(plan, folder).values()
    assert {each["status"] for each in records} == {"done"}
    return [{k: v for k, v in each.items() if "seconds" not in k} for each in records]


@pytest.mark.parametrize(
    ("trial", "options"),
    [
        (FUSED, {}),
        (FUSED, {"stack": True}),
        (SegmentTrial("iVAE", 2, 1, 2, n_segments=2), {}),
        (ImageTrial("mnist", "gamma 5", 0.3, NARROW, n_images=300, max_steps=12), {}),
    ],
    ids=["fused", "stacked", "iVAE", "images"],
)
def test_a_run_that_is_interrupted_at_every_chance_ends_the_same(
    tmp_path, monkeypatch, need_data, trial, options
):
    need_data(trial.sources())
    monkeypatch.setattr(images, "PAPERS_INTERVAL", 2)
    monkeypatch.setattr(
        "ratiolearn.ratios.training.trainer.CHUNK", 10**6 if trial.sources() else 500
    )
    whole, n_interruptions = results(tmp_path / "whole", trial, **options), 0

    def write_and_stop(*arguments, write=sweeps.write_state):
        write(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(sweeps, "STINT_SECONDS", 0)
    monkeypatch.setattr(sweeps, "write_state", write_and_stop)
    while True:
        try:
            assert results(tmp_path / "broken", trial, **options) == whole
            break
        except KeyboardInterrupt:
            n_interruptions += 1
    assert n_interruptions >= (1 if trial.sources() else 3)


def test_a_run_on_dask_goes_in_stints_too(tmp_path, monkeypatch):
    whole, saved = results(tmp_path / "whole", FUSED), []
    monkeypatch.setattr(sweeps, "STINT_SECONDS", 0)
    monkeypatch.setattr(sweeps, "write_state", lambda _, state: saved.append(state["step"]))
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, **settings) as cluster, Client(cluster) as client:
        assert results(tmp_path / "dask", FUSED, scheduler=client.scheduler.address) == whole
    assert saved[:3] == [10, 50, 61]


def test_a_local_process_that_is_killed_costs_only_its_stint(tmp_path):
    @dataclass
    class Count:
        done: int

    def work(job):
        with Path(tmp_path, "log").open("a+") as log:
            log.write(str(job.done))
        if Path(tmp_path, "log").read_text() == "01":
            os.kill(os.getpid(), signal.SIGKILL)
        return Count(job.done + 1) if job.done < 2 else "finished"

    *_, (_, last) = workers.in_processes(work, [([Count(0)], 1)])
    assert (last, Path(tmp_path, "log").read_text()) == ("finished", "0112")


def test_a_damaged_state_is_named(tmp_path):
    sweeps.state_path(tmp_path, FUSED, [1], "cpu").write_text("junk")
    with pytest.raises(ValueError, match=r"temporal-\w+\.state is damaged"):
        results(tmp_path, FUSED)
