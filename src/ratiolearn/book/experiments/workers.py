"""Places where jobs run: this process, local processes, or a Dask cluster.

Each takes a function and jobs, and yields every job as it ends, with its value or its exception.
A value that is itself a job is the rest of the work, and is started next.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

from loky import BrokenProcessPool, ProcessPoolExecutor
from tqdm import tqdm

Job = TypeVar("Job")

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
SCHEDULER_TIMEOUT_SECONDS = 10


def in_this_process(work: Callable[[Job], Any], jobs: Sequence[Job]) -> Iterator[tuple[Job, Any]]:
    waiting = list(reversed(jobs))
    while waiting:
        try:
            value = work(job := waiting.pop())
        except Exception as error:
            value = error
        yield job, value
        waiting += _rest(job, value)


def in_processes(
    work: Callable[[Job], Any], queues: Sequence[tuple[Sequence[Job], int]]
) -> Iterator[tuple[Job, Any]]:
    """Each queue is some jobs, and the number of processes that serve only those.

    Each process is a pool of its own, so one that is killed takes only its own job with it. One
    whose job fails is replaced too, since a CUDA fault spoils all that a process does after it.
    If a killed job was the rest of another, it was not doomed from the start, and has one more try.
    """
    busy: dict[Future, tuple[Job, ProcessPoolExecutor, list[Job]]] = {}
    processes, may_try_again = [], set()

    def start_next(waiting: list[Job], process: ProcessPoolExecutor | None) -> None:
        if waiting:
            job = waiting.pop()
            if process is None:
                processes.append(process := _new_process())
            busy[process.submit(work, job)] = job, process, waiting
        elif process is not None:
            process.shutdown(kill_workers=True)

    try:
        for jobs, n_processes in queues:
            waiting = list(reversed(jobs))
            for _ in range(n_processes):
                start_next(waiting, None)
        while busy:
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                job, process, waiting = busy.pop(future)
                error, was_under_way = future.exception(), id(job) in may_try_again
                may_try_again.discard(id(job))
                if isinstance(error, BrokenProcessPool) and was_under_way:
                    waiting.append(job)
                else:
                    yield job, (value := error or future.result())
                    waiting += (rest := _rest(job, value))
                    may_try_again.update(map(id, rest))
                if error:
                    process.shutdown(kill_workers=True)
                start_next(waiting, None if error else process)
    finally:
        for process in processes:
            process.shutdown(kill_workers=True)


def on_dask(
    work: Callable[[Job], Any], jobs: Sequence[Job], address: str
) -> Iterator[tuple[Job, Any]]:
    """The scheduler gives the job of a lost worker to another, and fails one that kills several."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise ValueError('A scheduler needs Dask: pip install "ratiolearn[dask]".') from None

    with Client(address, timeout=SCHEDULER_TIMEOUT_SECONDS, set_as_default=False) as client:
        futures = {
            client.submit(work, job, pure=False, priority=-k): job for k, job in enumerate(jobs)
        }
        for future in (ending := as_completed(futures, loop=client.loop)):
            value = future.exception() or future.result()
            job = futures.pop(future)
            # A result that is still held would be computed again if its worker were lost.
            future.release()
            yield job, value
            for rest in _rest(job, value):
                futures[future := client.submit(work, rest, pure=False, priority=1)] = rest
                ending.add(future)


def _rest(job: Job, value: Any) -> list[Job]:
    return [value] if type(value) is type(job) else []


def _new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=ONE_THREAD)


def _follow(parent: int) -> None:
    """End this worker when its parent is killed, since nobody would record its result."""
    # tqdm's own lock is a semaphore, whose leak Python reports when the worker is ended.
    tqdm.set_lock(threading.RLock())

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
