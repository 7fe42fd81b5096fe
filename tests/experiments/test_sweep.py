import os
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import toy_trials
from distributed import Client
from filelock import FileLock
from toy_trials import Toy, starts, wait_until

from ratiolearn.experiments.sweep import outstanding, recorded, sweep
from ratiolearn.experiments.trial import with_seeds

WITH_TOYS = os.environ | {"PYTHONPATH": str(Path(toy_trials.__file__).parent)}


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
    toys = [Toy(str(log), k + 1.0, fate) for k, fate in enumerate(["raise", "die", "fine"])]
    plan = with_seeds(toys, 1)
    sweep(plan, tmp_path, n_jobs=1)
    raised, died, fine = recorded(plan, tmp_path).values()
    assert (raised["status"], raised["error"]) == ("failed", "ArithmeticError: a bad day")
    assert (died["status"], fine["status"], fine["mcc"]) == ("failed", "done", 900)
    assert outstanding(plan, tmp_path) == []
    assert outstanding(plan, tmp_path, retry_failed=True) == plan[:2]


def test_a_killed_sweep_leaves_no_worker_and_resumes(tmp_path, log):
    plan = with_seeds([Toy(str(log), pause=0.3)], 8)
    script = (
        "from pathlib import Path; from toy_trials import Toy\n"
        "from ratiolearn.experiments.sweep import sweep\n"
        f"sweep({plan!r}, Path({str(tmp_path)!r}), n_jobs=2)"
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
