import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
import pytest
import torch
import toy_trials
from distributed import Client
from filelock import FileLock
from toy_trials import Toy, starts, wait_until

from ratiolearn.book.experiments import catalogue, workers
from ratiolearn.book.experiments import sweep as sweeps
from ratiolearn.book.experiments.sweep import outstanding, recorded
from ratiolearn.book.experiments.trial import with_seeds
from ratiolearn.ratios.training.devices import DeviceError
from ratiolearn.ratios.training.stint import Stint

sweep = partial(sweeps.sweep, device="cpu")
PATHS = str(Path(toy_trials.__file__).parent), os.environ.get("PYTHONPATH")
WITH_TOYS = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, PATHS))}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


def test_runs_go_cheapest_first_and_only_once(tmp_path, log):
    plan = with_seeds([Toy(str(log), 2.0), Toy(str(log), 0.5)], 2)
    sweep(plan[:1], tmp_path, n_jobs=0)
    sweep(plan + plan, tmp_path, n_jobs=0)
    sweep(plan, tmp_path, n_jobs=0)
    assert [start[:2] for start in starts(log)] == [(2, 300), (0.5, 300), (0.5, 301), (2, 301)]
    assert [record["mcc"] for record in recorded(plan, tmp_path).values()] == [600, 602, 150, 150.5]


def test_a_record_of_other_settings_or_another_revision_is_not_reused(tmp_path, log, monkeypatch):
    toy = Toy(str(log))
    sweep([(toy, 1)], tmp_path, n_jobs=0)
    others = [(toy, 2), (replace(toy, pause=1e-9), 1)]
    assert outstanding([(toy, 1), *others], tmp_path) == others
    monkeypatch.setattr(Toy, "revision", 2)
    assert outstanding([(toy, 1)], tmp_path) == [(toy, 1)]


def test_a_failure_or_a_dead_process_is_recorded_and_the_rest_go_on(tmp_path, log):
    toys = [Toy(str(log), k + 1.0, fate) for k, fate in enumerate(["die", "fine", "raise"])]
    plan = with_seeds(toys, 1)
    sweep(plan, tmp_path, n_jobs=1)
    died, fine, raised = recorded(plan, tmp_path).values()
    assert (raised["status"], raised["error"]) == ("failed", "ArithmeticError: a bad day")
    assert (died["status"], fine["status"], fine["mcc"]) == ("failed", "done", 600)
    assert outstanding(plan, tmp_path) == []
    assert outstanding(plan, tmp_path, retry_failed=True) == plan[::2]


def test_a_broken_device_stops_the_sweep_and_is_held_against_no_run(tmp_path, log):
    plan = with_seeds([Toy(str(log), fate="unplugged")], 2)
    with pytest.raises(DeviceError):
        sweep(plan, tmp_path, n_jobs=0)
    assert outstanding(plan, tmp_path) == plan


def test_a_dask_worker_ends_only_if_a_failure_has_spoiled_its_gpu(log, monkeypatch):
    monkeypatch.setattr(sweeps, "_has_failed_here", threading.Event())
    monkeypatch.setattr(os, "_exit", sys.exit)
    fates = [("unplugged", DeviceError)] * 2 + [("raise", ArithmeticError)] * 2
    for fate, outcome in [*fates, ("unplugged", SystemExit)]:
        with pytest.raises(outcome):
            sweeps._work_on_dask(sweeps.Job(Toy(str(log), fate=fate), (1,), "cpu", Stint()))


def test_on_a_gpu_the_baselines_go_singly_to_the_other_cores(tmp_path, log, monkeypatch):
    queues = []
    monkeypatch.setattr(sweeps, "resolve_device", torch.device)
    monkeypatch.setattr(sweeps, "cpu_count", lambda: 8)
    monkeypatch.setattr(
        workers, "in_processes", lambda _, given: (yield from queues.extend(given) or ())
    )
    monkeypatch.setattr(Toy, "most_stacked", 2)
    sweep(with_seeds([Toy(str(log)), Toy(str(log), fate="baseline")], 3), tmp_path, device="cuda")
    assert [([job[1:3] for job in jobs], n_processes) for jobs, n_processes in queues] == [
        ([((300, 301), "cuda"), ((302,), "cuda")], 1),
        ([((300,), "cpu"), ((301,), "cpu"), ((302,), "cpu")], 7),
    ]


def test_queues_run_at_once_and_a_process_that_fails_is_replaced(tmp_path):
    def work(name):
        (tmp_path / name).write_text(str(os.getpid()))
        deadline = time.monotonic() + 60
        while not (tmp_path / "other queue").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        if name == "fault":
            raise RuntimeError("CUDA error")
        return (tmp_path / "other queue").exists()

    queues = [(["first", "fault", "last"], 1), (["other queue"], 1)]
    ended = dict(workers.in_processes(work, queues))
    assert isinstance(ended.pop("fault"), RuntimeError)
    assert ended == {"first": True, "last": True, "other queue": True}
    first, fault, last = ((tmp_path / name).read_text() for name in queues[0][0])
    assert first == fault != last


def test_the_papers_baselines_are_kept_off_the_gpu():
    plan = catalogue.plan("all", "paper")
    on_cpu = {trial.method for trial, _ in plan if not trial.uses_gpu}
    assert {"iVAE", "FastICA", "pixels"} <= on_cpu
    assert not on_cpu & {"RPCL", "RTCL", "gamma 5"}


def test_a_killed_sweep_leaves_no_worker_and_resumes(tmp_path, log):
    plan = with_seeds([Toy(str(log), pause=0.3)], 8)
    script = (
        "from pathlib import Path; from toy_trials import Toy\n"
        "from ratiolearn.book.experiments.sweep import sweep\n"
        f"sweep({plan!r}, Path({str(tmp_path)!r}), n_jobs=2, device='cpu')"
    )
    with subprocess.Popen([sys.executable, "-c", script], env=WITH_TOYS) as process:
        wait_until(lambda: len(recorded(plan, tmp_path)) >= 2)
        process.kill()
    pids = {pid for *_, pid in starts(log)}
    wait_until(lambda: not any(is_running(pid) for pid in pids))
    kept, n_before = recorded(plan, tmp_path), len(starts(log))
    assert len(kept) < len(plan)

    sweep(plan, tmp_path, n_jobs=0)
    again = [seed for _, seed, _ in starts(log)[n_before:]]
    assert again == [seed for toy, seed in plan if (toy, seed) not in kept]
    assert len((tmp_path / "toy.csv").read_text().splitlines()) == 1 + len(plan)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_two_sweeps_cannot_write_one_table(tmp_path, log):
    with FileLock(tmp_path / ".toy.lock"), pytest.raises(ValueError, match="Another sweep"):
        sweep([(Toy(str(log)), 1)], tmp_path, n_jobs=0)


@pytest.fixture
def cluster(tmp_path):
    """The address of a real scheduler on loopback, with two workers that nothing restarts."""
    shared = ["--scheduler-file", tmp_path / "scheduler.json", "--host", "127.0.0.1"]
    shared += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *role, *shared], env=WITH_TOYS, stderr=subprocess.DEVNULL
        )
        for role in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        with Client(scheduler_file=tmp_path / "scheduler.json", timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_dask_sweep_outlives_one_of_its_two_workers(tmp_path, log, cluster):
    plan = [*with_seeds([Toy(str(log), pause=0.4)], 30), (Toy(str(log), 2.0, "raise"), 1)]

    def kill_a_worker():
        wait_until(lambda: len(starts(log)) >= 6 and len({pid for *_, pid in starts(log)}) == 2)
        os.kill(starts(log)[-1][2], signal.SIGKILL)

    killer = threading.Thread(target=kill_a_worker)
    killer.start()
    sweep(plan, tmp_path, scheduler=cluster)
    killer.join()
    records = list(recorded(plan, tmp_path).values())
    assert [record["mcc"] for record in records[:-1]] == list(range(300, 330))
    assert records[-1]["status"] == "failed"
    assert len((tmp_path / "toy.csv").read_text().splitlines()) == 1 + len(plan)
    assert len(starts(log)) > len(plan)  # the killed worker's run was given to the other
