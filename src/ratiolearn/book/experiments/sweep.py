"""Running the part of a plan that a folder has no record of."""

import copy
import os
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from filelock import FileLock, Timeout
from joblib import cpu_count
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from ratiolearn.book.experiments import workers
from ratiolearn.book.experiments.records import FAILED, Record, RecordTable, new_record
from ratiolearn.book.experiments.states import read_state, state_path, write_state
from ratiolearn.book.experiments.trial import Runs, Trial
from ratiolearn.ratios.training.devices import DeviceError, resolve_device
from ratiolearn.ratios.training.stint import Paused, Stint
from ratiolearn.support.progress import progress_bar

# Each stint draws its data again, which takes up to a few seconds.
STINT_SECONDS = 300.0

_has_failed_here = threading.Event()


class Job(NamedTuple):
    """A stint of runs that train as one stacked model."""

    trial: Trial
    seeds: tuple[int, ...]
    device: str
    stint: Stint

    @property
    def expected_seconds(self) -> float:
        return self.trial.expected_seconds() * len(self.seeds)


def recorded(plan: Runs, folder: Path) -> dict[tuple[Trial, int], Record]:
    """The record that ``folder`` has of each run in the plan, in the plan's order."""
    found: dict[tuple[Trial, int], Record] = {}
    for name in _table_names(plan):
        found |= RecordTable(folder, name).find([run for run in plan if run[0].table == name])
    return {run: found[run] for run in plan if run in found}


def outstanding(plan: Runs, folder: Path, retry_failed: bool = False) -> Runs:
    found = recorded(plan, folder)
    return [
        run
        for run in dict.fromkeys(plan)
        if run not in found or (retry_failed and found[run]["status"] == FAILED)
    ]


def sweep(
    plan: Runs,
    folder: Path,
    *,
    device: str = "auto",
    n_jobs: int | None = None,
    scheduler: str | None = None,
    stack: bool | None = None,
    retry_failed: bool = False,
    progress: bool = False,
) -> None:
    """Run what is outstanding, cheapest first, and record each run as it ends.

    On the CPU, ``n_jobs`` processes take one run each: by default one a core, and 0 is this
    process. On a GPU one process takes the seeds of a trial together, unless ``stack`` says
    otherwise, and the other cores take the baselines meanwhile. With the address of a Dask
    ``scheduler``, its workers resolve ``device``.

    A long run goes in stints. Its worker hands back its state after each, and this process saves
    that in ``folder``, so the workers need no folder of their own.
    """
    device = device if scheduler else str(resolve_device(device))
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        for name in _table_names(plan):
            held.enter_context(_lock(folder, name))
        runs = outstanding(plan, folder, retry_failed)
        if not scheduler:
            for source in dict.fromkeys(source for trial, _ in runs for source in trial.sources()):
                source.read()
        jobs = _jobs(runs, device, stack, folder)
        tables = {name: RecordTable(folder, name) for name in _table_names(runs)}
        ended = held.enter_context(closing(_start(jobs, n_jobs, scheduler)))  # type: ignore[type-var]
        bar = held.enter_context(_progress_bar(jobs, progress))
        n_ended = 0
        for job, records in ended:
            saved = state_path(folder, *job[:3])
            if isinstance(records, Job):
                write_state(saved, records.stint.state)
                continue
            if isinstance(records, OSError | DeviceError):
                raise records  # missing data, a full disk or a broken GPU says nothing of the run
            if is_failure := isinstance(records, BaseException):
                records = [new_record(job.trial, seed, records) for seed in job.seeds]
            tables[job.trial.table].add(records)
            if not is_failure:
                saved.unlink(missing_ok=True)
            n_ended += len(records)
            bar.set_description(f"{n_ended} of {len(runs)} runs", refresh=False)
            bar.update(job.expected_seconds)


def _start(
    jobs: Sequence[Job], n_jobs: int | None, scheduler: str | None
) -> Iterator[tuple[Job, Any]]:
    on_gpu = [job for job in jobs if job.device.startswith("cuda")]
    on_cpu = [job for job in jobs if not job.device.startswith("cuda")]
    if scheduler:
        return workers.on_dask(_work_on_dask, on_gpu + on_cpu, scheduler)
    if n_jobs == 0:
        return workers.in_this_process(_work, on_gpu + on_cpu)
    n_cores = max(1, cpu_count() - bool(on_gpu))
    return workers.in_processes(_work, [(on_gpu, n_jobs or 1), (on_cpu, n_jobs or n_cores)])


def _work_on_dask(job: Job) -> list[Record] | Job:
    """End the worker if its GPU has stopped working since a job failed on it. The scheduler then
    gives this job to another, and the worker's nanny starts a fresh process."""
    try:
        return _work(job)
    except DeviceError:
        if _has_failed_here.is_set():
            os._exit(1)
        raise
    except Exception:
        _has_failed_here.set()
        raise


def _work(job: Job) -> list[Record] | Job:
    """The records or, if the stint ended first, the job that goes on from there."""
    # A Dask worker may be given the same job again, so the job's own state stays as it is.
    where, stint = resolve_device(job.device), copy.deepcopy(job.stint)
    clocks = {"seconds": time.perf_counter, "cpu_seconds": time.process_time}
    starts = {name: clock() - stint.state.get(name, 0) for name, clock in clocks.items()}
    outcomes = None
    # Poor fits are part of what an experiment measures.
    with suppress(Paused), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        outcomes = job.trial.run(job.seeds, str(where), stint)
    stint.state.update({name: clock() - starts[name] for name, clock in clocks.items()})
    if outcomes is None:
        return job._replace(stint=stint)
    shared = {
        "device": torch.cuda.get_device_name(where) if where.type == "cuda" else "cpu",
        **{name: round(stint.state[name] / len(job.seeds), 1) for name in clocks},
    }
    return [
        new_record(job.trial, seed, each if isinstance(each, Exception) else shared | _short(each))
        for seed, each in zip(job.seeds, outcomes, strict=True)
    ]


def _short(results: dict[str, Any]) -> dict[str, Any]:
    return {
        name: float(f"{value:.5g}") if isinstance(value, float) else value
        for name, value in results.items()
    }


def _jobs(runs: Runs, device: str, stack: bool | None, folder: Path) -> list[Job]:
    seeds: dict[Trial, list[int]] = {}
    for trial, seed in runs:
        seeds.setdefault(trial, []).append(seed)
    jobs = []
    for trial, group in seeds.items():
        is_stacked = trial.uses_gpu and (device.startswith("cuda") if stack is None else stack)
        size, place = trial.most_stacked if is_stacked else 1, device if trial.uses_gpu else "cpu"
        for some in (tuple(group[k : k + size]) for k in range(0, len(group), size)):
            state = read_state(state_path(folder, trial, some, place))
            jobs.append(Job(trial, some, place, Stint(STINT_SECONDS, state)))
    # Among equals, one seed of every trial comes first, so that a partial sweep shows the whole.
    return sorted(jobs, key=lambda job: (job.trial.expected_seconds(), job.seeds))


def _table_names(plan: Runs) -> list[str]:
    return sorted({trial.table for trial, _ in plan})


def _lock(folder: Path, name: str) -> Any:
    """The system frees it when its process dies, so a killed sweep blocks no other."""
    try:
        return FileLock(folder / f".{name}.lock").acquire(blocking=False)
    except Timeout:
        raise ValueError(
            f"Another sweep is writing {folder / name}.csv. Wait for it, or use another folder."
        ) from None


def _progress_bar(jobs: Sequence[Job], progress: bool) -> tqdm:
    """It counts expected seconds, so its forecast allows for the costly runs coming last."""
    return progress_bar(
        progress and bool(jobs),
        total=sum(job.expected_seconds for job in jobs) * (1 + 1e-9),
        bar_format="{l_bar}{bar}| {elapsed} gone, {remaining} to go",
        smoothing=0.02,
    )
